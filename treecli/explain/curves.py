"""How a model's out-of-sample result changes with its size."""

from typing import NamedTuple

import numpy as np

from treecli.arrays import Floats
from treecli.model.model import Model


class Curve(NamedTuple):
    """`chosen` is the model's own (size, value). `errors` are standard errors, or zeros."""

    heading: str
    size_name: str
    value_name: str
    sizes: Floats
    values: Floats
    errors: Floats
    chosen: tuple[float, float] | None
    is_share: bool


def size_curve(model: Model) -> Curve | None:
    """The curve that training measured, if it has two points or more."""
    table = model.pruning
    if table is None:
        return None
    measured = np.isfinite(table.loss)
    if measured.sum() < 2:
        return None
    chosen = float(table.leaves[table.chosen]), float(table.loss[table.chosen])
    return Curve(
        "Pruning curve",
        "leaves",
        table.loss_name,
        table.leaves[measured].astype(float),
        table.loss[measured],
        np.nan_to_num(table.loss_error[measured]),
        chosen if measured[table.chosen] else None,
        is_share=False,
    )
