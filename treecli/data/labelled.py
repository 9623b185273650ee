"""Read labelled rows as a trained model sees them, to judge or prune it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from treecli.arrays import Floats
from treecli.data.encoder import BlockEncoder, column_encoders, model_layout
from treecli.data.feed import Tally, add_tallies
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
    """The usable rows of a block, as (columns, rows): the features, the target, any weight."""

    rows: Block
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
    columns = [*(schema.features[at] for at in used), schema.target]
    columns += [] if weight is None else [Column(weight, "number")]
    encoders = column_encoders(columns, schema, reading)
    target = len(used)
    tallies = [Tally(column) for column in columns]
    parts: list[Floats] = []
    rows = unlabelled = 0
    for path in sources:
        with Source(path, reading.encoding) as source:
            layout = model_layout(source, schema, reading, columns)
            encoder = BlockEncoder(encoders, layout, schema)
            blocks = read_blocks(source, layout, footer=reading.skip_footer)
            last: list[Block] = []
            for part in in_order(partial(_encode, encoder, target), blocks):
                parts.append(part.cells)
                add_tallies(tallies, part.tallies)
                rows += len(part.rows)
                unlabelled += part.unlabelled
                last = [*last[-1:], part.rows]
            check_bottom(last, encoder.positions[target], reading)
    labels = tallies[target]
    if labels.rows == labels.unseen:
        known = f" that the model knows; it has {listed(labels.examples)}" if labels.rows else ""
        raise TreecliError(f"{source.name} has no row with a {quoted(schema.target.name)}{known}")

    def joined(column: int) -> Floats:
        return np.concatenate([cells[column] for cells in parts])

    features = np.zeros((len(schema.features), labels.rows))
    for column, at in enumerate(used):
        features[at] = joined(column)
    notes = left_out_notes(unlabelled, rows - unlabelled - labels.rows)
    notes += [f"{notice}." for tally in tallies[:target] for notice in tally.notices()]
    if labels.unseen:
        notes.append(
            f"A class that training never saw ({listed(labels.examples)}) is in "
            f"{counted(labels.unseen, 'row')}, which the model cannot get right."
        )
    weights = None if weight is None else joined(target + 1)
    return Table(schema, features, joined(target), weights, tuple(notes))


def _encode(encoder: BlockEncoder, target: int, block: Block) -> _Part:
    rows = block.sound_rows()
    encoded = encoder.encode(rows)
    labelled = ~np.isnan(encoded[target].cells)
    kept = labelled.copy()
    for at, column in reversed(list(enumerate(encoded))):
        # Whatever stands in a row that is left out does not matter.
        wrong = column.unreadable if at == target else column.unreadable[kept[column.unreadable]]
        if len(wrong):
            row = int(wrong[0])
            raise TreecliError(encoder.encoders[at].fault(rows.place(row), column.text(row)))
        if at > target:
            name = encoder.encoders[at].column.name
            check_weights(np.where(labelled, column.cells, 0), name, rows.place)
            kept &= column.cells > 0
    encoded = [column.only(kept) for column in encoded]
    cells = np.stack([column.cells for column in encoded])
    return _Part(rows, cells, encoder.tallies(encoded), int((~labelled).sum()))
