"""Decide what one column holds, and turn it into numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from treecli.arrays import Flags, Floats
from treecli.data.cells import ISO_DAY, missing_keys, number_text
from treecli.data.dates import date_step, find_dates, unread_dates_note
from treecli.data.options import ReadOptions
from treecli.data.schema import Column, Spelling
from treecli.data.texts import Cells, Texts, factorize
from treecli.data.wording import quoted
from treecli.data.words import judge_words
from treecli.errors import TreecliError

EXACT_WHOLES = 2.0**53
"""From here on, two different whole numbers can be the same float."""

PADDED = re.compile(r"0[0-9]+")
_DIGITS = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Dates:
    """A data frame's column of dates, as seconds."""

    seconds: Floats

    def __getitem__(self, rows: Flags) -> "Dates":
        return Dates(self.seconds[rows])


@dataclass(frozen=True)
class Typed:
    """A column's description and its cells, one for each row."""

    column: Column
    cells: Floats
    note: str | None = None


class IdentifierError(Exception):
    """Nearly every cell of a text column is different. Carries the column's note, if any."""


@dataclass
class Typist:
    """Types the columns of one table. `place` names where a row stands in the input."""

    spelling: Spelling
    reading: ReadOptions
    place: Callable[[int], str]
    date_formats: set[str] = field(default_factory=set)

    def infer(self, name: str, cells: Cells | Dates, *, refuse_identifier: bool = False) -> Typed:
        if isinstance(cells, Dates):
            return _dates(name, cells.seconds, ISO_DAY)
        if not isinstance(cells, Texts):
            return _numbers(name, cells)
        if (probe := cells.probe()) is not cells and self._is_plainly_text(name, probe):
            note = unread_dates_note(name, probe, ~self.missing_text(probe, keep_case=False))
            return self._text_categories(name, cells, note, refuse_identifier)
        numbers, words = cells.numbers(self.spelling)
        present = words | ~np.isnan(numbers)
        given = self.reading.date_format
        if (words.any() or (given and present.any())) and (
            found := find_dates(name, cells, present, given, self.date_formats, self.place)
        ):
            self.date_formats.add(found[0])
            return _dates(name, found[1][cells.codes], found[0])
        if words.any():
            note = judge_words(name, cells, words, present, self.place)
            note = note or unread_dates_note(name, cells, present)
        elif _are_codes(cells, present):
            note = f"{quoted(name)} has leading zeros, so its values are codes: categories."
        elif _are_long_codes(cells, numbers):
            note = f"{quoted(name)} has more digits than a number holds, so its values are codes."
        else:
            return _numbers(name, numbers[cells.codes])
        return self._text_categories(name, cells, note, refuse_identifier)

    def numbers(self, name: str, cells: Cells | Dates, purpose: str) -> Typed:
        """A column that must hold numbers."""
        if isinstance(cells, Dates):
            raise TreecliError(f"column {quoted(name)} holds dates, but {purpose}")
        if not isinstance(cells, Texts):
            return _numbers(name, cells)
        numbers, words = cells.numbers(self.spelling)
        if words.any():
            raise cells.error(words, name, self.place, f"is not a number, but {purpose}")
        return _numbers(name, numbers[cells.codes])

    def categories(
        self, name: str, cells: Cells | Dates, *, refuse_identifier: bool = False
    ) -> Typed:
        """A column that must hold categories."""
        if isinstance(cells, Dates):
            raise TreecliError(f"column {quoted(name)} holds dates; make them text for categories")
        if not isinstance(cells, Texts):
            return _number_categories(name, cells)
        numbers, words = cells.numbers(self.spelling)
        present = ~np.isnan(numbers)
        # 1 and 1.0 are one category, but 3.1 and 3.10 are two.
        fractions = present & (numbers != np.floor(numbers))
        spellings = set(compress(cells.values, fractions.tolist()))
        if (
            words.any()
            or _are_codes(cells, present)
            or (np.abs(numbers) >= EXACT_WHOLES).any()
            or len(spellings) > len(np.unique(numbers[fractions]))
        ):
            return self._text_categories(name, cells, None, refuse_identifier)
        return _number_categories(name, numbers[cells.codes])

    def _is_plainly_text(self, name: str, probe: Texts) -> bool:
        """Whether some rows of a column with many values leave no doubt that it is text."""
        numbers, words = probe.numbers(self.spelling)
        if not (words.any() and np.isnan(numbers).all()):
            return False
        try:
            return self.infer(name, probe).column.kind == "category"
        except TreecliError:
            return False

    def keeps_case(self, texts: Texts) -> bool:
        """Whether letter case tells categories apart, as it does the genotypes Aa and AA."""
        markers = missing_keys(self.spelling, text=True)
        return self.reading.keep_case or all(
            len(value) <= 2 or value.lower() in markers for value in texts.values
        )

    def missing_text(self, texts: Texts, keep_case: bool) -> Flags:
        markers = missing_keys(self.spelling, text=True, keep_case=keep_case)
        return texts.among(markers, keep_case)

    def _text_categories(
        self, name: str, texts: Texts, note: str | None, refuse_identifier: bool
    ) -> Typed:
        keep_case = self.keeps_case(texts)
        present = ~self.missing_text(texts, keep_case)
        cells = texts.counts[present].sum()
        if refuse_identifier and cells >= 50 and present.sum() > 0.9 * cells:
            distinct = set(compress(texts.keys(keep_case), present.tolist()))
            if len(distinct) > 0.9 * cells:
                raise IdentifierError(note)
        texts = texts.without_repeats()
        present = ~self.missing_text(texts, keep_case)
        groups, keys = factorize(list(compress(texts.keys(keep_case), present.tolist())))
        counts = texts.counts[present]
        # Sorted without regard to case first, so that the order does not depend on the spelling.
        order = sorted(range(len(keys)), key=lambda group: (keys[group].lower(), keys[group]))
        codes = np.full(len(present), np.nan)
        codes[present] = np.argsort(order)[groups]

        # Each category is shown in its commonest spelling, which comes last here.
        spellings = list(compress(texts.values, present.tolist()))
        ranked = sorted(zip(counts.tolist(), spellings, groups.tolist(), strict=True))
        shown = {group: spelling for _, spelling, group in ranked}
        if len(spellings) > len(keys) and not note:
            _, other, group = next(each for each in ranked if shown[each[2]] != each[1])
            note = (
                f"In {quoted(name)}, {quoted(other)} is read as {quoted(shown[group])}; "
                "--keep-case tells them apart."
            )
        elif keep_case and not (note or self.reading.keep_case):
            note = _case_note(name, [keys[group] for group in order])
        column = Column(
            name,
            "category",
            tuple(shown[group] for group in order),
            missing_share=float((len(texts) - cells) / len(texts)),
            keep_case=keep_case,
            rare_share=float((np.bincount(groups, counts) == 1).sum() / len(texts)),
        )
        return Typed(column, codes[texts.codes], note)


