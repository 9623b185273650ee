import sys

import pandas as pd
import pytest

from benchmarks import tables
from benchmarks.harness import Bench, Command
from tests.programs import ROOT, run


def python(name, program, **details):
    return Command(name, [sys.executable, "-c", program], **details)


def test_a_command_is_fed_measured_and_given_a_clean_start_each_run(tmp_path):
    (tmp_path / "in").write_text("12345")
    program = "import sys; held = b'x' * 50_000_000; open('out', 'x').write(sys.stdin.read())"
    commands = [python("big", program, pipe=tmp_path / "in", output="out"), python("small", "")]
    big, small = Bench(tmp_path).time(commands, runs=2, patience=60)
    assert (len(big.seconds), big.output_bytes, big.failure) == (2, 5, "")
    assert small.peak_bytes < 50_000_000 < big.peak_bytes


def test_a_command_that_fails_gets_no_time(tmp_path):
    (timing,) = Bench(tmp_path).time([python("x", "exit('no luck')")], runs=2, patience=60)
    assert (timing.seconds, timing.failure) == ([], "failed with status 1: no luck")


def test_peers_can_be_left_out(tmp_path):
    commands = [python("ours", ""), python("theirs", "", is_peer=True)]
    timings = Bench(tmp_path, peers=()).time(commands, runs=1, patience=60)
    assert [timing.command.name for timing in timings] == ["ours"]


@pytest.mark.parametrize("shape", ["numbers", "regression", "classes", "mixed"])
def test_a_table_is_repeatable_and_shares_no_row_with_its_test_table(shape, tmp_path, monkeypatch):
    def drawn(cache, **which):
        monkeypatch.setattr(tables, "CACHE", tmp_path / cache)
        return pd.read_csv(tables.table(tables.SHAPES[shape], 300, **which))

    rows = drawn("a")
    assert rows.shape == (300, tables.SHAPES[shape].columns + 1)
    assert rows.equals(drawn("b"))
    assert rows.merge(drawn("a", test=True)).empty


def test_a_case_is_picked_by_name_and_printed_as_markdown():
    done = run(sys.executable, "-m", "benchmarks", "start-help", "--runs", 1, folder=ROOT)
    assert done.returncode == 0, done.stderr
    assert [line.split(" | ")[1] for line in done.stdout.splitlines()[2:]] == [
        "treecli",
        "import pandas",
    ]
