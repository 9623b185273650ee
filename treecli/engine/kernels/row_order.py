# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""The rows of a binned table, listed by the node that they are in. A node's rows ascend."""

import cython
import numpy as np
from cython import Py_ssize_t, p_int, p_uchar, p_void, pointer
from cython.cimports.libc.string import memcpy
from cython.cimports.treecli.engine.kernels.memory import address
from cython.cimports.treecli.engine.kernels.processor import prefetch
from cython.cimports.treecli.engine.kernels.team import Job, Team

SIFT_STAGE = cython.declare(cython.int, 0)
JOIN_STAGE = cython.declare(cython.int, 1)
MARK_STAGE = cython.declare(cython.int, 2)
MOST_SLICES = cython.declare(Py_ssize_t, 16)
# So many rows' leaves stay in the processor's cache while they are written.
MARKED_AT_ONCE = cython.declare(Py_ssize_t, 1 << 16)

Marking = cython.struct(spans=p_int, leaves=Py_ssize_t, slices=Py_ssize_t)
Sifting = cython.struct(
    start=Py_ssize_t,
    count=Py_ssize_t,
    slices=Py_ssize_t,
    cells=p_uchar,
    step=Py_ssize_t,
    sides=p_uchar,
    lefts=Py_ssize_t[17],
)


@cython.cclass
class RowOrder(Job):
    """`order` lists the `kept` rows, then those that ride along. It has room to read ahead."""

    def __init__(self, rows: int, team: Team) -> None:
        self.team, self.rows = team, rows
        self.arrays = np.zeros((2, rows + 64), np.int32)
        self.order = cython.cast(p_int, address(self.arrays[0], np.int32))
        self.spare = cython.cast(p_int, address(self.arrays[1], np.int32))

    def load(self, kept: object) -> None:
        flags = cython.cast(p_uchar, address(kept, np.bool_))
        with cython.nogil:
            order, riders = self.order, self.spare
            left_out: Py_ssize_t = 0
            for row in range(self.rows if flags else 0):
                order[row - left_out] = riders[left_out] = row
                left_out += not flags[row]
            for row in range(0 if flags else self.rows):
                order[row] = row
            self.kept = self.rows - left_out
            memcpy(order + self.kept, riders, 4 * left_out)

    def leaves(self, tables: dict) -> object:
        """Each row's leaf in the tree that was just grown. The next tree overwrites them."""
        leaves = np.flatnonzero(tables["child_count"] == 0)
        names = ("start", "count", "rider_start", "rider_count")
        spans = np.column_stack(
            [leaves.astype(np.int32)] + [tables[name][leaves] for name in names]
        )
        job = Marking(cython.cast(p_int, address(spans, np.int32)), len(leaves), 1)
        with cython.nogil:
            # Finding a slice's share of each leaf only pays where leaves are large.
            job.slices = max(self.team.size, self.rows // MARKED_AT_ONCE)
            job.slices = min(job.slices, self.rows // (500 * job.leaves) + 1)
            self.team.run(self, MARK_STAGE, cython.address(job), job.slices, self.rows, 0)
        return self.arrays[1, : self.rows]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def mark_leaves(self, subject: p_void, part: Py_ssize_t) -> cython.int:
        job = cython.cast(pointer[Marking], subject)
        first, last = self.rows * part // job.slices, self.rows * (part + 1) // job.slices
        for i in range(2 * job.leaves):
            record = job.spans + 5 * (i >> 1)
            leaf, span, leaf_of = record[0], record + 1 + 2 * (i & 1), self.spare
            rows = self.order + span[0]
            low: Py_ssize_t = 0
            high: Py_ssize_t = span[1] if first else 0
            while low < high:
                if rows[(low + high) >> 1] < first:
                    low = ((low + high) >> 1) + 1
                else:
                    high = (low + high) >> 1
            for place in range(low, span[1]):
                if rows[place] >= last:
                    break
                leaf_of[rows[place]] = leaf
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def sift(
        self,
        start: Py_ssize_t,
        count: Py_ssize_t,
        cells: p_uchar,
        step: Py_ssize_t,
        sides: p_uchar,
        worker: cython.int,
    ) -> Py_ssize_t:
        """Partition a span by the sides of its cells, which are `step` apart. Counts the lefts."""
        job = cython.declare(Sifting)
        job.start, job.count, job.cells, job.step, job.sides = start, count, cells, step, sides
        job.slices = min(self.team.size, MOST_SLICES) if self.team.shares(count) else 1
        self.team.run(self, SIFT_STAGE, cython.address(job), job.slices, count, worker)
        job.lefts[0] = 0
        for part in range(job.slices):
            job.lefts[part + 1] += job.lefts[part]
        self.team.run(self, JOIN_STAGE, cython.address(job), job.slices, count, worker)
        return job.lefts[job.slices]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def work(
        self, stage: cython.int, subject: p_void, part: Py_ssize_t, worker: cython.int
    ) -> cython.int:
        """A slice's lefts fill its part of `spare` from the front, and its rights from the back."""
        if stage == MARK_STAGE:
            return self.mark_leaves(subject, part)
        job = cython.cast(pointer[Sifting], subject)
        first, count = 0, job.count
        if job.slices > 1:
            first = job.count * part // job.slices
            count = job.count * (part + 1) // job.slices - first
        order, front = self.order + job.start, self.spare + job.start + first
        back = front + count - 1
        if stage == JOIN_STAGE:
            before, own = job.lefts[part], job.lefts[part + 1] - job.lefts[part]
            memcpy(order + before, front, 4 * own)
            order += job.lefts[job.slices] + first - before
            for i in range(count - own):
                order[i] = back[-i]
            return 0
        cells, step, sides, rows = job.cells, job.step, job.sides, order + first
        right: Py_ssize_t = 0
        for i in range(count):
            if step > 1:
                prefetch(cells + rows[i + 48] * step)
            row = rows[i]
            front[i - right] = back[-right] = row
            right += sides[cells[row * step]]
        job.lefts[part + 1] = count - right
        return 0
