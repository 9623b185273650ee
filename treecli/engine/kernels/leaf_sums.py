# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Sums between groups of rows and the leaves that they reach, one in each tree.

`leaves` is (groups, trees), and numbers the leaves of all trees together.
"""

import cython
import numpy as np

Size = cython.typedef(cython.Py_ssize_t)


def by_group(
    leaves: cython.const[cython.int][:, ::1], amounts: cython.const[cython.double][:, ::1]
) -> object:
    """(groups, outputs) from `amounts` (leaves, outputs)."""
    result = np.empty((leaves.shape[0], amounts.shape[1]))
    sums: cython.double[:, ::1] = result
    group: Size
    tree: Size
    k: Size
    with cython.nogil:
        for group in range(leaves.shape[0]):
            for k in range(amounts.shape[1]):
                total: cython.double = 0
                for tree in range(leaves.shape[1]):
                    total += amounts[leaves[group, tree], k]
                sums[group, k] = total
    return result


def by_leaf(
    leaves: cython.const[cython.int][:, ::1],
    amounts: cython.const[cython.double][:, ::1],
    count: Size,
) -> object:
    """(leaves, outputs) from `amounts` (groups, outputs)."""
    result = np.zeros((count, amounts.shape[1]))
    sums: cython.double[:, ::1] = result
    group: Size
    with cython.nogil:
        for group in range(leaves.shape[0]):
            add_to_each(
                cython.address(sums[0, 0]),
                cython.address(leaves[group, 0]),
                leaves.shape[1],
                cython.address(amounts[group, 0]),
                amounts.shape[1],
            )
    return result


def by_pair(
    leaves: cython.const[cython.int][:, ::1],
    amounts: cython.const[cython.double][:, ::1],
    count: Size,
) -> object:
    """(outputs, leaves, leaves): the amounts of the groups that reach both of two leaves."""
    result = np.zeros((count, count, amounts.shape[1]))
    sums: cython.double[:, :, ::1] = result
    group: Size
    tree: Size
    with cython.nogil:
        for group in range(leaves.shape[0]):
            for tree in range(leaves.shape[1]):
                add_to_each(
                    cython.address(sums[leaves[group, tree], 0, 0]),
                    cython.address(leaves[group, 0]),
                    tree + 1,
                    cython.address(amounts[group, 0]),
                    amounts.shape[1],
                )
    half = result.transpose(2, 0, 1)
    return half + half.transpose(0, 2, 1) * (1 - np.eye(count))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_to_each(
    sums: cython.p_double,
    leaves: cython.p_const_int,
    trees: Size,
    amounts: cython.p_const_double,
    outputs: Size,
) -> cython.void:
    tree: Size
    k: Size
    if outputs == 1:
        amount: cython.double = amounts[0]
        for tree in range(trees if amount else 0):
            sums[leaves[tree]] += amount
        return
    for tree in range(trees):
        for k in range(outputs):
            sums[leaves[tree] * outputs + k] += amounts[k]
