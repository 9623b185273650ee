cdef void* allocate(size_t size) except? NULL nogil
cdef void* address(object array, object dtype) except? NULL
