"""A labelled table as arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from treecli.arrays import Floats
from treecli.data.schema import Schema
from treecli.party import ALONE, Party

if TYPE_CHECKING:
    from treecli.data.shelf import StoredFeatures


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
    party: ClassVar[Party] = ALONE

    @property
    def rows(self) -> int:
        return len(self.target)


@dataclass(frozen=True)
class StoredTable:
    """A `Table` whose features are not in memory, and so can only be binned.

    The arrays hold one member's part of the party's `rows`.
    """

    schema: Schema
    features: "StoredFeatures"
    target: Floats
    weights: Floats | None
    notes: tuple[str, ...]
    party: Party
    rows: int


AnyTable = Table | StoredTable
