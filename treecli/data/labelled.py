"""Read labelled rows as a trained model sees them, to judge or prune it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from treecli.arrays import Floats
from treecli.data.encoder import (
    BlockEncoder,
    ColumnEncoder,
    Encoded,
    column_encoders,
    model_layout,
    tallies_of,
)
from treecli.data.feed import Tally, add_tallies
from treecli.data.frames import FRAME, encode_columns, frame_place
from treecli.data.options import ReadOptions
from treecli.data.parsing import in_order
from treecli.data.records import Block, read_blocks
from treecli.data.schema import Column, Schema
from treecli.data.source import Source
from treecli.data.strays import check_bottom
from treecli.data.table import Table
from treecli.data.targets import check_weights, left_out_notes
from treecli.data.wording import counted, listed, quoted
from treecli.errors import TreecliError


@dataclass(frozen=True)
class _Part:
    """The usable ones of some `rows`, as (columns, rows): the features, the target, any weight."""

    rows: int
    cells: Floats
    tallies: list[Tally]
    unlabelled: int


def read_labelled(
    sources: Sequence[str],
    schema: Schema,
    reading: ReadOptions,
    used: Sequence[int],
    weight: str | None = None,
) -> Table:
    """The rows that have a target. Only the `used` features are read; the others are 0.

    A class that training never saw has the code `UNSEEN`, so that no prediction equals it.
    """
    columns = _columns(schema, used, weight)
    encoders = column_encoders(columns, schema, reading)
    target = len(used)
    parts: list[_Part] = []
    for path in sources:
        with Source(path, reading.encoding) as source:
            layout = model_layout(source, schema, reading, columns)
            encoder = BlockEncoder(encoders, layout, schema)
            blocks = read_blocks(source, layout, footer=reading.skip_footer)
            last: list[Block] = []
            for rows, part in in_order(partial(_encode, encoder, target), blocks):
                parts.append(part)
                last = [*last[-1:], rows]
            check_bottom(last, encoder.positions[target], reading)
    return _table(source.name, parts, schema, used, weight)


def frame_labelled(
    frame: Any, schema: Schema, reading: ReadOptions, used: Sequence[int], weight: str | None
) -> Table:
    """`read_labelled` for a pandas DataFrame."""
    encoders = column_encoders(_columns(schema, used, weight), schema, reading)
    part = _usable(list(encode_columns(frame, encoders, schema)), encoders, len(used), frame_place)
    return _table(FRAME, [part], schema, used, weight)


def _columns(schema: Schema, used: Sequence[int], weight: str | None) -> list[Column]:
    columns = [*(schema.features[at] for at in used), schema.target]
    return columns if weight is None else [*columns, Column(weight, "number")]


def _encode(encoder: BlockEncoder, target: int, block: Block) -> tuple[Block, _Part]:
    rows = block.sound_rows()
    return rows, _usable(encoder.encode(rows), encoder.encoders, target, rows.place)


def _usable(
    encoded: Sequence[Encoded],
    encoders: Sequence[ColumnEncoder],
    target: int,
    place: Callable[[int], str],
) -> _Part:
    labelled = ~np.isnan(encoded[target].cells)
    kept = labelled.copy()
    for at, column in reversed(list(enumerate(encoded))):
        # Whatever stands in a row that is left out does not matter.
        wrong = column.unreadable if at == target else column.unreadable[kept[column.unreadable]]
        if len(wrong):
            row = int(wrong[0])
            raise TreecliError(encoders[at].fault(place(row), column.text(row)))
        if at > target:
            check_weights(np.where(labelled, column.cells, 0), encoders[at].column.name, place)
            kept &= column.cells > 0
    encoded = [column.only(kept) for column in encoded]
    cells = np.stack([column.cells for column in encoded])
    return _Part(len(kept), cells, tallies_of(encoders, encoded), int((~labelled).sum()))


def _table(
    source: str, parts: Sequence[_Part], schema: Schema, used: Sequence[int], weight: str | None
) -> Table:
    target = len(used)
    tallies = [Tally(column) for column in _columns(schema, used, weight)]
    for part in parts:
        add_tallies(tallies, part.tallies)
    labels = tallies[target]
    if labels.rows == labels.unseen:
        known = f" that the model knows; it has {listed(labels.examples)}" if labels.rows else ""
        raise TreecliError(f"{source} has no row with a {quoted(schema.target.name)}{known}")

    def joined(column: int) -> Floats:
        return np.concatenate([part.cells[column] for part in parts])

    features = np.zeros((len(schema.features), labels.rows))
    for column, at in enumerate(used):
        features[at] = joined(column)
    rows, unlabelled = sum(part.rows for part in parts), sum(part.unlabelled for part in parts)
    notes = left_out_notes(unlabelled, rows - unlabelled - labels.rows)
    notes += [f"{notice}." for tally in tallies[:target] for notice in tally.notices()]
    if labels.unseen:
        notes.append(
            f"A class that training never saw ({listed(labels.examples)}) is in "
            f"{counted(labels.unseen, 'row')}, which the model cannot get right."
        )
    weights = None if weight is None else joined(target + 1)
    return Table(schema, features, joined(target), weights, tuple(notes))
