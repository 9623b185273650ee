"""Decide what one column holds, and turn it into numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from treecli.arrays import Flags, Floats
from treecli.data.cells import ISO_DAY, missing_keys, number_text
from treecli.data.dates import date_step, find_dates, read_dates, unread_dates_note
from treecli.data.limits import MOST_LETTERS_TO_BIN, MOST_VALUES_TO_BIN
from treecli.data.options import ReadOptions
from treecli.data.schema import Column, Spelling
from treecli.data.shelf import StoredNumbers, summary_of
from treecli.data.stored_texts import StoredTexts
from treecli.data.texts import Cells, Texts, factorize
from treecli.data.wording import quoted
from treecli.data.words import judge_words
from treecli.errors import TreecliError
from treecli.party import ALONE, Party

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


Untyped = Cells | Dates | StoredNumbers | StoredTexts
"""A column's cells before they are typed."""


@dataclass(frozen=True)
class Typed:
    """A column's description and its cells, one for each row."""

    column: Column
    cells: Floats | StoredNumbers
    note: str | None = None


IDENTIFIER = "text that differs in nearly every row"
SPRAWLING = "text with too many different values to bin"


class IdentifierError(Exception):
    """A text column has too many values. Carries which of the two reasons, and a note or None."""


@dataclass
class Typist:
    """Types the columns of one table. `place` names where a row stands in the input.

    Text is still `StoredTexts` here only if it has too many values to hold in memory.
    """

    spelling: Spelling
    reading: ReadOptions
    place: Callable[[int], str]
    party: Party = ALONE
    date_formats: set[str] = field(default_factory=set)

    def infer(self, name: str, cells: Untyped, *, refuse_identifier: bool = False) -> Typed:
        if isinstance(cells, Dates):
            return self._dates(name, cells.seconds, ISO_DAY)
        if isinstance(cells, StoredTexts):
            return self._infer_from_sample(name, cells, refuse_identifier)
        if not isinstance(cells, Texts):
            return self._numbers(name, cells)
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
            return self._dates(name, found[1][cells.codes], found[0])
        if words.any():
            note = judge_words(name, cells, words, present, self.place)
            note = note or unread_dates_note(name, cells, present)
        elif _are_codes(cells, present):
            note = f"{quoted(name)} has leading zeros, so its values are codes: categories."
        elif _are_long_codes(cells, numbers):
            note = f"{quoted(name)} has more digits than a number holds, so its values are codes."
        else:
            return self._numbers(name, numbers[cells.codes])
        return self._text_categories(name, cells, note, refuse_identifier)

    def _infer_from_sample(self, name: str, cells: StoredTexts, refuse_identifier: bool) -> Typed:
        """The sample decides between numbers and dates, and then every cell must be one."""
        sample, place = cells.sample(self.place)
        typist = replace(self, place=place)
        column = typist.infer(name, sample, refuse_identifier=refuse_identifier).column
        if column.kind == "category":
            raise _too_many_values(name, refuse_identifier)
        if column.kind == "number":
            return self.numbers(name, cells, "the others are; correct it, or name it with --na")
        seconds, written = np.empty(len(cells)), column.date_format
        for rows, piece, place in cells.placed(self.place):
            values = read_dates(piece, [written])
            missing = piece.among(missing_keys(self.spelling, text=False))
            if (unread := np.isnan(values) & ~missing).any():
                problem = f"is not a date like the others ({written}); correct it, or give --na"
                raise piece.error(unread, name, place, problem)
            seconds[rows] = np.where(missing, np.nan, values)[piece.codes]
        return self._dates(name, seconds, written)

    def numbers(self, name: str, cells: Untyped, purpose: str) -> Typed:
        """A column that must hold numbers."""
        if isinstance(cells, Dates):
            raise TreecliError(f"column {quoted(name)} holds dates, but {purpose}")
        if not isinstance(cells, Texts | StoredTexts):
            return self._numbers(name, cells)
        result, whole = np.empty(len(cells)), slice(None)
        pieces = (
            [(whole, cells, self.place)] if isinstance(cells, Texts) else cells.placed(self.place)
        )
        for rows, piece, place in pieces:
            numbers, words = piece.numbers(self.spelling)
            if words.any():
                raise piece.error(words, name, place, f"is not a number, but {purpose}")
            result[rows] = numbers[piece.codes]
        return self._numbers(name, result)

    def categories(self, name: str, cells: Untyped, *, refuse_identifier: bool = False) -> Typed:
        """A column that must hold categories."""
        if isinstance(cells, Dates):
            raise TreecliError(f"column {quoted(name)} holds dates; make them text for categories")
        if isinstance(cells, StoredTexts):
            raise _too_many_values(name, refuse_identifier)
        if not isinstance(cells, Texts):
            return self._number_categories(name, np.asarray(cells))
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
        return self._number_categories(name, numbers[cells.codes])

    def _is_plainly_text(self, name: str, probe: Texts) -> bool:
        """Whether some rows of a column with many values leave no doubt that it is text."""
        numbers, words = probe.numbers(self.spelling)
        if not (words.any() and np.isnan(numbers).all()):
            return False
        try:
            return (
                replace(self, place=str, party=ALONE).infer(name, probe).column.kind == "category"
            )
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
        cells, rows = texts.counts[present].sum(), texts.counts.sum()
        if refuse_identifier and cells >= 50 and present.sum() > 0.9 * cells:
            distinct = set(compress(texts.keys(keep_case), present.tolist()))
            if len(distinct) > 0.9 * cells:
                raise IdentifierError(IDENTIFIER, note)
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
            missing_share=float((rows - cells) / rows),
            keep_case=keep_case,
            rare_share=float((np.bincount(groups, counts) == 1).sum() / rows),
        )
        return Typed(column, codes[texts.codes], note)

    def _numbers(self, name: str, cells: Floats | StoredNumbers) -> Typed:
        own = cells.summary if isinstance(cells, StoredNumbers) else None
        own = summary_of(np.asarray(cells)) if own is None else own
        lows, highs, gaps, rows = np.array(self.party.gather([*own, len(cells)])).T
        share = float(gaps.sum() / rows.sum())
        low, high = (0.0, 0.0) if share == 1 else (float(lows.min()), -float(highs.min()))
        column = Column(name, "number", missing_share=share, low=low + 0.0, high=high + 0.0)
        return Typed(column, cells)

    def _dates(self, name: str, seconds: Floats, date_format: str) -> Typed:
        step, column = (
            min(self.party.gather(date_step(seconds))),
            self._numbers(name, seconds).column,
        )
        column = replace(column, kind="date", step=step, date_format=date_format)
        return Typed(column, seconds, f"{quoted(name)} holds dates, written as {date_format}.")

    def _number_categories(self, name: str, numbers: Floats) -> Typed:
        codes, own = pd.factorize(numbers + 0.0)
        values = np.unique(np.concatenate(self.party.gather(own)))
        places = np.append(values.searchsorted(own), len(values))
        counts = np.zeros(len(values) + 1, np.int64)
        counts[places] = np.roll(np.bincount(codes + 1, minlength=len(places)), -1)
        counts = self.party.add(counts)
        column = Column(
            name,
            "category",
            tuple(map(number_text, values.tolist())),
            missing_share=float(counts[-1] / counts.sum()),
            numeric=True,
            rare_share=float((counts[:-1] == 1).sum() / counts.sum()),
        )
        return Typed(column, np.append(places[:-1], np.nan)[codes])


def _too_many_values(name: str, may_leave_out: bool) -> Exception:
    if may_leave_out:
        return IdentifierError(SPRAWLING, None)
    return TreecliError(
        f"column {quoted(name)} has over {MOST_VALUES_TO_BIN:,} different texts, or over "
        f"{MOST_LETTERS_TO_BIN:,} letters in them, the limit under --bins; leave it out, or give "
        "--bins 0"
    )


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
