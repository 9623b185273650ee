"""What the commands that save a model share: its options, and where the report goes."""

from collections.abc import Callable
from typing import Any

import click

from treecli.cli.paths import PATH
from treecli.cli.writing import Lines, write_lines
from treecli.files import STANDARD_STREAM, is_standard_output

_FLAGS = (
    click.option("--json", "as_json", is_flag=True, help="Report as one JSON object."),
    click.option("-q", "--quiet", is_flag=True, help="Print no report and no progress."),
    click.option("--force", is_flag=True, help="Replace a file that is not a treecli model."),
)


def model_output_option(text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("-o", "--output", type=PATH, metavar="MODEL", help=text)


def saving_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


def print_json(record: dict[str, Any], output: str | None) -> None:
    import json

    click.echo(json.dumps(record, indent=2, allow_nan=False), err=_takes_stdout(output))


def print_report(lines: Lines, output: str | None) -> None:
    write_lines(STANDARD_STREAM, lines, to_stderr=_takes_stdout(output))


def _takes_stdout(output: str | None) -> bool:
    return output is not None and is_standard_output(output)
