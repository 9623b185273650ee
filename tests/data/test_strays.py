"""Rows that are not data."""

import pytest

from tests.csv_files import read, refusal

ROWS = " / ".join(f"item {n % 3},{n * 7 % 11},{n + 0.5}" for n in range(12))
SUMS = f"{sum(n * 7 % 11 for n in range(12))},{sum(n + 0.5 for n in range(12))}"


@pytest.mark.parametrize(
    ("below", "count"),
    [("Total,1,2", 1), (f",{SUMS}", 1), (f"All items,{SUMS}", 1), ("Summe:,1,2 / ,, / By us,,", 2)],
)
def test_a_totals_row_is_refused_with_the_option_that_skips_it(below, count):
    text = f"item,a,y / {ROWS} / {below}"
    assert "line 14" in refusal(text)
    assert f"--skip-footer {count} " in refusal(text)
    assert read(text, skip_footer=count).rows == 12
    assert read(text, skip_footer=0).rows == 13


def test_a_note_below_the_table_never_becomes_a_class():
    text = f"item,a,y / {ROWS} / Source: us,,"
    assert "looks like a note" in refusal(text, target="item")
    assert read(text).rows == 12


def test_rows_that_only_resemble_totals_are_data():
    assert read("loss,y / total,1 / partial,2 / partial,3 / total,4").rows == 4
    assert read("a,y / " + " / ".join(f"{2**n},{2**n}" for n in range(40))).rows == 40


def test_a_row_of_units_is_refused_with_the_option_that_skips_it():
    text = f"item,a,y / name,kg,EUR / {ROWS}"
    assert "line 2: this looks like units" in refusal(text)
    assert read(text, header_rows=2).rows == 12
    assert read(text, skip_rows=1).schema.header == ("name", "kg", "EUR")


@pytest.mark.parametrize("text", [ROWS, "red,big,p / " + "red,small,q / blue,big,p / " * 3])
def test_a_missing_header_is_refused_with_the_option_that_says_so(text):
    assert "look like data, not names; give --no-header" in refusal(text)
    assert read(text, no_header=True).rows == read(text, header_rows=1).rows + 1
