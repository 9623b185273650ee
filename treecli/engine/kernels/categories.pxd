from treecli.engine.kernels.nodes cimport Split
from treecli.engine.kernels.scans cimport Keyed, Scanner

cdef enum:
    # Codes of groups that are not one category.
    MISSING_GROUP = -1
    RARE_GROUP = -2
    # In a crowded column, a category needs this many rows at a node to stand alone.
    FEWEST_ROWS_ALONE = 3

cdef int sort_keyed(Keyed* order, Py_ssize_t count) except? -1 nogil
cdef int add_missing_group(Scanner* scanner, int count) except? -1 nogil
cdef int pool_rare(Scanner* scanner, int count) except? -1 nogil
cdef int list_categories(Scanner* scanner, int count, Split* split, bint multiway) except? -1 nogil
cdef int split_categories(Scanner* scanner, int count, bint crowded, Split* split) except? -1 nogil
cdef int branch_categories(Scanner* scanner, int count, Split* split) except? -1 nogil
