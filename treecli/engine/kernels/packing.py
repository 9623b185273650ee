# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""Many two-way trees, packed so that rows go through them with no branches.

Cells become 64-bit words, and every test becomes `(word + bias) & mask > key`:

- A number's word sorts as the number does. A missing one is all ones, so it goes right, unless
  a bias of 1 wraps it round to 0.
- A category's word is one bit, and the mask has the bits that go right.
- A leaf has no mask and is its own child. So is a test on too many categories for a word; the
  router takes rows on from there.
"""

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_int, p_void, pointer, ulonglong
from cython.cimports.libc.math import isnan
from cython.cimports.libc.stdlib import free
from cython.cimports.treecli.engine.kernels.memory import address, allocate
from cython.cimports.treecli.engine.kernels.routing import Router
from cython.cimports.treecli.engine.kernels.sorting import key_of

MOST_SLOTS = 0xFFFF
MISSING_BIT = cython.declare(cython.int, 63)
UNSEEN_BIT = cython.declare(cython.int, 62)
NUMBER = cython.declare(cython.int, 0)
CATEGORY = cython.declare(cython.int, 1)
TOO_MANY = cython.declare(cython.int, 2)

Test = cython.struct(
    mask=ulonglong, key=ulonglong, child=cython.uint, slot=cython.ushort, bias=cython.ushort
)
Member = cython.struct(
    tests=pointer[Test],
    values=p_double,
    router=p_void,
    outputs=cython.int,
    first_output=cython.int,
    usual_depth=cython.int,
)


@cython.final
@cython.cclass
class Pack:
    """Each used column has a slot. Eight rows step together, their words side by side."""

    kept: list
    members: pointer[Member]
    count: Py_ssize_t
    column: p_int
    kind: p_int
    slots: Py_ssize_t
    block_rows: Py_ssize_t

    def __init__(self, trees: tuple, first_outputs: object, columns: object) -> None:
        columns = columns.astype(np.int32)
        slot_of, kinds = np.zeros(columns.max() + 1, np.int32), np.zeros(len(columns), np.int32)
        slot_of[columns] = np.arange(len(columns))
        for tree in trees:
            if len(tree.splits.category_code):
                listing = slot_of[np.repeat(tree.splits.column, tree.splits.category_count)]
                needs = np.where(tree.splits.category_code < UNSEEN_BIT, CATEGORY, TOO_MANY)
                np.maximum.at(kinds, listing, needs.astype(np.int32))
        nodes = sum([tree.size for tree in trees])
        tests, members = np.empty((nodes, 3), np.int64), np.zeros((len(trees), 5), np.int64)
        self.kept = [trees, columns, kinds, tests, members]
        self.members = cython.cast(pointer[Member], address(members, np.int64))
        self.column = cython.cast(p_int, address(columns, np.int32))
        self.kind = cython.cast(p_int, address(kinds, np.int32))
        self.count, self.slots = len(trees), len(columns)
        # Small trees stay in the cache beside a few rows; large ones must serve many at a time.
        self.block_rows = 128 if nodes < 20_000 else max(512, (1 << 18) // len(columns) // 8 * 8)
        next_test = cython.cast(pointer[Test], address(tests, np.int64))
        for number, tree in enumerate(trees):
            member = self.members + cython.cast(Py_ssize_t, number)
            member.tests, member.outputs = next_test, tree.value.shape[1]
            member.values = cython.cast(p_double, address(tree.value, np.float64))
            member.first_output = first_outputs[number]
            member.usual_depth = int(min(tree.rows[1:].sum() / tree.rows[0], 64))
            if self.translate(tree, cython.cast(p_int, address(slot_of, np.int32)), next_test):
                router = Router(tree)
                self.kept.append(router)
                member.router = cython.cast(p_void, router)
            next_test += cython.cast(Py_ssize_t, tree.size)

    @cython.cfunc
    def translate(self, tree: object, slot_of: p_int, tests: pointer[Test]) -> cython.bint:
        """Returns whether some test is left to the router."""
        splits, size = tree.splits, cython.cast(Py_ssize_t, tree.size)
        column = cython.cast(p_int, address(splits.column, np.int32))
        threshold = cython.cast(p_double, address(splits.threshold, np.float64))
        listed = cython.cast(p_int, address(splits.category_count, np.int32))
        code = cython.cast(p_int, address(splits.category_code, np.int32))
        branch = cython.cast(p_int, address(splits.category_branch, np.int32))
        missing = cython.cast(p_int, address(tree.missing, np.int32))
        fallback = cython.cast(p_int, address(tree.fallback, np.int32))
        child, one = 1, cython.cast(ulonglong, 1)
        needs_router: cython.bint = False
        with cython.nogil:
            for node in range(size):
                tests[node] = Test(0, 0, node, 0, 0)
                if column[node] < 0:
                    continue
                slot = slot_of[column[node]]
                if self.kind[slot] == NUMBER:
                    bias: cython.int = missing[node] == 0
                    tests[node] = Test(-one, key_of(threshold[node]) + bias, child, slot, bias)
                elif self.kind[slot] == CATEGORY:
                    mask = -one if listed[node] and fallback[node] else 0
                    for i in range(listed[node]):
                        mask = mask & ~(one << code[i]) | one * branch[i] << code[i]
                    mask = mask & ~(one << MISSING_BIT) | one * missing[node] << MISSING_BIT
                    tests[node] = Test(mask, 0, child, slot, 0)
                else:
                    needs_router = True
                code, branch, child = code + listed[node], branch + listed[node], child + 2
        return needs_router

    def add_values(
        self, features: cython.const[cython.double][:, :], sums: cython.double[:, ::1]
    ) -> None:
        """Add each tree's leaf values, in order, to `sums` (rows, outputs)."""
        rows, stride = sums.shape[0], features.strides[0] // 8
        room = min(self.block_rows, rows + 7)
        words = cython.cast(pointer[ulonglong], allocate(8 * room * self.slots))
        with cython.nogil:
            first = 0
            while first < rows:
                count, cells = (
                    min(self.block_rows, rows - first),
                    cython.address(features[0, first]),
                )
                self.encode(cells, stride, count, words)
                for t in range(self.count):
                    own = cython.address(sums[first, self.members[t].first_output])
                    self.add_tree(self.members + t, words, cells, stride, count, own, sums.shape[1])
                first += count
        free(words)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def encode(
        self,
        first_row: cython.p_const_double,
        stride: Py_ssize_t,
        count: Py_ssize_t,
        words: pointer[ulonglong],
    ) -> cython.void:
        for slot in range(self.slots):
            cells, kind = first_row + self.column[slot] * stride, self.kind[slot]
            for row in range((count + 7) // 8 * 8):
                cell = cells[min(row, count - 1)]
                word = words + (row >> 3) * 8 * self.slots + 8 * slot + (row & 7)
                if kind == NUMBER:
                    word[0] = key_of(cell)
                else:
                    bit = cython.cast(cython.int, cell) if 0 <= cell < UNSEEN_BIT else UNSEEN_BIT
                    word[0] = cython.cast(ulonglong, 1) << (MISSING_BIT if isnan(cell) else bit)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_tree(
        self,
        member: pointer[Member],
        words: pointer[ulonglong],
        cells: cython.p_const_double,
        stride: Py_ssize_t,
        count: Py_ssize_t,
        sums: p_double,
        width: Py_ssize_t,
    ) -> cython.void:
        nodes = cython.declare(cython.int[128])
        values, outputs = member.values, member.outputs
        for first in range(0, count, 128):
            rows = min(128, count - first)
            for row in range(0, rows, 8):
                descend(member, words + (first + row) * self.slots, nodes + row)
            if member.router:
                cython.cast(Router, member.router).descend(cells + first, stride, rows, nodes)
            for output in range(outputs):
                for row in range(rows):
                    sums[(first + row) * width + output] += values[nodes[row] * outputs + output]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def step(test: pointer[Test], words: pointer[ulonglong]) -> cython.size_t:
    goes_right: cython.size_t = (words[8 * test.slot] + test.bias) & test.mask > test.key
    return test.child + goes_right


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def descend(member: pointer[Member], words: pointer[ulonglong], ends: p_int) -> cython.void:
    tests = member.tests
    nodes = cython.declare(cython.size_t[8], [0, 0, 0, 0, 0, 0, 0, 0])
    for _ in range(member.usual_depth):
        for lane in range(8):
            nodes[lane] = step(tests + nodes[lane], words + lane)
    while True:
        moving: ulonglong = 0
        for lane in range(8):
            moving |= tests[nodes[lane]].child ^ nodes[lane]
        if not moving:
            break
        for lane in range(8):
            nodes[lane] = step(tests + nodes[lane], words + lane)
    for lane in range(8):
        ends[lane] = nodes[lane]
