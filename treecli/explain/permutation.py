"""Permutation importance: the score that a model loses when one column is shuffled."""

from typing import NamedTuple

import numpy as np

from treecli.data.table import Table
from treecli.model.metrics import number_metrics
from treecli.model.model import Model


class Fall(NamedTuple):
    """The mean fall in accuracy or R² over the shuffles, and its standard deviation."""

    column: str
    mean: float
    deviation: float


def permutation_importance(model: Model, table: Table, repeats: int, seed: int) -> list[Fall]:
    """One entry for each column that the model uses, the largest fall first."""
    features = table.features if table.features.flags.writeable else table.features.copy()

    def score() -> float:
        outputs = model.ensemble.outputs(features)
        if model.schema.classes:
            return float(np.average(model.decide(outputs) == table.target, weights=table.weights))
        return number_metrics(table.target, outputs[:, 0], table.weights).r2

    random = np.random.default_rng(seed)
    orders = [random.permutation(table.rows) for _ in range(repeats)]
    whole = score()
    falls = []
    for column in model.ensemble.used_columns():
        cells, scores = features[column].copy(), []
        try:
            for order in orders:
                cells.take(order, out=features[column], mode="clip")
                scores.append(whole - score())
        finally:
            features[column] = cells
        name = model.schema.features[column].name
        falls.append(Fall(name, float(np.mean(scores)), float(np.std(scores))))
    return sorted(falls, key=lambda fall: -fall.mean)
