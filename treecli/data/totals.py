"""Refuse a training row whose numbers sum up other rows: a total, a subtotal or an average."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from treecli.arrays import Flags, Floats, Longs
from treecli.data.options import ReadOptions
from treecli.data.raw import RawTable
from treecli.data.shelf import StoredNumbers
from treecli.data.stored_texts import StoredTexts
from treecli.data.strays import footer_remedy
from treecli.data.texts import Texts
from treecli.errors import TreecliError

_LABELS = (
    *("total", "summe", "ergebnis"),
    *("average", "avg", "mean", "mittelwert", "durchschnitt", "moyenne"),
)
_MOST_COLUMNS = 100
# A total may have this many rows of other figures below it.
_MOST_ROWS_BELOW = 4


def check_totals(
    raw: RawTable, kept: Flags, numbers: Sequence[Floats | StoredNumbers], reading: ReadOptions
) -> None:
    """`numbers` are the number columns, of the `kept` rows."""
    end, labelled = 0, _labelled_rows(raw, kept)
    for start, stop in pairwise([*raw.starts, raw.rows]):
        first, end = end, end + int(np.count_nonzero(kept[start:stop]))
        columns = [cells[first:end] for cells in numbers[:_MOST_COLUMNS]]
        label = labelled[(first <= labelled) & (labelled < end)] - first
        row = _summary_row(columns, end - first, label[:1].tolist())
        if row is not None and reading.skip_footer != 0:
            as_read = start + int(np.flatnonzero(kept[start:stop])[row])
            below = stop - as_read - 1
            remedy = footer_remedy(below + 1 + (reading.skip_footer or 0))
            if end - first - row - 1 > _MOST_ROWS_BELOW:
                remedy = "remove such rows, or give --skip-footer 0 if they are data"
            raise TreecliError(
                f"{raw.place(as_read)}: this looks like a totals row, as it sums up the "
                f"rows above; {remedy}"
            )
        may_lead = kept[start:stop][:1].all() and not (reading.header_rows or reading.no_header)
        if may_lead and _ends_in_sums([cells[::-1] for cells in columns]):
            raise TreecliError(
                f"{raw.place(start)}: this looks like a totals row, as it sums up the rows below; "
                "give --header-rows 2 to leave it out, or --header-rows 1 if it is data"
            )


def _labelled_rows(raw: RawTable, kept: Flags) -> Longs:
    """The positions, among the kept rows, of those whose first text speaks of a total or mean."""
    for _, cells in sorted(raw.columns.items()):
        if isinstance(cells, Texts | StoredTexts):
            return np.flatnonzero(cells.rows_where(lambda x: x.mentioning(_LABELS))[kept])
    return np.zeros(0, np.int64)


def _summary_row(columns: Sequence[Floats], rows: int, labelled: list[int]) -> int | None:
    """The first row that sums up those above it, of the last few and the `labelled` one."""
    for row in sorted({*labelled, *range(max(rows - 1 - _MOST_ROWS_BELOW, 0), rows)}):
        above = [cells[: row + 1] for cells in columns]
        if _ends_in_sums(above) or (row in labelled and _ends_in_summary(above)):
            return row
    return None


def _ends_in_sums(columns: Sequence[Floats]) -> bool:
    filled = [cells for cells in columns if len(cells) >= 5 and abs(cells[-1]) > 0]
    # In 1, 2, 4, 8, ... each number is nearly the sum of those before it, but only twice the last.
    large = (x for x in filled if not (np.abs(x[:-1][-1000:]) > abs(x[-1]) / 2.01).any())
    sums = sum(_is_near(cells[-1], _sum_above(cells), 1e-4) for cells in large)
    return _convinces(sums, filled)


def _ends_in_summary(columns: Sequence[Floats]) -> bool:
    """With a label to vouch for it, a row may also hold rounded means, or sums of a few rows."""
    filled = [cells for cells in columns if len(cells) > 2 and abs(cells[-1]) > 0]
    varied = [x for x in filled if np.fmin.reduce(x[:-1]) < np.fmax.reduce(x[:-1])]
    sums = sum(_is_near(x[-1], _sum_above(x), 1e-4) for x in varied)
    means = sum(
        _is_near(x[-1], _sum_above(x) / np.count_nonzero(~np.isnan(x[:-1])), 5e-3) for x in varied
    )
    return _convinces(max(sums, means), varied)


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
