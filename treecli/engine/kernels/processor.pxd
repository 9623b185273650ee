# Two processor instructions that GCC and Clang offer on every platform.
cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    int lowest_bit "__builtin_ctzll"(unsigned long long bits) noexcept nogil
