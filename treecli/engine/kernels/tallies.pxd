from cpython.pythread cimport PyThread_type_lock

from treecli.engine.kernels.nodes cimport Tally, Units
from treecli.engine.kernels.team cimport Job, Team

cdef enum:
    SLOTS = 256  # in each column's histogram; the one after its last bin is for missing cells

cdef class Tallier(Job):
    cdef Team team
    cdef list arrays
    cdef unsigned char* cells
    cdef int* bin_counts
    cdef Py_ssize_t rows, columns, stride
    cdef Tally* values
    cdef Tally* partials
    cdef long long* packed
    cdef double* summaries
    cdef void** unused
    cdef PyThread_type_lock lock
    cdef Units units
    cdef double dispersion
    cdef int total_shift, run_bits

    cdef int summarise(self, void* subject, Py_ssize_t part) except? -1 nogil
    cdef int quantise(self, void* subject, Py_ssize_t part) except? -1 nogil
    cdef int lend(self, void** store) except? -1 nogil
    cdef int take_back(self, void** store) except? -1 nogil
    cdef int build(self, int* rows, Py_ssize_t count, Tally* histogram, Tally* parent, int worker) except? -1 nogil
    cdef int add_rows(self, void* subject, Py_ssize_t part, int worker) except? -1 nogil
    cdef int combine(self, void* subject, Py_ssize_t column) except? -1 nogil
