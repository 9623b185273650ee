"""Grow trees with exact splits from columns that are sorted once."""

import numpy as np

from treecli.arrays import Flags, Floats, Ints
from treecli.engine.growth import build_tree, run_growth
from treecli.engine.inputs import Layout, Rules, Targets
from treecli.engine.kernels.exact import ExactSearch
from treecli.engine.kernels.medians import MedianSearch
from treecli.engine.kernels.sorting import select_rows, sort_column
from treecli.engine.kernels.team import Team
from treecli.engine.progress import Progress, unreported
from treecli.engine.threads import in_threads
from treecli.engine.thresholds import between
from treecli.engine.tree import Tree

# Below this many rows, a column is done before another thread could start on it.
_ROWS_WORTH_THREADS = 10_000


class SortedColumns:
    """Features (columns, rows) and their order, which every tree grown from them shares."""

    def __init__(self, features: Floats, layout: Layout, jobs: int = 1) -> None:
        self.features, self.layout = features, layout
        self._entries = np.empty(features.shape, np.uint64)
        in_threads(
            lambda c: sort_column(features[c], layout.categories[c] > 0, self._entries[c]),
            range(len(features)),
            self._column_jobs(jobs),
        )

    def grow(
        self,
        targets: Targets,
        rules: Rules,
        *,
        kept: Flags | None = None,
        seed: int = 0,
        jobs: int = 1,
        progress: Progress = unreported,
        last: bool = False,
    ) -> Tree:
        """Grow on the `kept` rows. The `last` tree uses up the order instead of copying it."""
        entries = self._entries_of(kept, jobs, last)
        members = np.arange(len(targets.values)) if kept is None else np.flatnonzero(kept)
        kind = ExactSearch
        if rules.criterion == "mae":
            kind, members = MedianSearch, members[targets.values[members].argsort(kind="stable")]
        with Team(jobs) as team:
            search = kind(self.layout, rules, targets, entries, members.view(np.uint64), team)
            tables = run_growth(search, rules, seed, progress)
        del search, entries
        return build_tree(tables, targets.classes, self._thresholds)

    def _entries_of(self, kept: Flags | None, jobs: int, last: bool) -> np.ndarray:
        source = self._entries
        if last:
            del self._entries
        if kept is None:
            return source if last else source.copy()
        entries = np.empty((len(source), np.count_nonzero(kept)), np.uint64)
        parts = np.linspace(0, len(source), self._column_jobs(jobs) + 1).astype(int)
        in_threads(
            lambda part: select_rows(source[part], kept, entries[part]),
            map(slice, parts[:-1], parts[1:]),
            len(parts) - 1,
        )
        return entries

    def _column_jobs(self, jobs: int) -> int:
        return jobs if self.features.shape[1] >= _ROWS_WORTH_THREADS else 1

    def _thresholds(self, columns: Ints, low: Ints, high: Ints) -> Floats:
        cells = self.features
        return between(cells[columns, low], cells[columns, high], self.layout.steps[columns])
