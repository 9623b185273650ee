"""Trees on bootstrap samples, each judged on the rows that its sample left out."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import exp, factorial
from typing import NamedTuple

import numpy as np

from treecli.arrays import Flags, Floats, Ints
from treecli.engine.inputs import Rules, Targets
from treecli.engine.kernels.team import Team
from treecli.engine.planter import Columns, Planter
from treecli.engine.sampling import BOOTSTRAP, COLUMNS, derive, draws
from treecli.engine.tree import Tree
from treecli.spread import Spread
from treecli.threads import each_in_threads


class Bagged(NamedTuple):
    tree: Tree
    in_bag: Flags
    leaves: Ints | None


def bootstrap_counts(seed: int, rows: int, share: float) -> Floats:
    """How often each row is drawn. Poisson counts need only the row's own position."""
    chances = np.cumsum([exp(-share) * share**k / factorial(k) for k in range(12)])
    table = np.searchsorted(chances, (np.arange(4096) + 0.5) / 4096).astype(float)
    return table.take((draws(seed, rows) >> np.uint64(52)).view(np.int64))


def bag(
    columns: Columns,
    targets: Targets,
    rules: Rules,
    *,
    trees: int,
    share: float,
    kept: Flags | None,
    seed: int,
    jobs: int,
    find_leaves: bool,
    spread: Spread | None = None,
) -> Iterator[Bagged]:
    """The trees in order. They grow side by side, and each has a seed of its own."""
    grow = _Grower(columns, targets, rules, share, kept, seed, find_leaves)
    return spread(grow, range(trees)) if spread else each_in_threads(grow, range(trees), jobs)


class _PerThread(threading.local):
    """A planter's buffers serve one thread, and are not sent to another process."""

    plant: Planter | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _PerThread, ()


@dataclass(frozen=True, eq=False)
class _Grower:
    columns: Columns
    targets: Targets
    rules: Rules
    share: float
    kept: Flags | None
    seed: int
    find_leaves: bool
    own: _PerThread = field(default_factory=_PerThread)

    def __call__(self, number: int, _threads: int = 1) -> Bagged:
        targets, kept, seed, own = self.targets, self.kept, self.seed, self.own
        own.plant = own.plant or self.columns.planter(self.rules, targets.classes, Team())
        counts = bootstrap_counts(derive(seed, BOOTSTRAP, number), len(targets.values), self.share)
        if kept is not None:
            counts *= kept
        if not counts.any():
            counts += 1 if kept is None else kept
        in_bag = counts > 0
        weights = counts if targets.weights is None else counts * targets.weights
        grown = own.plant(targets.reweighted(weights), in_bag, derive(seed, COLUMNS, number))
        return Bagged(grown.tree, in_bag, grown.leaves().copy() if self.find_leaves else None)
