"""Grow trees from binned columns."""

from dataclasses import dataclass

import numpy as np

from treecli.arrays import Flags
from treecli.engine.bins import Bins
from treecli.engine.growth import build_tree, run_growth
from treecli.engine.inputs import Rules, Targets
from treecli.engine.kernels.histogram import HistogramSearch
from treecli.engine.kernels.team import Team
from treecli.engine.planter import Grown, Planter
from treecli.engine.progress import Progress, unreported


@dataclass(frozen=True)
class BinnedColumns:
    bins: Bins

    def planter(self, rules: Rules, classes: int, team: Team) -> Planter:
        search = HistogramSearch(self.bins, rules, classes, team)

        def plant(
            targets: Targets,
            kept: Flags | None = None,
            seed: int = 0,
            progress: Progress = unreported,
        ) -> Grown:
            search.load(targets, kept, seed % 2**64)
            tables = run_growth(search, rules, seed, progress)
            for tests in (tables["splits"], tables["competitors"]):
                if len(tests["code"]):
                    columns = np.repeat(tests["column"], tests["category_count"])
                    tests["code"] = self.bins.category_codes(columns, tests["code"])
            tree = build_tree(tables, classes, self.bins.thresholds)
            return Grown(tree, lambda: search.leaves_of_rows(tables))

        return plant
