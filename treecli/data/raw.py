"""Read training files into columns whose types are still open.

Columns are read as numbers for as long as they hold nothing else. When one turns to text late in
the input, the blocks before that are read again, for the spelling of its numbers.
"""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from treecli.arrays import Longs
from treecli.data.cells import missing_keys
from treecli.data.columns import EXACT_WHOLES, PADDED, Dates
from treecli.data.dates import fits
from treecli.data.decimals import DecimalVote
from treecli.data.grid import Grid
from treecli.data.layout import find_layout, is_number
from treecli.data.names import Header
from treecli.data.options import ReadOptions, Roles
from treecli.data.parsing import NO_DECIMAL, Plan, in_order, parse_cells
from treecli.data.records import LINE, Block, Kind, Layout, read_blocks
from treecli.data.roles import Cast, cast_roles
from treecli.data.schema import Spelling
from treecli.data.source import Source
from treecli.data.strays import check_bottom, check_top, repeats_note
from treecli.data.texts import Cells, Texts, without_markers
from treecli.data.wording import listed
from treecli.errors import TreecliError


@dataclass(frozen=True)
class RawTable:
    """Every row of the columns `cast.read`, whose slots in `grid` are in that order.

    `starts` holds the first row of each input, and `place` names where a row stands.
    """

    source: str
    cast: Cast
    columns: dict[int, Cells | Dates]
    grid: Grid
    rows: int
    spelling: Spelling
    place: Callable[[int], str]
    starts: Sequence[int] = (0,)
    notes: Sequence[str] = ()


@dataclass
class _Input:
    """One file: its position for each column of the table, and the line of each of its rows."""

    source: Source
    layout: Layout
    positions: dict[int, int]
    first_row: int
    lines: list[Longs] = field(default_factory=list)


def read_raw(paths: Sequence[str], reading: ReadOptions, roles: Roles) -> RawTable:
    named = (roles.target, roles.weight, *roles.ignore, *roles.feature, *roles.categorical)
    expected = [name for name in named if name is not None]
    collector = None
    with ExitStack() as copies:
        for path in paths:
            source = Source(path, reading.encoding, repeatable=True)
            copies.callback(source.discard_copy)
            with source:
                layout = find_layout(source, reading, expected)
                check_top(layout, reading, expected)
                if collector is None:
                    cast = cast_roles(source.name, layout.names, roles)
                    collector = _Collector(cast, reading, layout, len(paths))
                    collector.notes += _repeated_files(paths)
                collector.add(source, layout)
        if collector is None:
            raise TreecliError("no file to read")
        return collector.finish(expected)


def _repeated_files(paths: Sequence[str]) -> list[str]:
    counts = Counter(map(os.path.realpath, paths))
    repeated = [path for path in dict.fromkeys(paths) if counts[os.path.realpath(path)] > 1]
    return [
        f"{path} is named more than once, so its rows repeat and the score is optimistic."
        for path in repeated[:1]
    ]


