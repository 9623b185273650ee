# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""Histograms of one sum and one weight, in whole numbers.

Whole numbers add up alike in any order, so threads agree exactly, and a sibling's histogram comes
by subtraction with no rounding. Each row is rounded up or down by chance, which leaves no bias.
"""

import math

import cython
import numpy as np
from cython import (
    Py_ssize_t,
    longlong,
    p_double,
    p_int,
    p_longlong,
    p_uchar,
    p_void,
    pointer,
)
from cython.cimports.cpython.pythread import PyThread_free_lock, PyThread_release_lock
from cython.cimports.libc.math import copysign, fabs
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.treecli.engine.kernels.memory import address, allocate
from cython.cimports.treecli.engine.kernels.nodes import Tally
from cython.cimports.treecli.engine.kernels.processor import prefetch
from cython.cimports.treecli.engine.kernels.team import Job, Team, acquire, new_lock

SUMMARY_STAGE = cython.declare(cython.int, 0)
QUANTISE_STAGE = cython.declare(cython.int, 1)
ADD_STAGE = cython.declare(cython.int, 2)
COMBINE_STAGE = cython.declare(cython.int, 3)
PART_ROWS = cython.declare(Py_ssize_t, 1 << 14)

# Where a row's numbers are small enough, a run of rows is added with all three in one word: the
# sum, then the weight if there are weights, then the count, whose bits limit the run's length.
FEWEST_PACKED_ROWS = cython.declare(Py_ssize_t, 768)
PART_COLUMNS = cython.declare(Py_ssize_t, 32)

# How far the sum is shifted in a packed word, and the weight in a tally's `counts`.
Packing = cython.struct(
    total=cython.int, weight=cython.int, run_bits=cython.int, weight_mask=longlong
)
Load = cython.struct(terms=p_double, weights=p_double, seed=cython.ulonglong)
Build = cython.struct(
    rows=p_int, count=Py_ssize_t, histogram=pointer[Tally], parent=pointer[Tally], slices=Py_ssize_t
)


def unit_for(size: float, bits: int) -> float:
    """The least power of two in which `size` takes no more than `bits` bits."""
    return max(math.ldexp(1.0, math.frexp(size)[1] - bits), 1e-300)


@cython.cclass
class Tallier(Job):
    def __init__(self, bins: object, team: Team) -> None:
        """`bins.cells` is (rows, columns rounded up to a multiple of 4)."""
        self.team, self.lock = team, new_lock(False)
        self.rows, self.stride = bins.cells.shape
        self.columns = len(bins.counts)
        self.arrays = [
            np.empty((self.rows, 2), np.int64),
            np.empty((team.size - 1, self.stride * SLOTS, 2), np.int64),
            np.zeros((team.size, PART_COLUMNS * SLOTS), np.int64),
            np.empty((self.rows // PART_ROWS + 1, 5)),
            np.append(bins.counts, np.zeros(4, np.int32)),
            bins,
        ]
        self.values = cython.cast(pointer[Tally], address(self.arrays[0], np.int64))
        self.partials = cython.cast(pointer[Tally], address(self.arrays[1], np.int64))
        self.packed = cython.cast(p_longlong, address(self.arrays[2], np.int64))
        self.summaries = cython.cast(p_double, address(self.arrays[3], np.float64))
        self.bin_counts = cython.cast(p_int, address(self.arrays[4], np.int32))
        self.cells = cython.cast(p_uchar, address(bins.cells, np.uint8))

    def __dealloc__(self) -> None:
        while self.unused:
            histogram, self.unused = self.unused, cython.cast(pointer[p_void], self.unused[0])
            free(histogram)
        if self.lock:
            PyThread_free_lock(self.lock)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def lend(self, store: pointer[p_void]) -> cython.int:
        """Point to room for a histogram. Reusing it spares a page fault for every column."""
        acquire(self.lock)
        store[0] = self.unused
        if self.unused:
            self.unused = cython.cast(pointer[p_void], self.unused[0])
        PyThread_release_lock(self.lock)
        if not store[0]:
            store[0] = allocate(self.stride * SLOTS * cython.sizeof(Tally))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def take_back(self, store: pointer[p_void]) -> cython.int:
        histogram, store[0] = cython.cast(pointer[p_void], store[0]), cython.NULL
        acquire(self.lock)
        histogram[0], self.unused = self.unused, histogram
        PyThread_release_lock(self.lock)
        return 0

    def load(self, terms: object, weights: object, seed: int, kind: str) -> None:
        """Take each row's term and weight (1 if None).

        `kind` is "shares" where each term is 0 or its row's weight, "bounded" where 13 and 8 bits
        of the largest are enough for each, and otherwise "any".
        """
        load = Load(
            cython.cast(p_double, address(terms, np.float64)),
            cython.cast(p_double, address(weights, np.float64)),
            seed,
        )
        parts = self.rows // PART_ROWS + 1
        with cython.nogil:
            self.team.run(self, SUMMARY_STAGE, cython.address(load), parts, self.rows, 0)
        sizes, weight, squares = self.arrays[3][:, :3].sum(axis=0).tolist()
        largest, heaviest = self.arrays[3][:, 3:].max(axis=0).tolist()
        self.dispersion = squares / weight if weight else 0.0
        count_bits = len(terms).bit_length()
        # A row takes at most 43 bits, so that adding its chance of rounding up is exact.
        self.units.total, self.total_shift = max(unit_for(sizes, 61), unit_for(largest, 43)), 0
        self.run_bits = 12
        if weights is None:
            self.units.weight, self.units.weight_shift, self.units.count_mask = 1.0, 0, -1
            self.units.total, self.total_shift = max(self.units.total, unit_for(largest, 39)), 12
        else:
            self.units.weight = max(unit_for(weight, 61 - count_bits), unit_for(heaviest, 43))
            self.units.weight_shift, self.units.count_mask = (
                count_bits,
                (1 << self.rows.bit_length()) - 1,
            )
        if weights is not None and kind == "bounded":
            self.units.weight = max(self.units.weight, unit_for(heaviest, 8))
            self.units.total, self.total_shift = unit_for(largest, 13), 36
            self.run_bits = 14
        if kind == "shares":
            self.units.total = self.units.weight
        with cython.nogil:
            self.team.run(self, QUANTISE_STAGE, cython.address(load), parts, self.rows, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def summarise(self, subject: p_void, part: Py_ssize_t) -> cython.int:
        load = cython.cast(pointer[Load], subject)[0]
        sizes, total, squares, largest, heaviest = 0.0, 0.0, 0.0, 0.0, 0.0
        for row in range(part * PART_ROWS, min((part + 1) * PART_ROWS, self.rows)):
            size, weight = fabs(load.terms[row]), load.weights[row] if load.weights else 1.0
            sizes, total, squares = sizes + size, total + weight, squares + size * size
            largest, heaviest = max(largest, size), max(heaviest, weight)
        summary = self.summaries + 5 * part
        summary[0], summary[1], summary[2] = sizes, total, squares
        summary[3], summary[4] = largest, heaviest
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def quantise(self, subject: p_void, part: Py_ssize_t) -> cython.int:
        load, values = cython.cast(pointer[Load], subject)[0], self.values
        per_total, per_weight, shift = (
            1 / self.units.total,
            1 / self.units.weight,
            self.units.weight_shift,
        )
        golden = cython.cast(cython.ulonglong, 0x9E3779B97F4A7C15)
        for row in range(part * PART_ROWS, min((part + 1) * PART_ROWS, self.rows)):
            chance = (cython.cast(longlong, (load.seed + row * golden) >> 56) + 0.5) / 256
            total = load.terms[row] * per_total
            values[row] = Tally(cython.cast(longlong, total + copysign(chance, total)), 1)
            if load.weights:
                weight = cython.cast(longlong, load.weights[row] * per_weight + chance)
                values[row].counts += weight << shift
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def build(
        self,
        rows: p_int,
        count: Py_ssize_t,
        histogram: pointer[Tally],
        parent: pointer[Tally],
        worker: cython.int,
    ) -> cython.int:
        """Fill `histogram` from the rows, and take it from `parent` if there is one."""
        blocks, cells = (self.stride - 1) // PART_COLUMNS + 1, count * self.columns
        job = Build(rows, count, histogram, parent, 1)
        if self.team.shares(cells) and blocks < 4 * self.team.size:
            job.slices = min(self.team.size, count // FEWEST_PACKED_ROWS + 1)
        self.team.run(self, ADD_STAGE, cython.address(job), blocks * job.slices, cells, worker)
        cells = self.columns * SLOTS // 4
        return self.team.run(self, COMBINE_STAGE, cython.address(job), self.columns, cells, worker)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def add_rows(self, subject: p_void, part: Py_ssize_t, worker: cython.int) -> cython.int:
        """One slice of the rows, for one range of columns."""
        job, stride = cython.cast(pointer[Build], subject), self.stride
        piece, first_column = part % job.slices, part // job.slices * PART_COLUMNS
        start, end = job.count * piece // job.slices, job.count * (piece + 1) // job.slices
        histogram = self.partials + (piece - 1) * stride * SLOTS if piece else job.histogram
        histogram += first_column * SLOTS
        cells, bins = self.cells + first_column, self.bin_counts + first_column
        columns = min(PART_COLUMNS, stride - first_column)
        for column in range(columns):
            memset(histogram + column * SLOTS, 0, (bins[column] + 1) * cython.sizeof(Tally))
        if not self.total_shift or end - start < FEWEST_PACKED_ROWS:
            add_wide(cells, stride, columns, job.rows + start, end - start, self.values, histogram)
            return 0
        sums = self.packed + worker * PART_COLUMNS * SLOTS
        weight_mask = (cython.cast(longlong, 1) << (self.total_shift - self.run_bits)) - 1
        packing = Packing(self.total_shift, self.units.weight_shift, self.run_bits, weight_mask)
        runs = (end - start - 1) // ((1 << self.run_bits) - 1) + 1
        for run in range(runs):
            first = start + (end - start) * run // runs
            count = start + (end - start) * (run + 1) // runs - first
            add_packed(cells, stride, columns, job.rows + first, count, self.values, packing, sums)
            for column in range(columns):
                unpack(sums + column * SLOTS, bins[column] + 1, packing, histogram + column * SLOTS)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def combine(self, subject: p_void, column: Py_ssize_t) -> cython.int:
        job, words = cython.cast(pointer[Build], subject), 2 * (self.bin_counts[column] + 1)
        own = cython.cast(p_longlong, job.histogram + column * SLOTS)
        for piece in range(job.slices - 1):
            other = cython.cast(p_longlong, self.partials + (piece * self.stride + column) * SLOTS)
            for i in range(words):
                own[i] += other[i]
        if job.parent:
            other = cython.cast(p_longlong, job.parent + column * SLOTS)
            for i in range(words):
                other[i] -= own[i]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def work(
        self, stage: cython.int, subject: p_void, part: Py_ssize_t, worker: cython.int
    ) -> cython.int:
        if stage == ADD_STAGE:
            return self.add_rows(subject, part, worker)
        if stage == COMBINE_STAGE:
            return self.combine(subject, part)
        if stage == SUMMARY_STAGE:
            return self.summarise(subject, part)
        return self.quantise(subject, part)


# Both adding loops read four cells at a time, and ask for rows ahead: `rows` has room past its end.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_packed(
    cells: p_uchar,
    stride: Py_ssize_t,
    columns: Py_ssize_t,
    rows: p_int,
    count: Py_ssize_t,
    values: pointer[Tally],
    packing: Packing,
    sums: p_longlong,
) -> cython.void:
    four = cython.declare(cython.uchar[4])
    for i in range(count):
        ahead: Py_ssize_t = rows[i + 16]
        prefetch(cells + ahead * stride)
        prefetch(cells + ahead * stride + columns - 1)
        prefetch(values + ahead)
        row, value = cells + rows[i] * stride, values[rows[i]]
        word = cython.cast(longlong, cython.cast(cython.ulonglong, value.total) << packing.total)
        word += ((value.counts >> packing.weight & packing.weight_mask) << packing.run_bits) + 1
        for quad in range(8):
            if 4 * quad >= columns:
                break
            memcpy(four, row + 4 * quad, 4)
            for k in range(4):
                sums[(4 * quad + k) * SLOTS + four[k]] += word


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def unpack(
    sums: p_longlong, slots: Py_ssize_t, packing: Packing, histogram: pointer[Tally]
) -> cython.void:
    """Move one column's packed sums into its histogram."""
    for slot in range(slots):
        word, sums[slot] = sums[slot], 0
        weight = word >> packing.run_bits & packing.weight_mask
        histogram[slot].total += word >> packing.total
        histogram[slot].counts += (weight << packing.weight) + (word & (1 << packing.run_bits) - 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_wide(
    cells: p_uchar,
    stride: Py_ssize_t,
    columns: Py_ssize_t,
    rows: p_int,
    count: Py_ssize_t,
    values: pointer[Tally],
    histogram: pointer[Tally],
) -> cython.void:
    four = cython.declare(cython.uchar[4])
    for i in range(count):
        prefetch(cells + rows[i + 12] * stride)
        prefetch(values + rows[i + 12])
        row, value = cells + rows[i] * stride, values[rows[i]]
        for quad in range(columns // 4):
            memcpy(four, row + 4 * quad, 4)
            for k in range(4):
                tally = histogram + (4 * quad + k) * SLOTS + four[k]
                tally[0] = Tally(tally.total + value.total, tally.counts + value.counts)
