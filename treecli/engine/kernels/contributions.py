# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""Credit each column with the changes of value at its splits on a row's way to a leaf."""

import cython


def add_path_changes(
    parent: cython.const[cython.int][::1],
    column: cython.const[cython.int][::1],
    value: cython.const[cython.double][:, ::1],
    leaves: cython.const[cython.int][::1],
    outputs: cython.const[cython.longlong][::1],
    credit: cython.double[:, ::1],
) -> None:
    """Add to `credit` (rows, columns) for each row's leaf and output.

    A row whose output is not one of this tree's is passed over.
    """
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(leaves.shape[0]):
            output: cython.longlong = outputs[row]
            if output < 0 or output >= value.shape[1]:
                continue
            node: cython.int = leaves[row]
            while node:
                above: cython.int = parent[node]
                credit[row, column[above]] += value[node, output] - value[above, output]
                node = above
