"""Turn held-out losses into the score that users see: accuracy or R²."""

import numpy as np

from treecli.arrays import Floats
from treecli.engine.held_out import Losses
from treecli.engine.inputs import Targets
from treecli.model.results import Score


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
    unit = miss_unit(targets)
    if np.isnan(unit):
        return None
    shares = class_shares(targets) if targets.classes else np.zeros(1)
    return Score(
        value=float(1 - losses.miss[place] / unit),
        standard_error=float(losses.miss_error[place] / unit),
        baseline=float(shares.max()),
        method=method,
        cost=None if costs is None else float(losses.cost[place]),
        baseline_cost=None if costs is None else float((shares @ costs).min()),
    )
