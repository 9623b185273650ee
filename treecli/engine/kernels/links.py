# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""The weakest links of cost-complexity pruning."""

import cython
import numpy as np
from cython import Py_ssize_t, double, p_double, p_int, pointer
from cython.cimports.treecli.engine.kernels.memory import address

Group = cython.struct(gain=double, leaves=double, left=cython.int, right=cython.int)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def merge(groups: pointer[Group], first: cython.int, second: cython.int) -> cython.int:
    """Merge two skew heaps, with the greatest gain a leaf on top. -1 is the empty heap."""
    top: cython.int = -1
    slot = cython.address(top)
    while first >= 0 and second >= 0:
        a, b = groups[first], groups[second]
        if b.gain * a.leaves > a.gain * b.leaves:
            first, second = second, first
        slot[0], slot = first, cython.address(groups[first].left)
        rest = groups[first].right
        groups[first].right = groups[first].left
        first = rest
    slot[0] = max(first, second)
    return top


def weakest_links(tree: object, split_gains: object) -> object:
    """For each node, the penalty a leaf at which it is cut off, unless an ancestor went first.

    A split forms a group with the groups below it that gain more a leaf than it does: they can
    only be had by paying for it. A group goes when the penalty reaches its gain a leaf.
    """
    size: Py_ssize_t = tree.size
    alphas, heaps, space = np.zeros(size), np.full(size, -1, np.int32), np.empty((size, 3))
    alpha = cython.cast(p_double, address(alphas, np.float64))
    heap = cython.cast(p_int, address(heaps, np.int32))
    groups = cython.cast(pointer[Group], address(space, np.float64))
    gains = cython.cast(p_double, address(split_gains, np.float64))
    parent = cython.cast(p_int, address(tree.parent, np.int32))
    child_count = cython.cast(p_int, address(tree.child_count, np.int32))
    with cython.nogil:
        for node in range(size - 1, -1, -1):
            if not child_count[node]:
                continue
            gain, leaves, below = gains[node], child_count[node] - 1.0, heap[node]
            while below >= 0 and groups[below].gain * leaves >= gain * groups[below].leaves:
                gain, leaves = gain + groups[below].gain, leaves + groups[below].leaves
                below = merge(groups, groups[below].left, groups[below].right)
            alpha[node], groups[node] = gain / leaves, Group(gain, leaves, below, -1)
            if node:
                heap[parent[node]] = merge(groups, heap[parent[node]], node)
        for node in range(1, size):
            alpha[node] = min(alpha[node], alpha[parent[node]])
    return alphas
