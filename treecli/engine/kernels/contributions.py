# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""Credit each column with the changes of value at its splits on a row's way to a leaf."""

import cython


def add_path_changes(
    parent: cython.const[cython.int][::1],
    column: cython.const[cython.int][::1],
    value: cython.const[cython.double][:, ::1],
    rows: cython.const[cython.longlong][::1],
    leaves: cython.const[cython.int][::1],
    shares: cython.const[cython.double][::1],
    outputs: cython.const[cython.longlong][::1],
    credit: cython.double[:, ::1],
) -> None:
    """Add to `credit` (rows, columns) for each (row, leaf, share). `outputs` has one entry a row.

    A row whose output is not one of this tree's is passed over.
    """
    part: cython.Py_ssize_t
    with cython.nogil:
        for part in range(rows.shape[0]):
            row: cython.longlong = rows[part]
            output: cython.longlong = outputs[row]
            if output < 0 or output >= value.shape[1]:
                continue
            node: cython.int = leaves[part]
            while node:
                above: cython.int = parent[node]
                change: cython.double = value[node, output] - value[above, output]
                credit[row, column[above]] += shares[part] * change
                node = above
