"""Where commands put their text, and in which format."""

import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from treecli.errors import UsageError
from treecli.files import STANDARD_STREAM, atomic_output
from treecli.render.literal import printable

if TYPE_CHECKING:
    from treecli.render.terminal import Line

output_option = click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    default=STANDARD_STREAM,
    help="Write to this file, not to standard output.",
)


def say(text: str) -> None:
    """A line on standard error."""
    click.echo(printable(text), err=True)


def choose_format(named: str | None, output: str, suffixes: Mapping[str, str]) -> str:
    """The format that the user named, or else the one that the output's suffix stands for."""
    suffix = Path(output).suffix.lower()
    if named or suffix in ("", ".txt"):
        return named or "text"
    if suffix not in suffixes:
        known = ", ".join([".txt", *suffixes])
        raise UsageError(f"-o {output}: no format has that suffix; use {known}, or give --format")
    return suffixes[suffix]


def write_text(output: str, pieces: Iterable[str]) -> None:
    pieces = iter(pieces)
    with atomic_output(output) as file:
        while batch := list(islice(pieces, 500)):
            text = "".join(batch)
            if file.isatty():
                text = "\n".join(map(printable, text.split("\n")))
            file.write(text.encode())


def write_lines(output: str, lines: "Callable[[int | None, bool], Iterable[Line]]") -> None:
    """`lines` takes the width to fit, if any, and whether colours will show."""
    from treecli.render.terminal import make_console, plain, print_lines, room

    if output != STANDARD_STREAM or not sys.stdout.isatty():
        write_text(output, (plain(line) + "\n" for line in lines(None, False)))
        return
    console = make_console()
    print_lines(console, lines(room(console), console.color_system is not None))
