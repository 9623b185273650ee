# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""The one growth loop. It owns every stopping rule, and leaves the rows to a search."""

import cython
import numpy as np
from cython import Py_ssize_t, double, p_double, p_int, p_void, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.treecli.engine.kernels.memory import address, allocate
from cython.cimports.treecli.engine.kernels.nodes import ROWS, WEIGHT, Node, Split
from cython.cimports.treecli.engine.kernels.search import Search, mix
from cython.cimports.treecli.engine.kernels.team import Job

# Roughly how much one step does before Python may report progress or stop.
STEP_CELLS = cython.declare(Py_ssize_t, 1 << 24)
# Nodes this small are shared out whole, each with its subtree; larger ones share their columns.
SMALL_CELLS = cython.declare(Py_ssize_t, 1 << 19)
BATCH = cython.declare(cython.int, 256)
NODE_CELLS = cython.declare(Py_ssize_t, 64)

# The fields of the int and float tables that `export` writes.
TEST_INTS = ("node", "column", "low", "high", "category_count", "flipped")
NODE_INTS = (
    "child_count",
    "missing",
    "fallback",
    "missing_seen",
    "start",
    "count",
    "rider_start",
    "rider_count",
)


@cython.cfunc
@cython.nogil
def new_nodes(count: Py_ssize_t, width: cython.int) -> pointer[Node]:
    size = count * (cython.sizeof(Node) + 8 * width)
    nodes = cython.cast(pointer[Node], memset(allocate(size), 0, size))
    for i in range(count):
        nodes[i].stats = cython.cast(p_double, nodes + count) + i * width
    return nodes


