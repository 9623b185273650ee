"""Models with every field in use, and ways to tamper with their files."""

import io
from dataclasses import fields, is_dataclass, replace

import numpy as np

from tests.random_models import NUMBER, STYLES, TWO_CLASSES, random_ensemble, random_model
from treecli.model.results import PruningTable, Score
from treecli.model.storage import envelope


def furnished_model(seed=0, style="surrogates"):
    model = random_model(seed, style)
    measures = np.array([0.5, np.nan])
    return replace(
        model,
        options=replace(
            model.options, class_weight={"plain": 2.0}, cost={("plain", "O'Hara"): 5.0}, seed=2**40
        ),
        score=Score(0.9, 0.01, 0.5, "10-fold cross-validation", cost=0.25, baseline_cost=1.0),
        pruning=PruningTable(
            np.array([1, model.tree.leaves]), np.array([0.1, 0.0]), *[measures] * 4, "Brier", 1
        ),
        class_weights=np.array([1.0, 1.0, 2.0]),
        costs=1 - np.eye(3),
        notes=("a note",),
    )


def models_of_every_kind(seed=0):
    return [
        *(furnished_model(seed, style) for style in STYLES),
        random_model(seed, target=NUMBER),
        random_model(seed, splits=0),
        random_ensemble(seed, "forest", style="surrogates"),
        random_ensemble(seed, "boost"),
        random_ensemble(seed, "boost", TWO_CLASSES),
        random_ensemble(seed, "sum", NUMBER),
    ]


def assert_same(left, right):
    assert type(left) is type(right)
    if is_dataclass(left):
        for field in fields(left):
            assert_same(getattr(left, field.name), getattr(right, field.name))
    elif isinstance(left, tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    elif isinstance(left, np.ndarray | float):
        np.testing.assert_array_equal(left, right, strict=True)
    else:
        assert left == right


def sealed(stored):
    """The bytes of a file with a right checksum, whatever `stored` is."""
    file = io.BytesIO()
    envelope.write(stored, file)
    return file.getvalue()


def changed(record, path, change):
    """A copy in which `change` was applied at a dotted path. A number picks from a tuple."""
    if not path:
        return change(record)
    step, _, rest = path.partition(".")
    if step.isdigit():
        at = int(step)
        return (*record[:at], changed(record[at], rest, change), *record[at + 1 :])
    return replace(record, **{step: changed(getattr(record, step), rest, change)})


def with_cell(index, value):
    def change(array):
        array = array.copy()
        array.flat[index] = value
        return array

    return change
