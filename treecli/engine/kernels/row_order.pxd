cimport cython

from treecli.engine.kernels.team cimport Job, Team

@cython.final
cdef class RowOrder(Job):
    cdef Team team
    cdef object arrays
    cdef int* order
    cdef int* spare
    cdef Py_ssize_t rows, kept

    cdef Py_ssize_t sift(self, Py_ssize_t start, Py_ssize_t count, unsigned char* cells, Py_ssize_t step, unsigned char* sides, int worker) except? -1 nogil
    cdef int mark_leaves(self, void* subject, Py_ssize_t part) except? -1 nogil
