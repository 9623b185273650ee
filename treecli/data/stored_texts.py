"""A column of text that lies on the shelf, and is worked on a piece at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Self

import numpy as np

from treecli.arrays import Flags, Ints
from treecli.data.limits import MOST_VALUES_TO_BIN
from treecli.data.texts import Texts
from treecli.party import Party

_SAMPLE_ROWS = 100_000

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

    def whole(self) -> Texts | None:
        """The column with the values of the whole party, unless they are too many."""
        codes, values = self._own()
        if any(self.party.gather(len(values) > MOST_VALUES_TO_BIN)):
            return None
        if self.party.size > 1:
            known = _numbering()
            merged = [_numbered(each, known) for each in self.party.gather(values)]
            codes, values = merged[self.party.rank][codes], list(known)
        return Texts(codes, values, self.party) if len(values) <= MOST_VALUES_TO_BIN else None

    def _own(self) -> tuple[Ints, list[str]]:
        known, codes, end = _numbering(), np.empty(self.rows, np.int32), 0
        for piece in self:
            end += len(piece)
            codes[end - len(piece) : end] = _numbered(piece.values, known)[piece.codes]
            if len(known) > MOST_VALUES_TO_BIN:
                break
        return codes, list(known)

    def sample(self, place: Place) -> tuple[Texts, Place]:
        """Rows from all over the column, and a way to name them."""
        first, total = self.party.place(self.rows)
        step = total // _SAMPLE_ROWS | 1
        chosen = np.zeros(self.rows, np.bool_)
        chosen[-first % step :: step] = True
        texts = self[chosen].whole()
        assert texts is not None
        return texts, lambda row: place(-first % step + row * step)

    def cells(self) -> list[str]:
        return list(chain.from_iterable(piece.cells() for piece in self))


def _further(place: Place, first: int, row: int) -> str:
    return place(first + row)


def _numbering() -> defaultdict[str, int]:
    return defaultdict(count().__next__)


def _numbered(values: list[str], known: defaultdict[str, int]) -> Ints:
    return np.fromiter(map(known.__getitem__, values), np.int32, len(values))
