from treecli.engine.kernels.team cimport Job, Team

# The sums of a row or of a bin, in whole units. `counts` holds the weight above the row count.
ctypedef struct Tally:
    long long total
    long long counts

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
    cdef double total_unit, weight_unit, dispersion
    cdef int weight_shift, total_shift
    cdef long long count_mask

    cdef int summarise(self, void* subject, Py_ssize_t part) except? -1 nogil
    cdef int quantise(self, void* subject, Py_ssize_t part) except? -1 nogil
    cdef int to_stats(self, Tally tally, double* stats) except? -1 nogil
    cdef int build(self, int* rows, Py_ssize_t count, Tally* histogram, Tally* parent, int worker) except? -1 nogil
    cdef int add_rows(self, void* subject, Py_ssize_t part, int worker) except? -1 nogil
    cdef int combine(self, void* subject, Py_ssize_t column) except? -1 nogil
