"""Files joined with `cat`, in the commands that apply a model."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.csv_files import lines
from treecli.cli.main import treecli

NUMBERS = " / ".join(f"{n},{40 - n},{'lo' if n < 20 else 'hi'}" for n in range(40))
WORDS = " / ".join(["red,big,lo / blue,small,hi"] * 20)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def apply(command, trained_on, text):
    Path("t.csv").write_bytes(lines(trained_on))
    assert CliRunner().invoke(treecli, ["train", "t.csv", "--header-rows", "1"]).exit_code == 0
    name, *options = command.split()
    return CliRunner().invoke(treecli, [name, "t.joblib", "-", *options], input=lines(text))


@pytest.mark.parametrize("rows", [NUMBERS, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize("command", ["predict -o s.csv --rejects r.csv", "predict", "evaluate"])
def test_rows_below_a_reordered_header_are_never_scored(command, rows):
    done = apply(command, f"a,b,y / {rows}", f"a,b,y / {rows} / b,a,y / {rows}")
    assert done.exit_code == 1
    assert "line 42: the header is repeated with its columns in another order" in done.stderr
    assert not Path("s.csv").exists()


@pytest.mark.parametrize("repeat", ['"a","b","y"', "A,B,Y"])
def test_a_header_repeated_in_another_spelling_is_a_header(repeat):
    table, joined = f"a,b,y / {NUMBERS}", f"a,b,y / {NUMBERS} / {repeat} / {NUMBERS}"
    assert apply("predict", table, joined).stdout.splitlines()[41] == f"{repeat},prediction"
    assert "on 80 rows" in apply("evaluate", table, joined).stdout


def test_a_row_of_names_is_scored_where_they_are_the_models_categories():
    table = "a,b / " + " / ".join(["a,a / b,b / c,b"] * 10)
    assert apply("predict", table, "a,b / c,c / b,a").stdout.splitlines()[2] == "b,a,b"
