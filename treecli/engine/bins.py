"""A table's cells as one byte each."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from treecli.arrays import Bytes, Floats, Ints
from treecli.engine.inputs import Layout
from treecli.engine.kernels.binning import bin_numbers, transpose
from treecli.engine.sampling import BIN_EDGES, derive, hold_out
from treecli.engine.thresholds import between
from treecli.threads import in_threads

MOST_BINS = 255
MOST_NAMED_CATEGORIES = MOST_BINS - 1
_SLOTS = MOST_BINS + 1
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Each column has `counts` bins, and missing cells are in the slot after the last.

    - `by_column` (columns, rows) and `cells` (rows, columns rounded up to 4) hold the same bins.
    - `edges` (columns, 256): a number is in the first bin whose edge it does not exceed.
    - `values` (columns, 256): the one value or category in each bin; NaN where bins hold several.
    - `shared`: the bin of the categories that have none of their own, or -1.
    """

    layout: Layout
    by_column: Bytes
    cells: Bytes
    counts: Ints
    edges: Floats
    values: Floats
    shared: Ints = field(repr=False)

    @classmethod
    def of(cls, features: Floats, layout: Layout, most: int, seed: int, jobs: int = 1) -> Self:
        columns, rows = features.shape
        bins = cls(
            layout,
            np.empty(features.shape, np.uint8),
            np.zeros((rows, -(-columns // 4) * 4), np.uint8),
            np.zeros(columns, np.int32),
            np.full((columns, _SLOTS), np.inf),
            np.full((columns, _SLOTS), np.nan),
            np.full(columns, -1, np.int32),
        )
        sample: slice | np.ndarray = slice(None)
        if rows > 2 * _SAMPLE_ROWS:
            sample = np.flatnonzero(hold_out(derive(seed, BIN_EDGES), rows, _SAMPLE_ROWS / rows))

        def fill(column: int) -> None:
            cells = features[column]
            if layout.categories[column]:
                bins._fill_categories(column, cells)
            elif not bins._fill_numbers(column, cells, cells[sample], most):
                # The sample missed a value of a column that has few.
                bins._fill_numbers(column, cells, cells, most)

        jobs = jobs if rows >= 10_000 else 1
        in_threads(fill, range(columns), jobs)
        parts = np.linspace(0, rows, jobs + 1).astype(int)
        in_threads(
            lambda p: transpose(bins.by_column, bins.cells, *parts[p : p + 2]), range(jobs), jobs
        )
        return bins

    def _fill_categories(self, column: int, cells: Floats) -> None:
        size = self.layout.categories[column]
        codes = np.nan_to_num(cells, nan=size).astype(np.intp)
        by_frequency = np.argsort(-np.bincount(codes, minlength=size + 1)[:size], kind="stable")
        named = np.sort(by_frequency[:MOST_NAMED_CATEGORIES])
        if size > len(named):
            self.shared[column] = len(named)
        self.counts[column] = len(named) + (size > len(named))
        self.values[column, : len(named)] = named
        slots = np.full(size + 1, len(named), np.uint8)
        slots[named], slots[size] = np.arange(len(named)), self.counts[column]
        slots.take(codes, out=self.by_column[column])

    def _fill_numbers(self, column: int, cells: Floats, sample: Floats, most: int) -> bool:
        """False if the sample had no value, or few values and not all of the column's."""
        known = np.sort(sample)
        known = known[: known.searchsorted(np.nan)]
        firsts = np.flatnonzero(np.concatenate([[len(known) > 0], known[1:] != known[:-1]]))
        is_lossless = len(firsts) <= most
        self.values[column], self.edges[column] = np.nan, np.inf
        if is_lossless:
            self.values[column, : len(firsts)] = known[firsts]
        starts = firsts[1:] if is_lossless else firsts[_even_cuts(firsts, len(known), most)]
        steps = np.full(len(starts), self.layout.steps[column])
        self.edges[column, : len(starts)] = between(known[starts - 1], known[starts], steps)
        self.counts[column] = count = len(starts) + 1
        out = self.by_column[column]
        return (
            bin_numbers(cells, self.edges[column], self.values[column], count, out)
            and len(known) > 0
        )

    def thresholds(self, columns: Ints, low: Ints, high: Ints) -> Floats:
        thresholds = self.edges[columns, low]
        apart = np.flatnonzero(high > low + 1)
        if len(apart):
            columns = columns[apart]
            values = self.values[columns, low[apart]], self.values[columns, high[apart]]
            thresholds[apart] = between(*values, self.layout.steps[columns])
        return thresholds

    def category_codes(self, columns: Ints, bins: Ints) -> Ints:
        return self.values[columns, bins].astype(np.int32)


def _even_cuts(firsts: np.ndarray, rows: int, bins: int) -> np.ndarray:
    """Which distinct values begin a bin. A very common value takes up only one bin's share."""
    counts = np.diff(firsts, append=rows).astype(float)
    while counts.max() > 1.1 * (share := counts.sum() / bins):
        counts = counts.clip(max=share)
    before = np.cumsum(counts) - counts / 2
    cuts = np.unique(before.searchsorted(share * np.arange(1, bins)))
    return cuts[(cuts > 0) & (cuts < len(firsts))]
