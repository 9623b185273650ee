"""One buffer that holds a table's numbers while it is read, and then becomes its features."""

from collections.abc import Sequence

import numpy as np

from treecli.arrays import Floats


class Grid:
    """Columns with room to grow. Room that is never written to costs no memory."""

    def __init__(self, columns: int, capacity: int = 0) -> None:
        self._columns = columns
        self._capacity = capacity
        self._cells = np.empty(columns * capacity)

    def column(self, slot: int) -> Floats:
        return self._cells[slot * self._capacity : (slot + 1) * self._capacity]

    def reserve(self, filled: int, needed: int, expected: int | None) -> None:
        """Make room for `needed` rows, keeping the first `filled`."""
        if needed <= self._capacity:
            return
        growth = 4 if self._cells.nbytes < 1 << 29 else 2
        capacity = max(needed, needed * growth if expected is None else expected, filled * 3 // 2)
        old = self._cells.reshape(self._columns, self._capacity)
        self._capacity, self._cells = capacity, np.empty(self._columns * capacity)
        self._cells.reshape(self._columns, capacity)[:, :filled] = old[:, :filled]

    def pack(self, slots: Sequence[int], rows: int) -> Floats:
        """The first rows of ascending slots, moved together as (slots, rows). Ends the grid."""
        for position, slot in enumerate(slots):
            if position * rows != slot * self._capacity:
                self._cells[position * rows : (position + 1) * rows] = self.column(slot)[:rows]
        return self._cells[: len(slots) * rows].reshape(len(slots), rows)
