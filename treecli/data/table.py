"""A labelled table as arrays."""

from dataclasses import dataclass

from treecli.arrays import Floats
from treecli.data.schema import Schema


@dataclass(frozen=True)
class Table:
    """Rows that have a target and a positive weight, in input order.

    `features` is C-contiguous with shape (columns, rows), ordered as `schema.features`. `target`
    holds class codes or numbers. `notes` names every choice of the reader that is not plain.
    """

    schema: Schema
    features: Floats
    target: Floats
    weights: Floats | None = None
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.target)
