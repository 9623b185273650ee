from treecli.engine.kernels.nodes cimport Entry

cdef Entry key_of(double value) noexcept nogil
