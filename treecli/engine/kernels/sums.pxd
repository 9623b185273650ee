from treecli.engine.kernels.nodes cimport Cases

cdef void accumulate(double* sums, double* amounts, Py_ssize_t count) noexcept nogil
cdef void add_moments(double* sums, Cases cases, int* rows, Py_ssize_t count, double origin) noexcept nogil
