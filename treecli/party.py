"""Processes that each hold a part of a table's rows, and run the same steps in step.

Reading and training are written once, against `Party`. Wherever a step needs all rows, it asks the
party to put the parts' summaries together. On one machine the party is `ALONE`.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")
Number = TypeVar("Number", np.int64, np.float64)


class Party:
    """A party of one. Every member must make the same calls in the same order.

    Members hold consecutive runs of rows, and `rank` is this one's place among them. Relative
    paths start from `folder`.
    """

    rank = 0
    size = 1
    folder = ""

    def gather(self, value: Value) -> list[Value]:
        """Every member's value, by rank."""
        return [value]

    def add(self, numbers: NDArray[Number]) -> NDArray[Number]:
        """The sum of the members' arrays, which have one shape and are often mostly zeros."""
        return numbers


ALONE = Party()
