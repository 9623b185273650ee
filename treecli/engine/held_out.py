"""Judge a tree's prunings on rows that it was not grown on."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from treecli.arrays import Flags, Floats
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
    """Weighted means over held-out rows, one for each pruning, with their standard errors.

    `loss` is the Brier score (the cost, where costs are given), or the squared or absolute error.
    `miss` is the error rate or the squared error.
    `cost` is what a pruning is chosen by on a validation file: the cost of the
    errors for classes, and `loss` for numbers.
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


def mean_losses(sums: Floats, targets: Targets) -> Losses:
    """From `path_sums`, added over folds that together hold all of `targets`."""
    weights = np.ones(len(targets.values)) if targets.weights is None else targets.weights
    total, squares = weights.sum(), np.square(weights).sum()

    def mean_and_error(first: int) -> tuple[Floats, Floats]:
        mean = np.maximum(sums[..., first] / total, 0.0)
        scatter = sums[..., first + 2] - 2 * mean * sums[..., first + 1] + mean**2 * squares
        return mean, np.sqrt(np.maximum(scatter, 0.0)) / total

    return Losses(*mean_and_error(0), *mean_and_error(3), np.maximum(sums[..., 6] / total, 0.0))


def choose_size(losses: Losses, one_standard_error: bool) -> int:
    """The first of (tables of values, trees by size) to have the least loss, or to be near it."""
    best = np.unravel_index(losses.loss.argmin(), losses.loss.shape)
    margin = losses.loss_error[best] if one_standard_error else 0.0
    bar = losses.loss[best] + margin + 1e-12 * losses.loss[0, 0]
    return int((losses.loss <= bar).any(axis=0).argmax())


def reduce_error(tree: Tree, features: Floats, targets: Targets, judge: Judge) -> Flags:
    """Mark, from the leaves up, every subtree that does no better on these rows than a leaf."""
    rows = HeldOut(route(tree, features), tree.value, targets, judge.costs, judge.absolute)
    return rows.reduce_error(tree, features.shape[1])
