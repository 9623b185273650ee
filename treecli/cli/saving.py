"""What the commands that save a model share: its options, and where the report goes."""

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from treecli.files import STANDARD_STREAM

if TYPE_CHECKING:
    from treecli.render.terminal import Line

_FLAGS = (
    click.option("--json", "as_json", is_flag=True, help="Report as one JSON object."),
    click.option("-q", "--quiet", is_flag=True, help="Print no report and no progress."),
    click.option("--force", is_flag=True, help="Replace a file that is not a treecli model."),
)


def model_output_option(text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "-o", "--output", type=click.Path(allow_dash=True), metavar="MODEL", help=text
    )


def saving_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


def print_json(record: dict[str, Any], output: str | None) -> None:
    import json

    click.echo(json.dumps(record, indent=2, allow_nan=False), err=_takes_stdout(output))


def print_report(lines: "Callable[[int | None, bool], Iterable[Line]]", output: str | None) -> None:
    """`lines` takes the width to fit, if any, and whether colours will show."""
    from treecli.render.terminal import make_console, plain, print_lines, room

    stream = sys.stderr if _takes_stdout(output) else sys.stdout
    if not stream.isatty():
        stream.write("".join([plain(line) + "\n" for line in lines(None, False)]))
        return
    console = make_console(stderr=stream is sys.stderr)
    print_lines(console, lines(room(console), console.color_system is not None))


def _takes_stdout(output: str | None) -> bool:
    return output in (STANDARD_STREAM, "/dev/stdout")
