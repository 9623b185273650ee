"""Turn held-out losses into the score that users see: accuracy or R²."""

import numpy as np

from treecli.arrays import Floats
from treecli.engine.held_out import Losses
from treecli.engine.inputs import Targets
from treecli.model.model import choose_classes
from treecli.model.results import Curve, Score


def class_shares(targets: Targets) -> Floats:
    """Each class's share of the weight. Rows of a class that training never saw are in none."""
    totals = np.bincount(targets.labels + 1, targets.weights, targets.classes + 1)
    return totals[1:] / totals.sum()


def miss_unit(targets: Targets) -> float:
    """The mean miss at which the score is 0. NaN if the numbers are all equal."""
    if targets.classes:
        return 1.0
    offsets = targets.values - targets.values[0]
    deviations = offsets - np.average(offsets, weights=targets.weights)
    return float(np.average(deviations**2, weights=targets.weights)) or np.nan


def score_at(
    losses: Losses, place: int, targets: Targets, costs: Floats | None, method: str
) -> Score | None:
    """None where R² has no meaning."""
    figures = losses.miss[place], losses.miss_error[place], losses.cost[place]
    return _score(*map(float, figures), targets=targets, costs=costs, method=method)


def score_of(outputs: Floats, targets: Targets, costs: Floats | None, method: str) -> Score | None:
    """From the (rows, outputs) predicted for rows that the model has not seen."""
    weights = np.ones(len(outputs)) if targets.weights is None else targets.weights
    shares, cost = weights / weights.sum(), 0.0
    if targets.classes:
        chosen = choose_classes(outputs, costs)
        misses = chosen != targets.labels
        cost = 0.0 if costs is None else float((shares * costs[targets.labels, chosen]).sum())
    else:
        misses = np.square(outputs[:, 0] - targets.values)
    miss, error = mean_and_error(misses, weights)
    return _score(miss, error, cost, targets=targets, costs=costs, method=method)


def mean_and_error(amounts: Floats, weights: Floats | None) -> tuple[float, float]:
    """The weighted mean, and its standard error."""
    weights = np.ones(len(amounts)) if weights is None else weights
    mean = float((weights * amounts).sum() / weights.sum())
    return mean, float(np.sqrt(np.square(weights / weights.sum() * (amounts - mean)).sum()))


def _score(*figures: float, targets: Targets, costs: Floats | None, method: str) -> Score | None:
    miss, miss_error, cost = figures
    unit = miss_unit(targets)
    if np.isnan(unit):
        return None
    shares = class_shares(targets) if targets.classes else np.zeros(1)
    return Score(
        value=1 - miss / unit,
        standard_error=miss_error / unit,
        baseline=float(shares.max()),
        method=method,
        cost=None if costs is None else cost,
        baseline_cost=None if costs is None else float((shares @ costs).min()),
    )


def held_out_loss(outputs: Floats, targets: Targets, absolute: bool) -> float:
    """The mean Brier score, squared error or absolute error."""
    if targets.classes:
        right = np.take_along_axis(outputs, targets.labels[:, None], axis=1)[:, 0]
        losses = np.square(outputs).sum(axis=1) - 2 * right + 1
    else:
        losses = np.abs(outputs[:, 0] - targets.values) ** (1 if absolute else 2)
    return float(np.average(losses, weights=targets.weights))


def curve_of(scores: dict[int, Score]) -> Curve | None:
    """From the score after each number of rounds."""
    if not scores:
        return None
    figures = np.array([(score.value, score.standard_error) for score in scores.values()])
    method = scores[max(scores)].method
    return Curve(np.array(list(scores)), figures[:, 0].copy(), figures[:, 1].copy(), method)
