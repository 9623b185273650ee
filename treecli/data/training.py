"""From files or a data frame to a table to train on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treecli.arrays import Flags, Floats
from treecli.data.columns import Typist
from treecli.data.features import Features
from treecli.data.options import ReadOptions, Roles
from treecli.data.raw import RawTable, read_raw
from treecli.data.schema import Schema, Task
from treecli.data.strays import header_repeats, repeats_note
from treecli.data.table import Table
from treecli.data.targets import check_weights, left_out_notes, missing_targets, type_target
from treecli.data.totals import check_totals
from treecli.data.wording import quoted
from treecli.errors import TreecliError


def read_training(sources: Sequence[str], reading: ReadOptions, roles: Roles) -> Table:
    """The table in one or more files with the same columns; `-` is standard input."""
    return _table(read_raw(sources, reading, roles), reading, roles.task)


def frame_training(frame: Any, reading: ReadOptions, roles: Roles) -> Table:
    """The table in a pandas DataFrame. Its text cells are read as a file's are."""
    # Imported here because it brings in the scoring side, which training from a file does without.
    from treecli.data.frames import frame_raw

    all_data = replace(reading, skip_footer=0, no_header=False, header_rows=1)
    return _table(frame_raw(frame, reading, roles), all_data, roles.task)


def _table(raw: RawTable, reading: ReadOptions, task: Task | None) -> Table:
    cast, names = raw.cast, raw.cast.names
    kept, weights, notes = _choose_rows(raw, reading)
    typist = Typist(raw.spelling, reading, lambda row: raw.place(int(np.flatnonzero(kept)[row])))
    # Choosing the rows also copies a target of numbers out of the grid, which the features reuse.
    labels = raw.columns[cast.target][kept]
    task = "classification" if cast.target in cast.categorical else task
    target = type_target(typist, names[cast.target], labels, task)
    features = Features(raw, kept, typist)
    cells = features.cells()
    pairs = [*zip(features.columns, cells, strict=True), (target.column, target.cells)]
    check_totals(
        raw, kept, [values for column, values in pairs if column.kind == "number"], reading
    )
    notes += filter(None, [target.note, *features.notes])
    if raw.spelling.decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    ignored = {names[at]: why for at, why in sorted((cast.ignored | features.left_out).items())}
    schema = Schema(features.columns, target.column, ignored, raw.spelling, names)
    return Table(schema, cells, target.cells, weights, (*raw.notes, *notes))


def _choose_rows(raw: RawTable, reading: ReadOptions) -> tuple[Flags, Floats | None, list[str]]:
    """The rows that have a target and a positive weight, their weights, and notes on the rest."""
    cast = raw.cast
    typist = Typist(raw.spelling, reading, raw.place)
    labelled = ~missing_targets(typist, cast.names[cast.target], raw.columns[cast.target])
    notes, unlabelled = [], int((~labelled).sum())
    if len(repeats := header_repeats(raw.columns, cast.names, cast.target, raw.place)):
        labelled[repeats] = False
        notes.append(repeats_note(raw.place(repeats[0])))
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
        target = f"a target, as {quoted(cast.names[cast.target])} is empty; check --target"
        raise TreecliError(
            f"{raw.source} has no row with {'a positive weight' if labelled.any() else target}"
        )
    return kept, weights, notes + left_out_notes(unlabelled, int((labelled & ~kept).sum()))
