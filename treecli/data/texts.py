"""A column of text, in which each distinct cell is worked on once."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, repeat
from typing import Any, Self

import numpy as np
import pandas as pd

from treecli.arrays import Flags, Floats, Ints, Longs
from treecli.data.cells import (
    NUMBER,
    SPACES,
    missing_keys,
    missing_numbers,
    plain_digits,
    unify,
)
from treecli.data.schema import Spelling
from treecli.data.wording import quoted
from treecli.errors import TreecliError
from treecli.party import ALONE, Party, agreed

# No cell holds a NUL, so cells joined by it can be changed in one call and split again.
_JOINT = "\0"
_PROBE_ROWS = 2000
_LONGEST_LABEL = 60
_TO_SHAPE = bytes.maketrans(b"23456789", b"11111111")


def factorize(texts: Any) -> tuple[Longs, list[str]]:
    """A code for each text, and the distinct texts in order of appearance."""
    codes, distinct = pd.factorize(np.asarray(texts, object))
    return codes, distinct.tolist()


@dataclass(frozen=True, eq=False)
class Texts:
    """Row r holds the clean text `values[codes[r]]`. Values may repeat.

    Unless they say otherwise, methods answer for each value, not each row. In a `party`, every
    member has all the values, without repeats, and the codes of its own rows.
    """

    codes: Ints
    values: list[str]
    party: Party = ALONE

    @classmethod
    def cleaned(cls, codes: Any, raw: list[str]) -> Self:
        joined = _JOINT.join(raw)
        if "\r" in joined or not joined.isascii():
            joined = unify(joined)
            raw = joined.split(_JOINT)
        if any(space in joined for space in SPACES):
            raw = list(map(str.strip, raw, repeat(SPACES)))
        return cls(codes.astype(np.int32), raw)

    @classmethod
    def of(cls, cells: Any) -> Self:
        """From a list or an array of strings."""
        if len(cells) > _PROBE_ROWS and len(set(cells[:_PROBE_ROWS])) > 0.9 * _PROBE_ROWS:
            return cls.cleaned(np.arange(len(cells)), list(cells))
        return cls.cleaned(*factorize(cells))

    @classmethod
    def joining(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(len(part.values) for part in parts)], dtype=np.int32)
        codes = [part.codes + first for first, part in zip(firsts, parts, strict=False)]
        whole = cls(np.concatenate(codes), list(chain.from_iterable(p.values for p in parts)))
        repeats_little = len(whole.values) > max(0.9 * len(whole), _PROBE_ROWS)
        return whole if repeats_little else whole.without_repeats()

    def packed(self) -> tuple[Any, str]:
        return self.codes.astype(np.min_scalar_type(len(self.values))), self._joined

    @classmethod
    def unpacked(cls, codes: Any, joined: str) -> Self:
        return cls(codes.astype(np.int32), joined.split(_JOINT) if len(codes) else [])

    def cells(self) -> list[str]:
        """The text of each row."""
        return [self.values[code] for code in self.codes.tolist()]

    def rows_where(self, test: Callable[[Self], Flags]) -> Flags:
        """The rows whose values pass a test."""
        return test(self)[self.codes]

    def without_repeats(self) -> Self:
        merged, values = factorize(self.values)
        if len(values) == len(self.values):
            return self
        return type(self)(merged.astype(np.int32)[self.codes], values)

    def probe(self) -> Self:
        """A fair sample of a column that has many values; otherwise the column itself."""
        if len(self.values) <= 2 * _PROBE_ROWS:
            return self
        ends = np.cumsum(self.counts)
        codes = ends.searchsorted(np.linspace(1, ends[-1], _PROBE_ROWS))
        return self.of([self.values[code] for code in codes.tolist()])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Flags) -> Self:
        """The chosen rows, without the values that only the others had."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        new_codes = np.cumsum(used, dtype=np.int32) - 1
        return type(self)(new_codes[codes], list(compress(self.values, used.tolist())))

    @agreed
    def counts(self) -> Longs:
        return self.party.add(np.bincount(self.codes, minlength=len(self.values)))

    @cached_property
    def _joined(self) -> str:
        return _JOINT.join(self.values)

    @cached_property
    def _lowered(self) -> list[str]:
        lowered = self._joined.lower()
        return self.values if lowered == self._joined else lowered.split(_JOINT)

    def keys(self, keep_case: bool = False) -> list[str]:
        return self.values if keep_case else self._lowered

    def among(self, keys: Collection[str], keep_case: bool = False) -> Flags:
        # Markers are short, so most long values need not be looked at.
        short = np.flatnonzero(self._lengths <= max(map(len, keys))).tolist()
        values = [self.values[at] for at in short]
        found = np.zeros(len(self.values), np.bool_)
        found[short] = list(map(keys.__contains__, values if keep_case else map(str.lower, values)))
        return found

    @cached_property
    def _lengths(self) -> Ints:
        return np.fromiter(map(len, self.values), np.int32, len(self.values))

    @cached_property
    def shapes(self) -> tuple[Longs, list[str]]:
        """The values with the digits 2 to 9 made 1, as codes and distinct shapes.

        A million numbers have a few hundred shapes, so patterns are tried on the shapes.
        """
        shaped = self._joined.encode(errors="replace").translate(_TO_SHAPE).decode()
        return factorize(shaped.split(_JOINT) if self.values else [])

    def shaped_like(self, pattern: Any) -> Flags:
        """Which values match a pattern that treats the digits 1 to 9 alike."""
        codes, shapes = self.shapes
        return np.fromiter(map(bool, map(pattern.fullmatch, shapes)), np.bool_, len(shapes))[codes]

    def holds(self, text: str) -> bool:
        return text in self._joined

    def mentioning(self, words: Sequence[str]) -> Flags:
        """Which values are labels that hold one of some words, which are in small letters."""
        found = np.zeros(len(self.values), np.bool_)
        short = self._lengths <= _LONGEST_LABEL
        labels = self._joined if short.all() else _JOINT.join(compress(self.values, short.tolist()))
        labels = labels.lower()
        if words := [word for word in words if word in labels]:
            found[short] = [any(word in label for word in words) for label in labels.split(_JOINT)]
        return found

    @property
    def may_hold_decimals(self) -> bool:
        is_short = len(self._joined) <= _LONGEST_LABEL * len(self.values)
        return is_short and (self.holds(".") or self.holds(","))

    def numbers(self, spelling: Spelling) -> tuple[Floats, Flags]:
        """Each value as a number or NaN, and which of the NaNs are words, not missing cells."""
        valid = self.shaped_like(NUMBER[spelling.decimal])
        numbers = np.full(len(valid), np.nan)
        if valid.any():
            digits = plain_digits(self._joined, spelling.decimal).split(_JOINT)
            numbers[valid] = np.fromiter(map(float, compress(digits, valid.tolist())), np.float64)
            numbers[np.isinf(numbers)] = np.nan
        words = np.isnan(numbers)
        if words.any():
            words &= ~self.among(missing_keys(spelling, text=False))
        return without_markers(numbers, spelling), words

    def first(self, values: Flags, place: Callable[[int], str] = str) -> tuple[str, str]:
        """Where the first row that holds one of the marked values stands, and its text."""
        marked, own = values[self.codes], None
        if marked.any():
            row = int(marked.argmax())
            own = place(row), self.values[self.codes[row]]
        return next(filter(None, self.party.gather(own)))

    def error(
        self, values: Flags, name: str, place: Callable[[int], str], problem: str
    ) -> TreecliError:
        """An error that points to the first row with one of the marked values."""
        where, text = self.first(values, place)
        return TreecliError(f"{where}, column {quoted(name)}: {quoted(text)} {problem}")


Cells = Floats | Texts
"""A column as read: numbers with NaN for missing cells, or text still to be understood."""


def without_markers(numbers: Floats, spelling: Spelling) -> Floats:
    """Turn the numbers that `--na` names into NaN."""
    markers = missing_numbers(spelling)
    return np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers
