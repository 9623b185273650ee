"""What training decided about each column. Stored in the model; imports no pandas."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "category", "date"]
Task = Literal["classification", "regression"]

UNSEEN = -1.0
"""The code of a category that training never saw."""


@dataclass(frozen=True)
class Column:
    """One column. In arrays a cell is a float64, and NaN when it is missing.

    A category is its index in `categories`. A date is seconds since 1970-01-01, and a whole
    multiple of `step`.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    step: float = 0.0
    missing_share: float = 0.0


@dataclass(frozen=True)
class Schema:
    """The features in file order, the target, and why each other column was left out."""

    features: tuple[Column, ...]
    target: Column
    ignored: dict[str, str] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return "classification" if self.target.kind == "category" else "regression"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.categories
