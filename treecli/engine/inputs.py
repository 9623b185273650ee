"""What growth is given: the kinds of the columns, the targets, and the rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecli.arrays import Flags, Floats, Ints, Longs

# Past these counts, a column has enough categories to fit noise: 32, or a third of the rows.
MANY_CATEGORIES = 32
FEW_CATEGORIES = 10


@dataclass(frozen=True, eq=False)
class Layout:
    """For each column, its number of categories (0 for numbers) and its thresholds' grid (or 0)."""

    categories: Ints
    steps: Floats
    rows: int

    @cached_property
    def crowded(self) -> Flags:
        """Columns whose rare categories are pooled, and whose gains are corrected for chance."""
        return self.categories > min(MANY_CATEGORIES, max(FEW_CATEGORIES, self.rows / 3))

    @cached_property
    def averaged(self) -> Flags:
        """Columns that count towards C4.5's mean gain: not those of nearly a category a row."""
        ordinary = self.categories < 0.3 * self.rows
        return ordinary if ordinary.any() else ~ordinary


@dataclass(frozen=True, eq=False)
class Targets:
    """Class codes below `classes`, or numbers if that is 0, with positive weights.

    Under boosting the values `are_terms`: already multiplied by their weights. They are `bounded`
    if both come from probabilities alone.
    """

    values: Floats
    classes: int
    weights: Floats | None = None
    are_terms: bool = False
    bounded: bool = False

    @cached_property
    def labels(self) -> Ints:
        return self.values.astype(np.int32)

    def reweighted(self, weights: Floats) -> "Targets":
        return Targets(self.values, self.classes, weights)

    def take(self, rows: Flags | slice | Ints | Longs) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.values[rows], self.classes, weights)


@dataclass(frozen=True)
class Rules:
    """How splits are scored and when growth stops. Sizes count rows, not weights.

    Nodes with at least `competitor_rows` rows keep each column's best split.
    """

    criterion: str = "gini"
    missing: str = "learn"
    multiway: bool = False
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    max_features: int | None = None
    l2: float = 0.0
    competitor_rows: float = np.inf
