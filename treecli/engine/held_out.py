"""Judge a tree's prunings on rows that it was not grown on."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from treecli.arrays import Flags, Floats, Ints
from treecli.engine.cost_complexity import Path
from treecli.engine.inputs import Targets
from treecli.engine.kernels.pruning import MEASURES, HeldOut
from treecli.engine.routing import route, row_batches
from treecli.engine.tree import Tree


@dataclass(frozen=True, eq=False)
class Judge:
    """How predictions are judged: `costs[true, predicted]`, and absolute or squared error."""

    costs: Floats | None = None
    absolute: bool = False


@dataclass(frozen=True, eq=False)
class Losses:
    """Weighted means over held-out rows, one for each pruning.

    - `loss`: the Brier score (the cost, where costs are given), or the squared or absolute error.
    - `loss_error`: the standard error of its gap to the least loss.
    - `miss`, `miss_error`: the error rate or the squared error, and its standard error.
    - `cost`: the cost of the errors for classes, and `loss` for numbers.
    """

    loss: Floats
    loss_error: Floats
    miss: Floats
    miss_error: Floats
    cost: Floats

    def take(self, index: Any) -> "Losses":
        return Losses(*(getattr(self, field.name)[index] for field in fields(self)))


def path_sums(
    path: Path,
    alphas: Floats,
    features: Floats,
    targets: Targets,
    judge: Judge,
    values: list[Floats],
) -> Floats:
    """Sums (values, alphas, MEASURES) for each table of node values under each alpha."""
    tree, ascending = path.tree, np.sort(alphas)
    step = np.searchsorted(ascending, path.node_alpha).astype(np.int32)
    # Nodes that are cut off at one step are passed in one move, to the highest of them.
    highest = np.arange(tree.size, dtype=np.int32)
    for level in tree.levels[1:]:
        above = tree.parent[level]
        highest[level] = np.where(step[level] == step[above], highest[above], highest[level])
    changes = np.zeros((len(values), len(alphas) + 1, len(MEASURES)))
    for batch in row_batches(tree, features.shape[1]):
        routes = route(tree, features[:, batch])
        for value, change in zip(values, changes, strict=True):
            rows = HeldOut(routes, value, targets.take(batch), judge.costs, judge.absolute)
            rows.add_path_losses(highest[tree.parent], step[tree.parent], change)
    return np.cumsum(changes, axis=1)[:, np.searchsorted(ascending, alphas)]


def mean_losses(sums: Floats, targets: Targets, folds: Ints) -> Losses:
    """From the `path_sums` of each fold, stacked. `folds` gives each target's fold."""
    weights = np.ones(len(targets.values)) if targets.weights is None else targets.weights
    total = weights.sum()
    loss, cost, miss, weighted_miss, miss_squares = np.moveaxis(sums.sum(axis=0) / total, -1, 0)
    scatter = miss_squares - 2 * miss * weighted_miss + miss**2 * np.square(weights).sum() / total
    by_fold = sums[..., 0].reshape(len(sums), -1)
    gap_error = gap_errors(by_fold, np.bincount(folds, weights, len(sums)).astype(float))
    return Losses(
        loss.clip(0),
        gap_error.reshape(loss.shape),
        miss.clip(0),
        np.sqrt(scatter.clip(0) / total),
        cost.clip(0),
    )


def gap_errors(by_fold: Floats, weights: Floats) -> Floats:
    """The standard error of each mean loss's gap to the least, from sums (folds, models).

    Hard rows are hard for every model, so models are compared fold by fold.
    """
    folds, total = len(weights), weights.sum()
    gaps = by_fold - by_fold[:, [by_fold.sum(axis=0).argmin()]]
    gaps -= np.outer(weights / total, gaps.sum(axis=0))
    return np.sqrt(np.square(gaps).sum(axis=0) * folds / max(folds - 1, 1)) / total


def choose_size(loss: Floats, margin: Floats | float) -> int:
    """The first tree, from the smallest, whose loss is within its margin of the least."""
    near = loss <= loss.min() + margin + 1e-12 * loss.max()
    return int(np.atleast_2d(near).any(axis=0).argmax())


def reduce_error(tree: Tree, features: Floats, targets: Targets, judge: Judge) -> Flags:
    """Mark, from the leaves up, every subtree that does no better on these rows than a leaf."""
    rows = HeldOut(route(tree, features), tree.value, targets, judge.costs, judge.absolute)
    return rows.reduce_error(tree, features.shape[1])
