"""Run the sweep, and print its table."""

import compileall
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import click

from benchmarks.environment import CACHE
from benchmarks.harness import Bench, Skip
from benchmarks.sweep.report import cell, print_report
from benchmarks.sweep.results import Line, Result, Results, measure
from benchmarks.sweep.shapes import SHAPES
from benchmarks.sweep.works import INTERFACES, WORKS, Setting

_SIZES = ("small", "medium", "large")


def _choice(name: str, among: Collection[str], about: str) -> Callable[[Any], Any]:
    return click.option(
        f"--{name}",
        f"{name}s",
        type=click.Choice(list(among)),
        multiple=True,
        default=list(among),
        help=f"{about} Repeatable.",
    )


@click.command()
@_choice("work", WORKS, "Only this learner or command.")
@_choice("shape", SHAPES, "Only this table.")
@_choice("interface", INTERFACES, "Only this way in.")
@_choice("size", _SIZES, "Only 1,000, 100,000 or 1,000,000 rows.")
@click.option("--every-pairing", is_flag=True, help="Give every work every shape and interface.")
@click.option("--again", is_flag=True, help="Time anew what already has a result.")
@click.option("--alone", is_flag=True, help="Time treecli only.")
@click.option("--prepare", is_flag=True, help="Only write the tables and the peers' models.")
@click.option("--report", is_flag=True, help="Only print the results that there are.")
@click.option("--limit", default=60.0, show_default=True, help="Stop treecli after these seconds.")
@click.option(
    "--results",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default=CACHE / "sweep.jsonl",
    help="Where results are kept.  [default: in the benchmarks' cache]",
)
def main(
    works: tuple[str, ...],
    shapes: tuple[str, ...],
    interfaces: tuple[str, ...],
    sizes: tuple[str, ...],
    every_pairing: bool,
    again: bool,
    alone: bool,
    prepare: bool,
    report: bool,
    limit: float,
    path: Path,
) -> None:
    """Time treecli beside its nearest peers on awkward tables, and print one Markdown table.

    Each result is saved at once, and a second run times only what has none.
    """
    lines = list(_lines(works, shapes, interfaces, every_pairing))
    if not lines:
        raise click.UsageError("no work is dealt that shape and interface: add --every-pairing")
    results = Results(path)
    # An installed package has its bytecode, as the peers do.
    compileall.compile_dir(Path(__file__).parents[2] / "treecli", quiet=1)
    for line in () if report else lines:
        for size, rows in zip(_SIZES, SHAPES[line.shape].sizes, strict=True):
            if size not in sizes or ((line, rows) in results and not (again or prepare)):
                continue
            with tempfile.TemporaryDirectory(prefix="treecli-sweep-") as folder:
                bench = Bench(Path(folder), peers=() if alone else None)
                setting = Setting(bench, SHAPES[line.shape], rows, line.interface)
                if prepare:
                    WORKS[line.work].pair(setting)
                    continue
                result = _time(setting, line.work, limit)
            results.add(line, rows, result)
            print(*line, rows, cell(result), file=sys.stderr)
    if not prepare:
        print_report(lines, results)


def _lines(
    works: tuple[str, ...], shapes: tuple[str, ...], interfaces: tuple[str, ...], every: bool
) -> Iterator[Line]:
    for work in (WORKS[name] for name in works):
        for interface in (name for name in interfaces if name in work.interfaces):
            for shape in (name for name in shapes if work.suits(SHAPES[name])):
                if every or {shape, "*"} & set(work.dealt.get(interface, "").split()):
                    yield Line(work.name, interface, shape)


def _time(setting: Setting, work: str, limit: float) -> Result:
    try:
        ours, theirs = WORKS[work].pair(setting)
    except Skip as reason:
        return Result("", failure=f"preparing {reason}")
    # Or whichever came first would wait for the disk.
    with setting.shape.table(setting.rows).open("rb") as table:
        while table.read(1 << 24):
            pass
    return measure(setting.bench, ours, theirs, limit)


main()
