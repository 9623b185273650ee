"""A column of text that lies on the shelf, and is worked on a piece at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice
from typing import Self

import numpy as np

from treecli.arrays import Flags, Ints
from treecli.data.limits import MOST_LETTERS_TO_BIN, MOST_VALUES_TO_BIN
from treecli.data.texts import Texts
from treecli.party import Party

_SAMPLE_ROWS = 20_000

Place = Callable[[int], str]


@dataclass(frozen=True, eq=False)
class StoredTexts:
    """One member's `rows`: those of its `pieces` that are `kept`."""

    pieces: Sequence[Callable[[], Texts]]
    rows: int
    party: Party
    kept: Flags | None = None

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, chosen: Flags) -> Self:
        kept = chosen
        if self.kept is not None:
            kept = self.kept.copy()
            kept[self.kept] = chosen
        return replace(self, rows=int(np.count_nonzero(chosen)), kept=kept)

    def __iter__(self) -> Iterator[Texts]:
        end = 0
        for load in self.pieces:
            piece = load()
            end += len(piece)
            yield piece if self.kept is None else piece[self.kept[end - len(piece) : end]]

    def placed(self, place: Place) -> Iterator[tuple[slice, Texts, Place]]:
        """Each piece, with its rows and a way to name them."""
        first = 0
        for piece in self:
            yield slice(first, first + len(piece)), piece, partial(_further, place, first)
            first += len(piece)

    def rows_where(self, test: Callable[[Texts], Flags]) -> Flags:
        return np.concatenate([np.zeros(0, np.bool_), *(x.rows_where(test) for x in self)])

    def whole(self, *, limited: bool = True) -> Texts | None:
        """The column with the values of the whole party, unless they pass the limits."""
        known, codes, end = _Numbering(), np.empty(self.rows, np.int32), 0
        for piece in self:
            end += len(piece)
            codes[end - len(piece) : end] = known.codes_of(piece.values)[piece.codes]
            if limited and known.is_full:
                break
        if limited and any(self.party.gather(known.is_full)):
            return None
        if self.party.size > 1:
            members, known = self.party.gather(known.values), _Numbering()
            codes = [known.codes_of(values) for values in members][self.party.rank][codes]
        return None if limited and known.is_full else Texts(codes, known.values, self.party)

    def sample(self, place: Place) -> tuple[Texts, Place]:
        """Rows from all over the column, and a way to name them."""
        first, total = self.party.place(self.rows)
        step = total // _SAMPLE_ROWS | 1
        chosen = np.zeros(self.rows, np.bool_)
        chosen[-first % step :: step] = True
        texts = self[chosen].whole(limited=False)
        assert texts is not None
        return texts, lambda row: place(-first % step + row * step)

    def cells(self) -> list[str]:
        return list(chain.from_iterable(piece.cells() for piece in self))


def _further(place: Place, first: int, row: int) -> str:
    return place(first + row)


class _Numbering:
    """Numbers texts in order of appearance."""

    def __init__(self) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)
        self._letters = 0

    def codes_of(self, values: list[str]) -> Ints:
        before = len(self._codes)
        codes = np.fromiter(map(self._codes.__getitem__, values), np.int32, len(values))
        self._letters += sum(map(len, islice(reversed(self._codes), len(self._codes) - before)))
        return codes

    @property
    def values(self) -> list[str]:
        return list(self._codes)

    @property
    def is_full(self) -> bool:
        return len(self._codes) > MOST_VALUES_TO_BIN or self._letters > MOST_LETTERS_TO_BIN
