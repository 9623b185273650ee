# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""Turn columns into sorted entries. numpy sorts plain integers fastest, so rows ride along."""

import cython
import numpy as np
from cython import Py_ssize_t, double, p_double, pointer
from cython.cimports.libc.math import isnan
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy
from cython.cimports.treecli.engine.kernels.memory import address
from cython.cimports.treecli.engine.kernels.nodes import MISSING_RANK, Entry


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def key_of(value: double) -> Entry:
    """An integer that sorts as the value does, with NaN last and -0.0 as 0.0."""
    bits: Entry = 0
    value += 0.0
    memcpy(cython.address(bits), cython.address(value), 8)
    sign: Entry = cython.cast(Entry, 1) << 63
    key = bits ^ (cython.cast(Entry, cython.cast(cython.longlong, bits) >> 63) | sign)
    return key | -cython.cast(Entry, isnan(value) != 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def compare(first: cython.p_const_void, second: cython.p_const_void) -> cython.int:
    a, b = cython.cast(pointer[Entry], first)[0], cython.cast(pointer[Entry], second)[0]
    return (a > b) - (a < b)


def sort_column(column: object, categorical: cython.bint, out: object) -> None:
    """Fill `out` with the column's entries, ordered by value and then by row."""
    values = cython.cast(p_double, address(column, np.float64))
    entries = cython.cast(pointer[Entry], address(out, np.uint64))
    count: Py_ssize_t = len(column)
    if categorical:
        with cython.nogil:
            for i in range(count):
                code = MISSING_RANK if isnan(values[i]) else cython.cast(cython.int, values[i])
                entries[i] = cython.cast(Entry, code) << 32 | i
        out.sort()
        return
    # The row takes the place of each key's lowest bits.
    row_bits: cython.int = len(column).bit_length()
    row_mask: Entry = (cython.cast(Entry, 1) << row_bits) - 1
    lost: Entry = 0
    with cython.nogil:
        for i in range(count):
            key = key_of(values[i])
            lost |= (key + (~key >> 63)) & row_mask if ~key else 0
            entries[i] = key & ~row_mask | i
    out.sort()
    with cython.nogil:
        rank: Entry = 0
        start = 0
        while start < count:
            end = start + 1
            while end < count and (entries[end] ^ entries[start]) <= row_mask:
                end += 1
            if entries[start] | row_mask == ~cython.cast(Entry, 0):
                rank = MISSING_RANK
            elif lost and end > start + 1:
                rank = rank_run(values, entries + start, end - start, row_bits, rank)
                start = end
            for i in range(start, end):
                entries[i] = rank << 32 | entries[i] & row_mask
            rank, start = rank + 1, end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def rank_run(
    values: p_double, run: pointer[Entry], count: Py_ssize_t, row_bits: cython.int, rank: Entry
) -> Entry:
    """Rank entries whose keys agree in their upper bits by the rest. Returns the last rank."""
    row_mask: Entry = (cython.cast(Entry, 1) << row_bits) - 1
    ordered: cython.bint = True
    for i in range(count):
        row = run[i] & row_mask
        run[i] = (key_of(values[row]) & row_mask) << row_bits | row
        ordered &= i == 0 or run[i - 1] < run[i]
    if not ordered:
        qsort(run, count, 8, compare)
    previous = run[0] >> row_bits
    for i in range(count):
        rank += run[i] >> row_bits != previous
        previous = run[i] >> row_bits
        run[i] = rank << 32 | run[i] & row_mask
    return rank


def select_rows(source: object, kept: object, out: object) -> None:
    """Copy to `out`, in order, the entries of `source` whose rows are `kept`."""
    entries = cython.cast(pointer[Entry], address(source, np.uint64))
    flags = cython.cast(cython.p_uchar, address(kept, np.bool_))
    cursor = cython.cast(pointer[Entry], address(out, np.uint64))
    end = cursor + cython.cast(Py_ssize_t, out.size)
    with cython.nogil:
        while cursor < end:
            cursor[0] = entries[0]
            cursor += flags[cython.cast(cython.uint, entries[0])]
            entries += 1
