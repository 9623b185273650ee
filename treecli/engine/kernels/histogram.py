# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, auto_pickle=False
"""The histogram search, over cells that have been binned to one byte.

Where most columns are searched and stats hold one sum, a large node keeps the histograms of all
columns, and the larger of two siblings gets its own by subtraction. Any other node counts each
column when it is searched, and touches only the bins that its rows are in.
"""

import cython
import numpy as np
from cython import Py_ssize_t, double, p_double, p_int, p_uchar, p_void, pointer, ulonglong
from cython.cimports.libc.math import fabs
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.treecli.engine.kernels.categories import RARE_GROUP, split_categories
from cython.cimports.treecli.engine.kernels.memory import address
from cython.cimports.treecli.engine.kernels.nodes import (
    ROWS,
    SUMS,
    WEIGHT,
    Cases,
    Entry,
    Node,
    Split,
    Tally,
)
from cython.cimports.treecli.engine.kernels.processor import lowest_bit
from cython.cimports.treecli.engine.kernels.scans import (
    Scanner,
    add_cases,
    set_stats,
    split_numbers,
)
from cython.cimports.treecli.engine.kernels.search import SEARCH_STAGE, Search
from cython.cimports.treecli.engine.kernels.tallies import SLOTS, Tallier

SIFT_STAGE = cython.declare(cython.int, 1)
JOIN_STAGE = cython.declare(cython.int, 2)
MARK_STAGE = cython.declare(cython.int, 3)
FEWEST_ROWS_TO_KEEP = cython.declare(Py_ssize_t, 192)
FEWEST_ROWS_TO_FILL = cython.declare(Py_ssize_t, 160)
MOST_ROWS_TO_SORT = cython.declare(Py_ssize_t, 512)
MOST_SLICES = cython.declare(Py_ssize_t, 16)

Marking = cython.struct(spans=p_int, leaves=Py_ssize_t, leaf_of=p_int, slices=Py_ssize_t)
Sifting = cython.struct(
    start=Py_ssize_t,
    count=Py_ssize_t,
    slices=Py_ssize_t,
    cells=p_uchar,
    sides=p_uchar,
    lefts=Py_ssize_t[17],
)
# One worker's space for a column, which is all zero between columns.
Space = cython.struct(
    tallies=Tally[256], places=cython.int[257], entries=Entry[513], stats=p_double
)


