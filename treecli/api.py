"""The Python interface: train on a DataFrame or a CSV file, then predict, prune and save."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from treecli.arrays import Floats
from treecli.data.frames import encode_frame
from treecli.data.labelled import read_labelled
from treecli.data.options import ReadOptions, Roles
from treecli.data.schema import Task
from treecli.data.training import frame_training, read_training
from treecli.engine.threads import usable_cores
from treecli.errors import UsageError
from treecli.model import model as stored
from treecli.model.defaults import check, implied_task
from treecli.model.fit import fit
from treecli.model.options import PruneOptions, TrainOptions
from treecli.model.prune import prune
from treecli.model.storage import load_model, save_model

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Path: TypeAlias = str | os.PathLike[str]


class Model:
    """A trained model. `details` holds its schema, trees and measurements as plain dataclasses."""

    def __init__(self, details: stored.Model) -> None:
        self.details = details

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, in the order of `predict_proba`'s columns. Empty for regression."""
        return self.details.schema.classes

    @property
    def score(self) -> float | None:
        """Out-of-sample accuracy or R², if it was measured."""
        return self.details.score.value if self.details.score else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What training chose, where that was not plain."""
        return self.details.notes

    def predict(self, frame: "DataFrame") -> "Series":
        """A label or number for each row. Labels are text, unless every label is a number."""
        import pandas as pd

        outputs = self._outputs(frame)
        if not self.classes:
            return pd.Series(outputs[:, 0], frame.index, name="prediction")
        return pd.Series(
            self._labels()[self.details.decide(outputs)], frame.index, name="prediction"
        )

    def predict_proba(self, frame: "DataFrame") -> "DataFrame":
        """Each class's probability for each row."""
        import pandas as pd

        if not self.classes:
            raise UsageError("a regression model has no classes, so no probabilities")
        return pd.DataFrame(self._outputs(frame), frame.index, self._labels())

    def prune(self, data: Path | None = None, **options: Any) -> "Model":
        """A smaller model. The options are those of `treecli prune`, with `_` for `-`."""
        model, reading = self.details, ReadOptions(**_taken(options, ReadOptions))
        how = PruneOptions(**_taken(options, PruneOptions))
        _refuse_unknown(options)
        used, rows = model.ensemble.used_columns().tolist(), None
        if data is not None:
            sources = [os.fspath(data)]
            rows = read_labelled(sources, model.schema, reading, used, model.options.weight)
        return Model(prune(model, how, rows).model)

    def save(self, path: Path, force: bool = False) -> None:
        """Write the model atomically. One already there is kept as NAME.previous.joblib."""
        save_model(self.details, os.fspath(path), force=force)

    def __repr__(self) -> str:
        from treecli.explain.summary import size_text, title

        return f"<{title(self.details)}: {size_text(self.details)}>"

    def _labels(self) -> Any:
        import pandas as pd

        labels = pd.Index(self.classes)
        return pd.to_numeric(labels) if self.details.schema.target.numeric else labels

    def _outputs(self, frame: "DataFrame") -> Floats:
        schema, used = self.details.schema, self.details.ensemble.used_columns().tolist()
        features = encode_frame(frame, schema, used)
        return self.details.ensemble.outputs(features, usable_cores())


def train(
    data: "DataFrame | Path | Sequence[Path]",
    target: str | None = None,
    *,
    task: Task | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Model:
    """Fit a model to a DataFrame or to CSV files. By default the last column is the target.

    The options are those of `treecli train`, with `_` for `-`: `max_depth=4`, `ignore=["id"]`.
    """
    reading = ReadOptions(**_taken(options, ReadOptions))
    roles = Roles(target, task, **_taken(options, Roles))
    how = TrainOptions(**_taken(options, TrainOptions), weight=roles.weight)
    _refuse_unknown(options)
    check(how)
    roles = replace(roles, task=implied_task(how, task))
    if isinstance(data, str | os.PathLike | list | tuple):
        paths = [data] if isinstance(data, str | os.PathLike) else data
        table = read_training([os.fspath(path) for path in paths], reading, roles)
    else:
        table = frame_training(data, reading, roles)
    return Model(fit(table, how, jobs))


def load(path: Path) -> Model:
    """Open a saved model. No code in the file can run."""
    return Model(load_model(os.fspath(path)))


def _taken(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Remove the options that are fields of a dataclass. One name may stand for a list of one."""
    taken = {}
    for field in fields(kind):
        if field.name in options:
            value = options.pop(field.name)
            if field.default == ():
                value = (value,) if isinstance(value, str | int) else tuple(value)
            taken[field.name] = value.item() if isinstance(value, np.generic) else value
    return taken


def _refuse_unknown(options: dict[str, Any]) -> None:
    if options:
        raise TypeError(f"no such option: {', '.join(options)}")
