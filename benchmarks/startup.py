"""How soon the commands that read no CSV file are done."""

import sys
from pathlib import Path

from benchmarks.harness import Bench, Command, case

_PENGUINS = Path(__file__).parents[1] / "sample_data" / "penguins.csv"


def _importing_pandas(target: str) -> Command:
    return Command("import pandas", [sys.executable, "-c", "import pandas"], target)


@case("start-help", "`--help`")
def show_help(bench: Bench) -> list[Command]:
    return [bench.treecli("--help"), _importing_pandas("≥ 3")]


def _reading_case(command: str) -> None:
    @case(f"start-{command}", f"`{command}` of a small tree")
    def read(bench: Bench) -> list[Command]:
        bench.prepare(bench.treecli("train", _PENGUINS, "-o", "m.joblib"))
        return [bench.treecli(command, "m.joblib"), _importing_pandas("≥ 1.5")]


_reading_case("show")
_reading_case("rules")