@cython.final
@cython.cclass
class HistogramSearch(Search):
    """Call `load`, grow a tree, and repeat. `order` lists the rows by node, then the riders."""

    tallier: Tallier
    loaded: tuple
    order_array: object
    by_column: p_uchar
    bin_counts: p_int
    bin_values: p_double
    shared_bins: p_int
    rows: Py_ssize_t
    count: Py_ssize_t
    order: p_int
    lefts: p_int
    rights: p_int
    spaces: pointer[Space]
    keeps_histograms: cython.bint
    # The rows' numbers, and those of each small node's rows in the node's order.
    cases: Cases
    ordered: Cases
    ordered_tallies: pointer[Tally]
    origin: double
    gradients: cython.bint

    def __init__(self, bins: object, rules: object, classes: int, team: object) -> None:
        Search.__init__(self, bins.layout, rules, classes, SLOTS, team)
        self.rows = rows = len(bins.cells)
        self.by_column = cython.cast(p_uchar, self.keep(bins.by_column, np.uint8))
        self.bin_counts = cython.cast(p_int, self.keep(bins.counts, np.int32))
        self.bin_values = cython.cast(p_double, self.keep(bins.values, np.float64))
        self.shared_bins = cython.cast(p_int, self.keep(bins.shared, np.int32))
        self.order_array = np.zeros(rows + 32, np.int32)
        self.order = cython.cast(p_int, address(self.order_array, np.int32))
        self.lefts = cython.cast(p_int, self.scratch(4 * rows))
        self.rights = cython.cast(p_int, self.scratch(4 * rows))
        self.spaces = cython.cast(pointer[Space], self.scratch(team.size * cython.sizeof(Space)))
        if self.width == SUMS + 1 and not self.scanners.entropy:
            self.tallier = Tallier(bins, team)
            self.keeps_histograms = 4 * self.sampled > self.columns
            self.ordered_tallies = cython.cast(pointer[Tally], self.scratch(16 * rows))
            return
        self.ordered.label = cython.cast(p_int, self.scratch(4 * rows))
        self.ordered.weight = cython.cast(p_double, self.scratch(8 * rows))
        for worker in range(team.size):
            self.spaces[worker].stats = cython.cast(p_double, self.scratch(8 * SLOTS * self.width))

    def load(self, targets: object, kept: object, seed: int) -> None:
        """Grow the next tree on the `kept` rows, or on all. The others ride along."""
        self.gradients, self.origin = targets.are_terms, 0.0
        terms, kind = targets.values, "bounded" if targets.bounded else "any"
        if not self.gradients and self.tallier is not None:
            kind = "shares" if self.classes else "any"
            # A middling target for an origin leaves whole and half numbers exact.
            sample = np.sort(targets.values[:: self.rows // 100 + 1])
            self.origin = 0.0 if self.classes else sample[len(sample) // 2]
            terms = targets.values - self.origin
            terms *= 1.0 if targets.weights is None else targets.weights
        if self.tallier is not None:
            self.tallier.load(terms, targets.weights, seed, kind)
        else:
            self.cases.label = cython.cast(p_int, address(targets.labels, np.int32))
        self.loaded = (targets, kept)
        self.cases.target = cython.cast(p_double, address(targets.values, np.float64))
        self.cases.weight = cython.cast(p_double, address(targets.weights, np.float64))
        flags = cython.cast(p_uchar, address(kept, np.bool_))
        with cython.nogil:
            order, riders = self.order, self.rights
            left_out: Py_ssize_t = 0
            for row in range(self.rows if flags else 0):
                order[row - left_out] = riders[left_out] = row
                left_out += not flags[row]
            for row in range(0 if flags else self.rows):
                order[row] = row
            self.count = self.rows - left_out
            memcpy(order + self.count, riders, 4 * left_out)

    def leaves_of_rows(self, tables: dict) -> object:
        """Each row's leaf in the tree that was just grown."""
        result = np.empty(self.rows, np.int32)
        leaf_of = cython.cast(p_int, address(result, np.int32))
        leaves = np.flatnonzero(tables["child_count"] == 0)
        names = ("start", "count", "rider_start", "rider_count")
        spans = np.column_stack(
            [leaves.astype(np.int32)] + [tables[name][leaves] for name in names]
        )
        job = Marking(cython.cast(p_int, address(spans, np.int32)), len(leaves), leaf_of, 1)
        with cython.nogil:
            # Finding its share of each leaf only pays a worker where leaves are large.
            job.slices = self.team.size if self.rows > 1000 * job.leaves else 1
            self.team.run(self, MARK_STAGE, cython.address(job), job.slices, self.rows, 0)
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def mark_leaves(self, job: pointer[Marking], part: Py_ssize_t) -> cython.int:
        """For one slice of the rows. Each span of `order` ascends."""
        first, last = self.rows * part // job.slices, self.rows * (part + 1) // job.slices
        for i in range(2 * job.leaves):
            record = job.spans + 5 * (i >> 1)
            leaf, span, leaf_of = record[0], record + 1 + 2 * (i & 1), job.leaf_of
            rows, low, high = self.order + span[0], 0, span[1] if first else 0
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
    def plant(self, root: pointer[Node]) -> cython.int:
        root.count = root.rider_start = self.count
        root.rider_count = self.rows - self.count
        if not self.keeps_histograms or root.count < FEWEST_ROWS_TO_KEEP:
            return self.summarise(root, cython.NULL, 0)
        self.tallier.lend(cython.address(root.store))
        histogram = cython.cast(pointer[Tally], root.store)
        self.tallier.build(self.order, root.count, histogram, cython.NULL, 0)
        whole = Tally(0, 0)
        for slot in range(self.bin_counts[0] + 1):
            whole = Tally(
                whole.total + histogram[slot].total, whole.counts + histogram[slot].counts
            )
        return self.summarise(root, cython.address(whole), 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def column_cells(self, node: pointer[Node]) -> Py_ssize_t:
        return 2 * SLOTS if node.store else node.count + SLOTS // 2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def release(self, node: pointer[Node]) -> cython.int:
        return self.tallier.take_back(cython.address(node.store)) if node.store else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def summarise(
        self, node: pointer[Node], known: pointer[Tally], worker: cython.int
    ) -> cython.int:
        """Unless its tally is `known`, this also lines up the node's rows for counting."""
        rows, stats, cases = self.order + node.start, node.stats, self.cases
        if self.tallier is None:
            labels, weights = self.ordered.label + node.start, self.ordered.weight + node.start
            for i in range(node.count):
                labels[i] = cases.label[rows[i]]
                weights[i] = cases.weight[rows[i]] if cases.weight else 1.0
                stats[SUMS + labels[i]] += weights[i]
            stats[ROWS] = node.count
            for k in range(SUMS, self.width):
                stats[WEIGHT] += stats[k]
        elif known:
            set_stats(known[0], self.tallier.units, stats)
        else:
            values, ordered, whole = (
                self.tallier.values,
                self.ordered_tallies + node.start,
                Tally(0, 0),
            )
            for i in range(node.count):
                ordered[i] = value = values[rows[i]]
                whole = Tally(whole.total + value.total, whole.counts + value.counts)
            set_stats(whole, self.tallier.units, stats)
        if self.gradients:
            node.pure = stats[WEIGHT] <= 0
            node.impurity = (
                0.0 if node.pure else self.tallier.dispersion * stats[ROWS] / stats[WEIGHT]
            )
        elif self.classes:
            self.judge_classes(node, worker)
        else:
            self.measure_spread(node)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def measure_spread(self, node: pointer[Node]) -> cython.int:
        """A regression node's mean and variance, from its targets as they were before rounding."""
        rows, cases = self.order + node.start, self.cases
        first = cases.target[rows[0]]
        total, offset, squares = 0.0, 0.0, 0.0
        for i in range(node.count):
            gap = cases.target[rows[i]] - first
            weight = cases.weight[rows[i]] if cases.weight else 1.0
            total, offset, squares = (
                total + weight,
                offset + weight * gap,
                squares + weight * gap * gap,
            )
        node.pure, node.centre = squares == 0, first + offset / total
        node.impurity = max(squares - offset * offset / total, 0.0) / total
        node.stats[SUMS] -= (node.centre - self.origin) * node.stats[WEIGHT]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def divide(self, node: pointer[Node], worker: cython.int) -> cython.int:
        split, left, right = cython.address(node.split), node.children, node.children + 1
        bins = self.bin_counts[split.column]
        sides = cython.declare(cython.uchar[256])
        list_sides(split, bins, sides)
        left.start, left.count = node.start, self.sift(node.start, node.count, split, sides, worker)
        right.start, right.count = left.start + left.count, node.count - left.count
        tallies = cython.declare(Tally[2], [Tally(0, 0), Tally(0, 0)])
        histogram = cython.cast(pointer[Tally], node.store) + split.column * SLOTS
        for slot in range(bins + 1 if node.store else 0):
            tallies[sides[slot]].total += histogram[slot].total
            tallies[sides[slot]].counts += histogram[slot].counts
        for b in range(2):
            keeps: cython.bint = node.store != cython.NULL and left[b].count >= FEWEST_ROWS_TO_KEEP
            self.summarise(left + b, cython.address(tallies[b]) if keeps else cython.NULL, worker)
        self.settle_routes(node)
        if node.rider_count:
            list_sides(split, bins, sides)
            left.rider_count = self.sift(node.rider_start, node.rider_count, split, sides, worker)
        left.rider_start, right.rider_start = node.rider_start, node.rider_start + left.rider_count
        right.rider_count = node.rider_count - left.rider_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def sift(
        self,
        start: Py_ssize_t,
        count: Py_ssize_t,
        split: pointer[Split],
        sides: p_uchar,
        worker: cython.int,
    ) -> Py_ssize_t:
        """Partition a span of `order`, keeping its order, and count the rows that go left."""
        job = cython.declare(Sifting)
        job.start, job.count, job.sides = start, count, sides
        job.cells = self.by_column + split.column * self.rows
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
        if stage == SEARCH_STAGE:
            return Search.work(self, stage, subject, part, worker)
        if stage == MARK_STAGE:
            return self.mark_leaves(cython.cast(pointer[Marking], subject), part)
        job = cython.cast(pointer[Sifting], subject)
        first, count = 0, job.count
        if job.slices > 1:
            first = job.count * part // job.slices
            count = job.count * (part + 1) // job.slices - first
        order, start = self.order + job.start, job.start + first
        lefts, rights = self.lefts + start, self.rights + start
        if stage == JOIN_STAGE:
            before, own = job.lefts[part], job.lefts[part + 1] - job.lefts[part]
            memcpy(order + before, lefts, 4 * own)
            memcpy(order + job.lefts[job.slices] + first - before, rights, 4 * (count - own))
            return 0
        cells, sides = job.cells, job.sides
        right: Py_ssize_t = 0
        for i in range(count):
            row = order[first + i]
            lefts[i - right] = rights[right] = row
            right += sides[cells[row]]
        job.lefts[part + 1] = count - right
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def prepare(self, node: pointer[Node], worker: cython.int) -> cython.int:
        smaller: cython.int = node.children[1].count < node.children[0].count
        small, large = node.children + smaller, node.children + 1 - smaller
        if not node.store or large.count < FEWEST_ROWS_TO_KEEP:
            return 0
        large.store, node.store = node.store, cython.NULL
        self.tallier.lend(cython.address(small.store))
        self.tallier.build(
            self.order + small.start,
            small.count,
            cython.cast(pointer[Tally], small.store),
            cython.cast(pointer[Tally], large.store),
            worker,
        )
        return self.release(small) if small.count < FEWEST_ROWS_TO_KEEP else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def search_sums(
        self, node: pointer[Node], column: cython.int, split: pointer[Split], worker: cython.int
    ) -> cython.int:
        scanner, bins = self.scanners + worker, self.bin_counts[column]
        slots, tallies = scanner.codes, self.spaces[worker].tallies
        cells = self.by_column + column * self.rows
        rows, values = self.order + node.start, self.ordered_tallies + node.start
        is_few: cython.bint = not node.store and node.count < min(FEWEST_ROWS_TO_FILL, 2 * bins)
        filled = cython.declare(ulonglong[4], [0, 0, 0, 0])
        if node.store:
            tallies = cython.cast(pointer[Tally], node.store) + column * SLOTS
        for i in range(0 if node.store else node.count):
            slot, value = cells[rows[i]], values[i]
            tally = tallies + slot
            tally[0] = Tally(tally.total + value.total, tally.counts + value.counts)
            if is_few:
                filled[slot >> 6] |= cython.cast(ulonglong, 1) << (slot & 63)
        count: cython.int = list_bits(filled, slots) if is_few else bins + 1
        scanner.tallies, scanner.slots = tallies, slots if is_few else cython.NULL
        scanner.units, scanner.missing_tally = self.tallier.units, tallies[bins]
        scanner.units.centre = node.centre - self.origin
        set_stats(tallies[bins], scanner.units, scanner.missing)
        if self.category_counts[column]:
            groups = 0
            for place in range(bins):
                if tallies[place].counts:
                    set_stats(tallies[place], scanner.units, scanner.groups + 3 * groups)
                    scanner.codes[groups], groups = place, groups + 1
            self.search_categories(scanner, groups, split)
            is_few = False
        elif count > 1:
            known = count if is_few and slots[count - 1] != bins else count - 1
            low = split_numbers(scanner, cython.NULL, cython.NULL, known, split)
            high = low + 1
            while split.branches and not is_few and not tallies[high].counts:
                high += 1
            if split.branches:
                self.place_cut(
                    split, slots[low] if is_few else low, slots[high] if is_few else high
                )
        for i in range(count if is_few else 0):
            tallies[slots[i]] = Tally(0, 0)
        if not is_few and not node.store:
            memset(tallies, 0, (bins + 1) * cython.sizeof(Tally))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def search_categories(
        self, scanner: pointer[Scanner], count: cython.int, split: pointer[Split]
    ) -> cython.int:
        if count and scanner.codes[count - 1] == self.shared_bins[split.column]:
            scanner.codes[count - 1] = RARE_GROUP
        return split_categories(scanner, count, self.crowded[split.column], split)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def group_classes(
        self, node: pointer[Node], column: cython.int, worker: cython.int
    ) -> cython.int:
        """Make a group of class weights for each slot that has rows, and count the groups."""
        scanner, slots, width = self.scanners + worker, self.spaces[worker].stats, self.width
        cells = self.by_column + column * self.rows
        rows, labels = self.order + node.start, self.ordered.label + node.start
        weights, count = self.ordered.weight + node.start, 0
        for i in range(node.count):
            stats = slots + cells[rows[i]] * width
            stats[ROWS] += 1
            stats[WEIGHT] += weights[i]
            stats[SUMS + labels[i]] += weights[i]
        for slot in range(self.bin_counts[column] + 1):
            if slots[slot * width + ROWS]:
                memcpy(scanner.groups + count * width, slots + slot * width, 8 * width)
                memset(slots + slot * width, 0, 8 * width)
                scanner.codes[count], count = slot, count + 1
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def search_few_rows(
        self, node: pointer[Node], column: cython.int, split: pointer[Split], worker: cython.int
    ) -> cython.int:
        """With few rows and many classes, sorting the rows beats scanning each bin's classes."""
        scanner, space = self.scanners + worker, self.spaces + worker
        cells = self.by_column + column * self.rows
        rows, places, entries = self.order + node.start, space.places, space.entries
        filled = cython.declare(ulonglong[4], [0, 0, 0, 0])
        for i in range(node.count):
            slot = cells[rows[i]]
            places[slot] += 1
            filled[slot >> 6] |= cython.cast(ulonglong, 1) << (slot & 63)
        count, start = list_bits(filled, scanner.codes), 0
        known = node.count - places[self.bin_counts[column]]
        for g in range(count):
            places[scanner.codes[g]], start = start, start + places[scanner.codes[g]]
        for i in range(node.count):
            slot = cells[rows[i]]
            entries[places[slot]] = cython.cast(Entry, slot) << 32 | node.start + i
            places[slot] += 1
        for g in range(count):
            places[scanner.codes[g]] = 0
        if count < 2:
            return 0
        cases = cython.address(self.ordered)
        add_cases(scanner, cases, entries + known, node.count - known, scanner.missing)
        last = split_numbers(scanner, cases, entries, known, split)
        return self.place_cut(split, entries[last] >> 32, entries[last + 1] >> 32)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def search_column(
        self, node: pointer[Node], column: cython.int, split: pointer[Split], worker: cython.int
    ) -> cython.int:
        scanner: pointer[Scanner] = self.scanner_at(node, worker)
        bins, is_category = self.bin_counts[column], self.category_counts[column]
        if self.tallier is not None:
            return self.search_sums(node, column, split, worker)
        if not is_category and node.count <= min(MOST_ROWS_TO_SORT, 2 * bins):
            return self.search_few_rows(node, column, split, worker)
        count = self.group_classes(node, column, worker)
        if count < 2:
            return 0
        has_missing: cython.int = scanner.codes[count - 1] == bins
        count -= has_missing
        for k in range(self.width):
            scanner.missing[k] = scanner.groups[count * self.width + k] if has_missing else 0.0
        if is_category:
            return self.search_categories(scanner, count, split)
        last = split_numbers(scanner, cython.NULL, cython.NULL, count, split)
        return self.place_cut(split, scanner.codes[last], scanner.codes[last + 1])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=True)
    def place_cut(self, split: pointer[Split], low: cython.int, high: cython.int) -> cython.int:
        """Cut halfway between two bins that have rows, since riders may be in those between."""
        values = self.bin_values + split.column * SLOTS
        split.cut, split.low, split.high = low, low, high
        if high == self.bin_counts[split.column]:
            split.cut, split.high = SLOTS, -1
        elif values[low] == values[low]:
            middle = values[low] / 2 + values[high] / 2
            while split.cut + 1 < high and values[split.cut + 1] <= middle + 1e-15 * fabs(middle):
                split.cut += 1
        else:
            split.cut = split.low = (low + high - 1) // 2
            split.high = split.cut + 1
        return 0


@cython.cfunc
@cython.nogil
def list_sides(split: pointer[Split], bins: cython.int, sides: p_uchar) -> cython.int:
    """Each slot's branch. A route that is not settled yet is one that no training row takes."""
    memset(sides, split.fallback == 1 if split.categories else 1, bins)
    memset(sides, 0, 0 if split.categories else min(split.cut + 1, bins))
    for i in range(split.category_count):
        sides[split.categories[2 * i]] = split.categories[2 * i + 1]
    sides[bins] = split.missing == 1
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def list_bits(words: pointer[ulonglong], places: p_int) -> cython.int:
    count = 0
    for word in range(4):
        bits = words[word]
        while bits:
            places[count], bits, count = 64 * word + lowest_bit(bits), bits & (bits - 1), count + 1
    return count
