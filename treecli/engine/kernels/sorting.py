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

STRIDE = cython.declare(Py_ssize_t, 256)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def key_bits(value: double) -> Entry:
    bits: Entry = 0
    memcpy(cython.address(bits), cython.address(value), 8)
    return bits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def key_of(value: double) -> Entry:
    """An integer that sorts as the value does, with NaN last and -0.0 as 0.0."""
    bits = key_bits(value + 0.0)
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
        while count and entries[count - 1] | row_mask == ~cython.cast(Entry, 0):
            count -= 1
            entries[count] = cython.cast(Entry, MISSING_RANK) << 32 | entries[count] & row_mask
        rank: Entry = 0
        start = 0
        while start < count:
            end = min(start + STRIDE, count)
            while end < count and (entries[end] ^ entries[end - 1]) <= row_mask:
                end += 1
            if lost and hides_differences(values, entries + start, end - start, row_mask):
                rank = rank_runs(values, entries + start, end - start, row_bits, rank)
            else:
                previous = ~entries[start]
                for i in range(start, end):
                    rank += (entries[i] ^ previous) > row_mask
                    previous, entries[i] = entries[i], rank << 32 | entries[i] & row_mask
            start = end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def hides_differences(
    values: p_double, entries: pointer[Entry], count: Py_ssize_t, row_mask: Entry
) -> cython.bint:
    """Whether any neighbours with one key differ in value. Other pairs just read row 0 twice."""
    differ: cython.int = 0
    for i in range(1, count):
        mask: Entry = row_mask & -cython.cast(Entry, (entries[i] ^ entries[i - 1]) <= row_mask)
        differ |= key_bits(values[entries[i] & mask]) != key_bits(values[entries[i - 1] & mask])
    return differ


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def rank_runs(
    values: p_double, entries: pointer[Entry], count: Py_ssize_t, row_bits: cython.int, rank: Entry
) -> Entry:
    start = 0
    while start < count:
        end = start + 1
        while end < count and not (entries[end] ^ entries[start]) >> row_bits:
            end += 1
        rank, start = rank_run(values, entries + start, end - start, row_bits, rank + 1), end
    return rank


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