class _Collector:
    def __init__(self, cast: Cast, reading: ReadOptions, first: Layout, files: int) -> None:
        self.cast = cast
        self.reading = reading
        self.files = files
        self.inputs: list[_Input] = []
        self.rows = 0
        self.notes: list[str] = []
        self.grid = Grid(len(cast.read))
        self.slots = {column: slot for slot, column in enumerate(cast.read)}
        self.vote = DecimalVote(reading, first.delimiter)
        # The columns that have turned to text: from which row, and their pieces since.
        self.text_from = {column: 0 for column in cast.categorical if column in self.slots}
        self.pieces: dict[int, list[Texts]] = {column: [] for column in self.text_from}
        self._learn_from_sample(first)
        # What the threads are to do with their next block; replaced whole, never changed.
        self.plan = Plan(frozenset(), na=reading.na, keep_zeros=True)
        self._update_plan({})

    def _learn_from_sample(self, layout: Layout) -> None:
        """Save a second parse of the first blocks, and keep the digits of very long numbers."""
        markers = missing_keys(Spelling(na=self.reading.na), text=False)
        date_format = self.reading.date_format
        for column in self.cast.read:
            cells = [row[column] for row in layout.sample]
            filled = [cell for cell in cells[:10] if cell.lower() not in markers]
            if column in self.text_from:
                continue
            if (
                not all(map(is_number, filled))
                or (date_format and (not filled or fits(filled[0], date_format)))
                or any(cell.isdigit() and float(cell) >= EXACT_WHOLES for cell in filled)
            ):
                self._turn_to_text(column)
            elif not self.vote.proven and not "".join(cells).isdigit():
                self.vote.observe(
                    self.cast.names[column],
                    Texts.of(cells),
                    lambda row: layout.place(layout.sample_lines[row]),
                )

    def _turn_to_text(self, column: int) -> None:
        self.text_from[column] = self.rows
        self.pieces[column] = []

    def add(self, source: Source, layout: Layout) -> None:
        current = _Input(source, layout, self._positions(layout), self.rows)
        self.inputs.append(current)
        self.notes += layout.notes
        blocks = read_blocks(source, layout, footer=self.reading.skip_footer)
        last: list[Block] = []
        repeats: list[str] = []
        bytes_seen = 0
        for block, rows, cells in in_order(partial(self._parse, current), blocks):
            repeats += map(block.place, np.flatnonzero(block.kinds == Kind.HEADER)[:1].tolist())
            bytes_seen += rows.size
            if len(rows):
                current.lines.append(rows.records[:, LINE].copy())
                expected = self._expected_rows(current, len(rows), bytes_seen)
                self.grid.reserve(self.rows, self.rows + len(rows), expected)
                self._store(rows, cells)
                last = [*last[-1:], rows]
        if repeats:
            self.notes.append(repeats_note(repeats[0]))
        check_bottom(last, current.positions[self.cast.target], self.reading)

    def _positions(self, layout: Layout) -> dict[int, int]:
        names = self.cast.names
        if layout.names == names:
            return {column: column for column in self.cast.read}
        header = Header(layout.source, layout.names, names)
        purpose = f"as {self.inputs[0].source.name} has"
        positions = {column: header.find(names[column], purpose) for column in self.cast.read}
        known = {name.lower() for name in names}
        if extra := [name for name in layout.names if name.lower() not in known]:
            self.notes.append(f"Left out {listed(extra)}, which only {layout.source} has.")
        return positions

    def _expected_rows(self, current: _Input, new_rows: int, bytes_seen: int) -> int | None:
        """A little more than all the inputs seem to hold, if their size is known."""
        size = current.source.expected_size()
        if size is None:
            return None
        seen = self.rows + new_rows - current.first_row
        so_far = current.first_row + seen * max(size / bytes_seen, 1)
        return int(so_far * self.files / len(self.inputs) * 1.03)

    def _parse(self, current: _Input, block: Block) -> tuple[Block, Block, dict[int, Cells]]:
        rows = block.sound_rows()
        positions, plan = current.positions, self.plan
        plan = replace(plan, as_text=frozenset(positions[column] for column in plan.as_text))
        cells = parse_cells(rows, list(positions.values()), plan)
        return block, rows, {column: cells[position] for column, position in positions.items()}

    def _update_plan(self, slow_numbers: dict[int, Texts]) -> None:
        as_text = self.plan.as_text.union(self.text_from)
        plan = replace(self.plan, as_text=as_text, decimal=self.vote.mark() or NO_DECIMAL)
        self.plan = plan.expecting_thousands(slow_numbers)

    def _store(self, rows: Block, cells: dict[int, Cells]) -> None:
        undecided = {
            column: piece
            for column, piece in cells.items()
            if isinstance(piece, Texts) and column not in self.text_from
        }
        for column, piece in undecided.items():
            self.vote.observe(self.cast.names[column], piece, rows.place)
        spelling = self.vote.spelling()
        slow_numbers = {}
        for column, piece in undecided.items():
            numbers, words = piece.numbers(spelling or Spelling())
            doubtful = spelling is None and (piece.holds(".") or piece.holds(","))
            if doubtful or words.any() or piece.shaped_like(PADDED).any():
                self._turn_to_text(column)
            else:
                cells[column] = numbers[piece.codes]
                slow_numbers[column] = piece
        target = cells[self.cast.target]
        if not isinstance(target, Texts) and (np.abs(target) >= EXACT_WHOLES).any():
            self._turn_to_text(self.cast.target)
        end = self.rows + len(rows)
        for column, any_piece in cells.items():
            if isinstance(any_piece, Texts):
                self.pieces[column].append(any_piece)
            elif column in self.text_from:
                # Its thread began before the column turned to text.
                self.text_from[column], self.pieces[column] = end, []
            else:
                self.grid.column(self.slots[column])[self.rows : end] = any_piece
        self.rows = end
        self._update_plan(slow_numbers)

    def _read_again(self, expected: Sequence[str]) -> None:
        """Fetch as text the rows that each text column had before it turned."""
        late = {column: row for column, row in self.text_from.items() if row}
        earlier: dict[int, list[Texts]] = {column: [] for column in late}
        row = 0

        def parse(current: _Input, block: Block) -> tuple[int, dict[int, Cells]]:
            rows, positions = block.sound_rows(), [current.positions[column] for column in late]
            return len(rows), parse_cells(rows, positions, Plan(frozenset(positions)))

        for current in self.inputs:
            if row >= max(late.values(), default=0):
                break
            with current.source as source:
                layout = find_layout(source, self.reading, expected)
                blocks = read_blocks(source, layout, footer=self.reading.skip_footer)
                with closing(in_order(partial(parse, current), blocks)) as results:
                    for count, cells in results:
                        for column, until in late.items():
                            piece = cells[current.positions[column]]
                            if row < until and isinstance(piece, Texts):
                                earlier[column].append(piece[np.arange(count) < until - row])
                        row += count
                        if row >= max(late.values()):
                            break
        if row < max(late.values(), default=0):
            raise TreecliError(f"{self.inputs[0].source.name} changed while it was read")
        for column, pieces in earlier.items():
            self.pieces[column][:0] = pieces

    def finish(self, expected: Sequence[str]) -> RawTable:
        name = self.inputs[0].source.name
        if not self.rows:
            raise TreecliError(f"{name} has a header but no rows")
        self._read_again(expected)
        place = partial(_place, self.inputs)
        columns: dict[int, Cells | Dates] = {}
        for column in self.text_from:
            texts = columns[column] = Texts.joining(self.pieces.pop(column))
            if column not in self.cast.categorical:
                self.vote.observe(self.cast.names[column], texts, place)
        spelling = self.vote.final_spelling()
        for column, slot in self.slots.items():
            if column not in columns:
                columns[column] = without_markers(self.grid.column(slot)[: self.rows], spelling)
        starts = [each.first_row for each in self.inputs]
        return RawTable(
            name, self.cast, columns, self.grid, self.rows, spelling, place, starts, self.notes
        )


def _place(inputs: Sequence[_Input], row: int) -> str:
    holder = inputs[bisect_right([each.first_row for each in inputs], row) - 1]
    return holder.layout.place(np.concatenate(holder.lines)[row - holder.first_row])