def _are_codes(texts: Texts, present: Flags) -> bool:
    return bool(texts.shaped_like(PADDED).any() and texts.shaped_like(_DIGITS)[present].all())


def _are_long_codes(texts: Texts, numbers: Floats) -> bool:
    """Whether many different whole numbers, such as account numbers, would become one float."""
    long = np.abs(numbers) >= EXACT_WHOLES
    if not (long.any() and texts.shaped_like(_DIGITS)[long].all()):
        return False
    return len(np.unique(numbers[long])) < 0.9 * len(set(compress(texts.values, long.tolist())))


def _case_note(name: str, categories: list[str]) -> str | None:
    """`categories` are sorted without regard to case."""
    for one, other in pairwise(categories):
        if one.lower() == other.lower():
            return (
                f"In {quoted(name)}, {quoted(one)} and {quoted(other)} are different categories: "
                "letter case counts where no value has over two letters."
            )
    return None


def _range_and_gaps(cells: Floats) -> tuple[float, float, float]:
    low, high = float(cells.min()), float(cells.max())
    if not np.isnan(low):
        return low, high, 0.0
    share = np.count_nonzero(np.isnan(cells)) / len(cells)
    if share == 1:
        return 0.0, 0.0, 1.0
    return float(np.fmin.reduce(cells)), float(np.fmax.reduce(cells)), float(share)


def _numbers(name: str, cells: Floats) -> Typed:
    low, high, gaps = _range_and_gaps(cells)
    return Typed(Column(name, "number", missing_share=gaps, low=low + 0.0, high=high + 0.0), cells)


def _dates(name: str, seconds: Floats, date_format: str) -> Typed:
    low, high, gaps = _range_and_gaps(seconds)
    step = date_step(seconds)
    column = Column(name, "date", (), step, gaps, date_format=date_format, low=low, high=high)
    return Typed(column, seconds, f"{quoted(name)} holds dates, written as {date_format}.")


def _number_categories(name: str, numbers: Floats) -> Typed:
    codes, values = pd.factorize(numbers + 0.0, sort=True)
    counts = np.bincount(codes + 1, minlength=1)
    column = Column(
        name,
        "category",
        tuple(map(number_text, values.tolist())),
        missing_share=float(counts[0] / len(codes)),
        numeric=True,
        rare_share=float((counts[1:] == 1).sum() / len(codes)),
    )
    return Typed(column, np.where(codes < 0, np.nan, codes))
