"""Type the candidate features, and leave out those that cannot help."""

from itertools import pairwise

import numpy as np

from treecli.arrays import Flags, Floats
from treecli.data.categories import IDENTIFIER, SPRAWLING, IdentifierError
from treecli.data.columns import Typist
from treecli.data.dates import AmbiguousDatesError
from treecli.data.raw import RawTable
from treecli.data.schema import Column
from treecli.data.shelf import StoredFeatures, StoredNumbers

_LEAST_ROWS_FOR_IDENTIFIERS = 100
_COUNTER = "a count of the rows"
_TEXT_REASONS = (IDENTIFIER, SPRAWLING)


class Features:
    """The features of the `kept` rows. `left_out` has the reason for each other candidate."""

    def __init__(self, raw: RawTable, kept: Flags, typist: Typist) -> None:
        self._raw = raw
        self._kept = kept
        self._rows = int(kept.sum())
        self._all_rows = raw.party.count(self._rows)
        self._typist = typist
        self._slots = {column: slot for slot, column in enumerate(raw.cast.features)}
        self._described: dict[int, Column] = {}
        self._notes: dict[int, str | None] = {}
        self.left_out: dict[int, str] = {}
        self._add_all()

        chosen = [column for column in self._slots if column not in self.left_out]
        self.columns = tuple(self._described[column] for column in chosen)
        self._chosen_slots = [self._slots[column] for column in chosen]
        # An identifier's note may tell of numbers that a marker turned into text.
        noted = [c for c in self._slots if self.left_out.get(c, IDENTIFIER) == IDENTIFIER]
        self.notes = [note for column in noted if (note := self._notes[column])]

    def cells(self) -> Floats | StoredFeatures:
        """(features, rows). This reuses the memory of the raw table, and so ends it."""
        return self._raw.store.features(self._chosen_slots, self._rows)

    def _add_all(self) -> None:
        droppable = not self._raw.cast.insisted and len(self._slots) > 1
        ambiguous = []
        for column in self._slots:
            try:
                self._add(column, droppable)
            except AmbiguousDatesError:
                ambiguous.append(column)
        # A later column may have shown the order of day and month.
        for column in ambiguous:
            self._add(column, droppable)
        if len(self.left_out) == len(self._slots):
            # What varies is the only feature after all. Failing that, the tree is one leaf.
            varying = [c for c, why in self.left_out.items() if why in (_COUNTER, *_TEXT_REASONS)]
            for column in varying or self._slots:
                if self.left_out.pop(column) in _TEXT_REASONS:
                    self._add(column, droppable=False)

    def _add(self, column: int, droppable: bool) -> None:
        raw, typist = self._raw, self._typist
        may_identify = droppable and self._all_rows >= _LEAST_ROWS_FOR_IDENTIFIERS
        is_counter = may_identify and _counts_rows(raw, column)
        decide = typist.categories if column in raw.cast.categorical else typist.infer
        cells = raw.cells(column, self._kept)
        try:
            typed = decide(raw.cast.names[column], cells, refuse_identifier=may_identify)
        except IdentifierError as found:
            self.left_out[column], self._notes[column] = found.args
            return
        raw.store.set_feature(self._slots[column], typed.cells)
        self._described[column], self._notes[column] = typed.column, typed.note
        if droppable and (reason := _COUNTER if is_counter else _without_variety(typed.column)):
            self.left_out[column] = reason


def _counts_rows(raw: RawTable, column: int) -> bool:
    """Whether a column counts from 0 or 1, through all inputs or afresh in each."""
    cells = raw.columns[column]
    if not isinstance(cells, np.ndarray | StoredNumbers):
        return False
    if np.concatenate(raw.party.gather(cells[:2]))[:2].tolist() not in ([0, 1], [1, 2]):
        return False
    files = pairwise([*raw.starts, raw.rows])
    return all(raw.party.gather(all(_counts(np.asarray(cells[a:b])) for a, b in files)))


def _counts(cells: Floats) -> bool:
    # A note or total below the table has no number.
    cells = cells[: np.count_nonzero(~np.isnan(cells))]
    with np.errstate(over="ignore"):
        return bool((np.diff(cells) == 1).all())


def _without_variety(column: Column) -> str | None:
    if column.missing_share == 1:
        return "empty"
    single = len(column.categories) == 1 if column.kind == "category" else column.low == column.high
    return "the same in every row" if single and column.missing_share == 0 else None
