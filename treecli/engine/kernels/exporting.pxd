from treecli.engine.kernels.nodes cimport Node
from treecli.engine.kernels.search cimport Search

cdef dict export(Node* root, Search search)
