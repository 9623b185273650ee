# All that a plain step needs, in a quarter of a cache line. A leaf's `child` is 0.
ctypedef struct Step:
    double threshold
    int column
    int child

# How a branch was chosen, where no surrogate chose it.
cdef enum:
    BY_TEST = 0
    BY_MISSING = -1
    BY_FALLBACK = -2

cimport cython

@cython.final
cdef class Tests:
    cdef const int[::1] column, code, branch
    cdef const double[::1] threshold
    cdef const long long[::1] start

    cdef int decide(self, Py_ssize_t test, double cell) noexcept nogil

@cython.final
cdef class Router:
    cdef Step[::1] steps
    cdef Tests tests, surrogates
    cdef const int[::1] child_count, missing, fallback
    cdef const long long[::1] surrogate_start
    cdef const unsigned char[::1] flipped
    cdef bint has_surrogates

    cdef int branch(self, int node, const double* row, Py_ssize_t stride, int* how) noexcept nogil
    cdef void descend(self, const double* first_row, Py_ssize_t stride, Py_ssize_t count, int* nodes) noexcept nogil
