"""Refuse a row whose numbers sum up other rows: a total, a subtotal or an average."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from treecli.arrays import Flags, Floats, Longs
from treecli.data.options import ReadOptions
from treecli.data.raw import RawTable
from treecli.data.schema import Column
from treecli.data.shelf import StoredNumbers
from treecli.data.stored_texts import Place, StoredTexts, further
from treecli.data.strays import footer_remedy
from treecli.data.texts import Texts
from treecli.data.total_words import MENTION, STEMS
from treecli.errors import TreecliError

MOST_COLUMNS_CHECKED = 100
# A total may have this many rows of other figures below it.
_MOST_ROWS_BELOW = 4
_MOST_GROUPS = 4
_FEW_ROWS = 100_000

_mentions = partial(Texts.mentioning, pattern=MENTION, stems=STEMS)


def check_totals(
    raw: RawTable,
    kept: Flags,
    numbers: Sequence[Floats | StoredNumbers],
    typed: Mapping[int, Column],
    reading: ReadOptions,
) -> None:
    """`numbers` are the number columns, of the `kept` rows. `typed` lacks the identifiers."""
    is_small = raw.party.count(raw.rows) <= _FEW_ROWS
    texts = [(at, x) for at, x in sorted(raw.columns.items()) if isinstance(x, Texts | StoredTexts)]
    # Categories show at no cost whether the rows are worth searching. Identifiers do not.
    labelled = [
        labelled_rows(cells, kept)
        for at, cells in (texts if reading.skip_footer != 0 else ())
        if (_may_label(typed[at]) if at in typed else is_small or at == texts[0][0])
    ]
    for as_read, own in raw.inputs(kept):
        check_input(
            [cells[own] for cells in numbers[:MOST_COLUMNS_CHECKED]],
            [rows[(own.start <= rows) & (rows < own.stop)] - own.start for rows in labelled],
            kept[as_read],
            partial(further, raw.place, as_read.start),
            reading,
        )


def _may_label(column: Column) -> bool:
    values = list(column.categories)
    return bool(values and _mentions(Texts(np.zeros(0, np.int32), values)).any())


def labelled_rows(cells: Texts | StoredTexts, kept: Flags) -> Longs:
    """The positions, among the kept rows, of those that speak of a total or mean."""
    return np.flatnonzero(cells.rows_where(_mentions)[kept])


def check_input(
    columns: Sequence[Floats],
    labelled: Sequence[Longs],
    kept: Flags,
    place: Place,
    reading: ReadOptions,
) -> None:
    """Check one file, given its `kept` rows' numbers and some columns' `labelled_rows`."""
    rows = int(np.count_nonzero(kept))
    if reading.skip_footer != 0 and (row := _summary_row(columns, rows, labelled)) is not None:
        as_read = int(np.flatnonzero(kept)[row])
        remedy = footer_remedy(len(kept) - as_read + (reading.skip_footer or 0))
        if rows - row - 1 > _MOST_ROWS_BELOW:
            remedy = "remove such rows, or give --skip-footer 0 if they are data"
        raise TreecliError(
            f"{place(as_read)}: this looks like a totals row, as it sums up the rows above; "
            + remedy
        )
    may_lead = kept[:1].all() and not (reading.header_rows or reading.no_header)
    if may_lead and _ends_in_sums([cells[::-1] for cells in columns]):
        raise TreecliError(
            f"{place(0)}: this looks like a totals row, as it sums up the rows below; "
            "give --header-rows 2 to leave it out, or --header-rows 1 if it is data"
        )


def _summary_row(columns: Sequence[Floats], rows: int, labelled: Sequence[Longs]) -> int | None:
    """The first row that sums up those above it, of the last few and the `labelled` ones."""
    last = range(max(rows - 1 - _MOST_ROWS_BELOW, 0), rows)
    found = [row for row in last if _ends_in_sums([cells[: row + 1] for cells in columns])]
    found += [row for own in labelled for row in _subtotals(columns, own)]
    return min(found, default=None)


def _subtotals(columns: Sequence[Floats], labelled: Longs) -> list[int]:
    """The first few labelled rows that sum up the rows since the label before."""
    starts = np.append(0, labelled + 1)[:-1]
    spans = np.column_stack([starts, labelled])[labelled - starts >= 2][:_MOST_GROUPS].tolist()
    groups = {row: [cells[start : row + 1] for cells in columns] for start, row in spans}
    found = [row for row, group in groups.items() if _ends_in_summary(group, means=True)]
    # A rating such as 'average' is near the mean of a few rows by chance, but not time after time.
    if 2 * len(found) > len(groups):
        return found
    return [row for row in list(groups)[:1] if _ends_in_summary(groups[row], means=False)]


def _ends_in_sums(columns: Sequence[Floats]) -> bool:
    filled = [cells for cells in columns if len(cells) >= 5 and abs(cells[-1]) > 0]
    # In 1, 2, 4, 8, ... each number is nearly the sum of those before it, but only twice the last.
    large = (x for x in filled if not (np.abs(x[:-1][-1000:]) > abs(x[-1]) / 2.01).any())
    sums = sum(_is_near(cells[-1], _sum_above(cells), 1e-4) for cells in large)
    return _convinces(sums, filled)


def _ends_in_summary(columns: Sequence[Floats], *, means: bool) -> bool:
    """With a label to vouch for it, a row may also hold rounded means, or sums of a few rows."""
    filled = [cells for cells in columns if len(cells) > 2 and abs(cells[-1]) > 0]
    varied = [x for x in filled if np.fmin.reduce(x[:-1]) < np.fmax.reduce(x[:-1])]
    sums = sum(_is_near(x[-1], _sum_above(x), 1e-4) for x in varied)
    averages = means and sum(
        _is_near(x[-1], _sum_above(x) / np.count_nonzero(~np.isnan(x[:-1])), 5e-3) for x in varied
    )
    return _convinces(max(sums, averages), varied)


def _convinces(matches: int, columns: Sequence[Floats]) -> bool:
    """Whether so many of the columns can hardly match by chance."""
    if len(columns) == 1:
        return matches == 1 and len(columns[0]) >= 10
    return matches >= max(2, len(columns) / 2)


def _sum_above(cells: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.nansum(cells[:-1]))


def _is_near(cell: float, figure: float, share: float) -> bool:
    return abs(figure - float(cell)) <= share * abs(float(cell))
