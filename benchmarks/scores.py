"""A model's accuracy or R² on rows that it has not seen."""

from pathlib import Path

import numpy as np

from treecli.data.options import ReadOptions
from treecli.model.model import Model


def held_out_score(model: Model, data: Path) -> float:
    from treecli.data.labelled import read_labelled

    used = model.ensemble.used_columns().tolist()
    table = read_labelled([str(data)], model.schema, ReadOptions(), used)
    outputs = model.ensemble.outputs(table.features)
    if model.schema.task == "classification":
        return float(np.mean(model.decide(outputs) == table.target))
    return float(1 - np.mean((outputs[:, 0] - table.target) ** 2) / np.var(table.target))