@cython.final
@cython.cclass
class Grower(Job):
    """Grows one tree: call `step` until it returns 0, then `export`."""

    search: Search
    max_depth: cython.int
    max_leaves: Py_ssize_t
    least_rows: double
    least_gain: double
    root: pointer[Node]
    leaves: Py_ssize_t
    small_count: Py_ssize_t
    # Stacks of nodes that have a split and wait to be divided.
    large: pointer[Node]
    small: pointer[Node]
    batch: pointer[Node][256]

    def __init__(self, search: Search, rules: object, seed: cython.ulonglong) -> None:
        self.search = search
        self.max_depth = (1 << 30) if rules.max_depth is None else min(rules.max_depth, 1 << 30)
        self.max_leaves = min(rules.max_leaves or 0, 1 << 40)
        self.least_rows = max(rules.min_samples_split, 2 * rules.min_samples_leaf) - 1e-6
        self.root = new_nodes(1, search.width)
        self.root.seed = mix(seed)
        self.leaves = 1
        decrease: double = rules.min_impurity_decrease
        with cython.nogil:
            search.plant(self.root)
            self.least_gain = decrease * self.root.stats[WEIGHT] * (1 - 1e-10)
            self.small_count = min(SMALL_CELLS // search.columns, self.root.count // 8)
            self.root.open = self.may_split(self.root)
            self.examine(self.root, 0)
            self.wait(self.root)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def may_split(self, node: pointer[Node]) -> cython.bint:
        return (
            not node.pure
            and node.depth < self.max_depth
            and node.stats[ROWS] >= self.least_rows
            and (not self.max_leaves or self.leaves < self.max_leaves)
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def examine(self, node: pointer[Node], worker: cython.int) -> cython.int:
        """Find an open node's split, and close the node if it has none worth making."""
        if node.open:
            self.search.choose(node, worker)
            node.open = node.split.branches > 0 and node.split.gain >= self.least_gain
        return 0 if node.open else self.search.release(node)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def expand(self, node: pointer[Node], worker: cython.int) -> cython.int:
        """Make the node's split, and examine its children."""
        branches = node.split.branches
        children = node.children = new_nodes(branches, self.search.width)
        self.search.divide(node, worker)
        any_open: cython.bint = False
        for b in range(branches):
            child = children + b
            child.depth, child.seed = node.depth + 1, mix(node.seed + b)
            child.open = self.may_split(child)
            any_open |= child.open
        if any_open:
            self.search.prepare(node, worker)
        self.search.release(node)
        for b in range(branches):
            self.examine(children + b, worker)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def wait(self, node: pointer[Node]) -> cython.int:
        """Put an open node on the stack for its size or, under a leaf limit, in the heap."""
        if not node.open:
            return 0
        if self.max_leaves:
            node.next = node.heap_next = cython.NULL
            self.large = merge(self.large, node)
        elif node.count > self.small_count:
            node.next, self.large = self.large, node
        else:
            node.next, self.small = self.small, node
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def expand_large(self) -> Py_ssize_t:
        """Expand the best node, or the latest large one. Returns the work done, in cells."""
        node = self.large
        self.large = merge(node.next, node.heap_next) if self.max_leaves else node.next
        if self.max_leaves and self.leaves + node.split.branches - 1 > self.max_leaves:
            return self.search.release(node)
        self.leaves += node.split.branches - 1
        self.expand(node, 0)
        for b in range(node.split.branches):
            self.wait(node.children + b)
        return (node.count + NODE_CELLS) * self.search.columns

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def expand_small(self) -> cython.int:
        """Share out a batch of small nodes."""
        count = 0
        while self.small and count < min(BATCH, 16 * self.search.team.size):
            self.batch[count], self.small = self.small, self.small.next
            self.batch[count].next = cython.NULL
            count += 1
        self.search.team.run(self, 0, cython.NULL, count, STEP_CELLS, 0)
        for i in range(count):
            while self.batch[i]:
                node, self.batch[i] = self.batch[i], self.batch[i].next
                self.wait(node)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def work(
        self, stage: cython.int, subject: p_void, part: Py_ssize_t, worker: cython.int
    ) -> cython.int:
        """Grow one subtree of the batch depth first, while its rows are in the cache."""
        stack, cells = self.batch[part], 0
        while stack and cells < STEP_CELLS:
            node, stack = stack, stack.next
            self.expand(node, worker)
            cells += node.count * self.search.columns
            for b in range(node.split.branches):
                if node.children[b].open:
                    node.children[b].next, stack = stack, node.children + b
        self.batch[part] = stack
        return 0

    def step(self) -> int:
        """Grow for a moment. Returns how many cases still wait in open nodes."""
        cells, waiting = 0, 0
        with cython.nogil:
            while self.large and cells < STEP_CELLS:
                cells += self.expand_large()
            if self.small:
                self.expand_small()
            if self.max_leaves and self.large:
                waiting = 1 + self.root.count * (self.max_leaves - self.leaves) // self.max_leaves
            elif not self.max_leaves:
                waiting = cases_in(self.large) + cases_in(self.small)
        return waiting

    def export(self) -> dict:
        """The tree in breadth-first order, as tables that `engine/growth.py` reads."""
        size = link_breadth_first(self.root)
        width = self.search.width
        ints = np.empty((size, len(NODE_INTS)), np.int32)
        floats = np.empty((size, width + 2))
        next_int = cython.cast(p_int, address(ints, np.int32))
        next_float = cython.cast(p_double, address(floats, np.float64))
        with cython.nogil:
            node = self.root
            while node:
                is_split: cython.int = node.children != cython.NULL
                next_int[0], next_int[1] = (
                    is_split * node.split.branches,
                    is_split * node.split.missing,
                )
                next_int[2] = is_split * node.split.fallback
                next_int[3] = is_split * node.split.missing_seen
                next_int[4], next_int[5] = node.start, node.count
                next_int[6], next_int[7] = node.rider_start, node.rider_count
                next_float[0], next_float[1] = node.centre, node.impurity
                memcpy(next_float + 2, node.stats, 8 * width)
                next_int, next_float, node = next_int + 8, next_float + width + 2, node.next
        return dict(
            zip(NODE_INTS, ints.T, strict=True),
            centre=floats[:, 0],
            impurity=floats[:, 1],
            stats=floats[:, 2:],
            splits=export_tests(self.root, 0),
            surrogates=export_tests(self.root, 1),
            competitors=dict(export_tests(self.root, 2), by_ratio=self.search.scanners.ratio),
        )

    def close(self) -> None:
        """Free the nodes."""
        if not self.root:
            return
        link_breadth_first(self.root)
        # A block of siblings is freed last of all, since the walk passes through it.
        blocks: pointer[Node] = cython.NULL
        node = self.root
        while node:
            self.search.release(node)
            if not node.competitors:
                free(node.split.categories)
            free_splits(node.competitors, node.competitor_count)
            free_splits(node.surrogates, node.surrogate_count)
            if node.children:
                node.children.heap_next, blocks = blocks, node.children
            node = node.next
        while blocks:
            node, blocks = blocks, blocks.heap_next
            free(node)
        free(self.root)
        self.root = self.large = self.small = cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def merge(first: pointer[Node], second: pointer[Node]) -> pointer[Node]:
    """Merge two skew heaps, whose branches are `next` and `heap_next`, the greatest gain on top."""
    top: pointer[Node] = cython.NULL
    slot = cython.address(top)
    while first and second:
        if second.split.gain > first.split.gain * (1 + 1e-10):
            first, second = second, first
        slot[0], slot = first, cython.address(first.next)
        rest = first.heap_next
        first.heap_next = first.next
        first = rest
    slot[0] = first if first else second
    return top


@cython.cfunc
@cython.nogil
def cases_in(stack: pointer[Node]) -> Py_ssize_t:
    cases = 0
    while stack:
        cases, stack = cases + stack.count, stack.next
    return cases


@cython.cfunc
@cython.nogil
def link_breadth_first(root: pointer[Node]) -> Py_ssize_t:
    """Chain every node through `next`, and count them."""
    node, last, count = root, root, 0
    root.next = cython.NULL
    while node:
        for b in range(node.split.branches if node.children else 0):
            last.next = node.children + b
            last = last.next
        last.next = cython.NULL
        node, count = node.next, count + 1
    return count


@cython.cfunc
@cython.nogil
def free_splits(splits: pointer[Split], count: cython.int) -> cython.int:
    for i in range(count):
        free(splits[i].categories)
    free(splits)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def tests_at(node: pointer[Node], kind: cython.int, tests: pointer[pointer[Split]]) -> cython.int:
    """Point to a node's split (kind 0), surrogates (1) or competitors (2), and count them."""
    if not node.children:
        return 0
    if kind == 0:
        tests[0] = cython.address(node.split)
        return 1
    tests[0] = node.surrogates if kind == 1 else node.competitors
    return node.surrogate_count if kind == 1 else node.competitor_count


@cython.cfunc
def export_tests(root: pointer[Node], kind: cython.int) -> dict:
    tests: pointer[Split] = cython.NULL
    count, listed, node = 0, 0, root
    while node:
        for i in range(tests_at(node, kind, cython.address(tests))):
            count, listed = count + 1, listed + tests[i].category_count
        node = node.next
    ints = np.empty((count, len(TEST_INTS)), np.int32)
    floats, categories = np.empty((count, 2)), np.empty((listed, 2), np.int32)
    next_int = cython.cast(p_int, address(ints, np.int32))
    next_float = cython.cast(p_double, address(floats, np.float64))
    next_category = cython.cast(p_int, address(categories, np.int32))
    number, node = 0, root
    while node and count:
        for i in range(tests_at(node, kind, cython.address(tests))):
            test = tests + i
            next_int[0], next_int[1], next_int[2] = number, test.column, test.low
            next_int[3], next_int[4], next_int[5] = test.high, test.category_count, test.flipped
            next_float[0], next_float[1] = test.gain, test.merit
            if test.category_count:
                memcpy(next_category, test.categories, 8 * test.category_count)
            next_int, next_float = next_int + 6, next_float + 2
            next_category += 2 * test.category_count
        number, node = number + 1, node.next
    return dict(
        zip(TEST_INTS, ints.T, strict=True),
        gain=floats[:, 0],
        merit=floats[:, 1],
        code=categories[:, 0],
        branch=categories[:, 1],
    )
