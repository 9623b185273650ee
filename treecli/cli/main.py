"""The `treecli` program, and the one place that turns errors into exit statuses."""

import os
import sys

import click

from treecli import __version__
from treecli.cli.predict import predict
from treecli.cli.rules import rules
from treecli.cli.show import show
from treecli.errors import TreecliError

INTERRUPTED = 130
CLOSED_PIPE = 141


class Commands(click.Group):
    """Ends every command the same way."""

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes standard output again on exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(CLOSED_PIPE)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except TreecliError as error:
            _fail(ctx, str(error), error.exit_status)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _fail(ctx, f"{place}{error.strerror or error}", 1)
        except MemoryError:
            _fail(ctx, "out of memory", 1)


def _fail(ctx: click.Context, message: str, status: int) -> None:
    from treecli.render.literal import printable

    click.echo(f"Error: {printable(message)}", err=True)
    ctx.exit(status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="treecli")
def treecli() -> None:
    """Train, prune, read and apply decision trees on CSV files."""


treecli.add_command(predict)
treecli.add_command(show)
treecli.add_command(rules)


def main() -> None:
    treecli(prog_name="treecli")
