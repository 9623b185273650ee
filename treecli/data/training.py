"""From files or a data frame to a table to train on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treecli.arrays import Flags, Floats
from treecli.data.columns import Dates, IdentifierError, Typed, Typist
from treecli.data.dates import AmbiguousDatesError
from treecli.data.frames import frame_raw
from treecli.data.options import ReadOptions, Roles
from treecli.data.raw import RawTable, read_raw
from treecli.data.schema import Column, Schema, Task
from treecli.data.strays import check_sums
from treecli.data.table import Table
from treecli.data.targets import check_weights, left_out_notes, missing_targets, type_target
from treecli.data.texts import Cells, Texts
from treecli.errors import TreecliError

_LEAST_ROWS_FOR_IDENTIFIERS = 100


def read_training(sources: Sequence[str], reading: ReadOptions, roles: Roles) -> Table:
    """The table in one or more files with the same columns; `-` is standard input."""
    return _table(read_raw(sources, reading, roles), reading, roles.task)


def frame_training(frame: Any, reading: ReadOptions, roles: Roles) -> Table:
    """The table in a pandas DataFrame. Its text cells are read as a file's are."""
    return _table(frame_raw(frame, reading, roles), replace(reading, skip_footer=0), roles.task)


def _table(raw: RawTable, reading: ReadOptions, task: Task | None) -> Table:
    cast, names = raw.cast, raw.cast.names
    kept, weights, notes = _choose_rows(raw, reading)
    all_kept = kept.all()

    def cells_of(column: int) -> Cells | Dates:
        return raw.columns[column] if all_kept else raw.columns[column][kept]

    typist = Typist(raw.spelling, reading, lambda row: raw.place(int(np.flatnonzero(kept)[row])))
    target = type_target(
        typist,
        names[cast.target],
        cells_of(cast.target),
        "classification" if cast.target in cast.categorical else task,
    )
    rows = len(target.cells)
    may_drop = not cast.insisted and len(cast.features) > 1
    counters = {
        column
        for column in cast.features
        if may_drop and rows >= _LEAST_ROWS_FOR_IDENTIFIERS and _counts_rows(raw, column)
    }
    described: dict[int, Column] = {}
    column_notes: dict[int, str | None] = {}
    reasons: dict[int, str] = {}

    def add(slot: int, *, droppable: bool) -> None:
        column = cast.features[slot]
        decide = typist.categories if column in cast.categorical else typist.infer
        refuse_identifier = droppable and rows >= _LEAST_ROWS_FOR_IDENTIFIERS
        try:
            typed = decide(names[column], cells_of(column), refuse_identifier=refuse_identifier)
        except IdentifierError as found:
            column_notes[column] = found.args[0]
            reasons[column] = "text that differs in nearly every row"
            return
        # Typing made a copy wherever it did not leave the cells as they lie in the grid.
        if not np.shares_memory(typed.cells[:1], raw.grid.column(slot)[:1]):
            raw.grid.column(slot)[:rows] = typed.cells
        described[column], column_notes[column] = typed.column, typed.note
        if droppable and (reason := _useless(typed.column, column in counters)):
            reasons[column] = reason

    ambiguous = []
    for slot in range(len(cast.features)):
        try:
            add(slot, droppable=may_drop)
        except AmbiguousDatesError:
            ambiguous.append(slot)
    for slot in ambiguous:
        add(slot, droppable=may_drop)
    if len(reasons) == len(cast.features):
        # A column that varies is the only feature after all; failing that, the tree is one leaf.
        varying = [c for c in cast.features if c in counters or c not in described]
        for column in varying or cast.features:
            del reasons[column]
            if column not in described:
                add(cast.features.index(column), droppable=False)

    slots = [slot for slot, column in enumerate(cast.features) if column not in reasons]
    features = tuple(described[cast.features[slot]] for slot in slots)
    target = replace(target, cells=target.cells.copy())
    cells = raw.grid.pack(slots, rows)
    if reading.skip_footer is None:
        _check_last_rows(raw, kept, features, cells, target)
    notes += filter(
        None,
        [
            target.note,
            *(column_notes[c] for c in cast.features if c not in reasons or c not in described),
        ],
    )
    if raw.spelling.decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    ignored = {names[column]: why for column, why in sorted((cast.ignored | reasons).items())}
    schema = Schema(features, target.column, ignored, raw.spelling, names)
    return Table(schema, cells, target.cells, weights, (*raw.notes, *notes))


def _choose_rows(raw: RawTable, reading: ReadOptions) -> tuple[Flags, Floats | None, list[str]]:
    """The rows that have a target and a positive weight, their weights, and notes on the rest."""
    cast = raw.cast
    typist = Typist(raw.spelling, reading, raw.place)
    labelled = ~missing_targets(typist, cast.names[cast.target], raw.columns[cast.target])
    kept, weights = labelled, None
    if cast.weight is not None and labelled.any():
        name, rows = cast.names[cast.weight], np.flatnonzero(labelled)
        typist = replace(typist, place=lambda row: raw.place(int(rows[row])))
        weights = typist.numbers(name, raw.columns[cast.weight][labelled], "it is a weight").cells
        check_weights(weights, name, typist.place)
        kept = labelled.copy()
        kept[rows] = weights > 0
        weights = weights[weights > 0]
    if not kept.any():
        lack = "a positive weight" if labelled.any() else "a target"
        raise TreecliError(f"{raw.source} has no row with {lack}")
    return kept, weights, left_out_notes(int((~labelled).sum()), int((labelled & ~kept).sum()))


def _counts_rows(raw: RawTable, column: int) -> bool:
    """Whether a column counts from 0 or 1, through all inputs or afresh in each."""
    cells = raw.columns[column]
    if isinstance(cells, Dates | Texts) or cells[0] not in (0, 1) or cells[1] != cells[0] + 1:
        return False
    breaks = np.flatnonzero(np.diff(cells) != 1) + 1
    return bool(np.isin(breaks[~np.isnan(cells[breaks])], raw.starts).all())


def _useless(column: Column, counts_rows: bool) -> str | None:
    if column.missing_share == 1:
        return "empty"
    single = len(column.categories) == 1 if column.kind == "category" else column.low == column.high
    if single and column.missing_share == 0:
        return "the same in every row"
    return "a count of the rows" if counts_rows else None


def _check_last_rows(
    raw: RawTable, kept: Flags, features: Sequence[Column], cells: Floats, target: Typed
) -> None:
    pairs = [*zip(features, cells, strict=True), (target.column, target.cells)]
    numbers = [values for column, values in pairs if column.kind == "number"]
    first = 0
    for start, stop in pairwise([*raw.starts, raw.rows]):
        if count := int(kept[start:stop].sum()):
            below = int(kept[start:stop][::-1].argmax())
            part = [values[first : first + count] for values in numbers]
            check_sums(part, below, raw.place, stop - below - 1)
            first += count
