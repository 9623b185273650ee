"""A column of text, in which each distinct cell is worked on once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from treecli.arrays import Flags, Floats, Ints, Longs
from treecli.data.cells import (
    NUMBER,
    SPACES,
    THOUSANDS,
    missing_keys,
    missing_numbers,
    plain_digits,
    unify,
)
from treecli.data.schema import Spelling

# No cell holds a NUL, so cells joined by it can be changed in one call and split again.
_JOINT = "\0"
_TO_SHAPE = bytes.maketrans(b"23456789", b"11111111")


def factorize(texts: Sequence[str]) -> tuple[Longs, list[str]]:
    """A code for each text, and the distinct texts in order of appearance."""
    codes, distinct = pd.factorize(np.asarray(texts, object))
    return codes, distinct.tolist()


@dataclass(frozen=True, eq=False)
class Texts:
    """Row r holds the clean text `values[codes[r]]`. Values may repeat.

    Unless they say otherwise, methods answer for each value, not each row.
    """

    codes: Ints
    values: list[str]

    @classmethod
    def cleaned(cls, codes: Any, raw: Sequence[str]) -> Self:
        joined = _JOINT.join(raw)
        if "\r" in joined or not joined.isascii():
            raw = unify(joined).split(_JOINT)
        return cls(codes.astype(np.int32), [value.strip(SPACES) for value in raw])

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        return cls.cleaned(*factorize(cells))

    @classmethod
    def joining(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        merged, values = factorize([value for part in parts for value in part.values])
        firsts = np.cumsum([0, *(len(part.values) for part in parts)])
        merged = merged.astype(np.int32)
        codes = [merged[first:][part.codes] for first, part in zip(firsts, parts, strict=False)]
        return cls(np.concatenate(codes), values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Flags) -> Self:
        """The chosen rows, without the values that only the others had."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        new_codes = np.cumsum(used, dtype=np.int32) - 1
        return type(self)(new_codes[codes], list(compress(self.values, used.tolist())))

    @cached_property
    def counts(self) -> Longs:
        return np.bincount(self.codes, minlength=len(self.values))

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
        found = map(keys.__contains__, self.keys(keep_case))
        return np.fromiter(found, np.bool_, len(self.values))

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

    def has_thousands(self, decimal: str) -> bool:
        """Whether some of these numbers are grouped, so that pandas cannot read their like."""
        return any(map(self.holds, THOUSANDS[decimal]))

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

    def first_row(self, values: Flags) -> tuple[int, str]:
        """The first row that holds one of the marked values, and its text."""
        row = int(values[self.codes].argmax())
        return row, self.values[self.codes[row]]


Cells = Floats | Texts
"""A column as read: numbers with NaN for missing cells, or text still to be understood."""


def without_markers(numbers: Floats, spelling: Spelling) -> Floats:
    """Turn the numbers that `--na` names into NaN."""
    markers = missing_numbers(spelling)
    return np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers
