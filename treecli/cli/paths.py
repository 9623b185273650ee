"""The type of every argument and option that names a file."""

from typing import Any

import click


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # An unset variable gives one, and it would pass for this folder or for the default.
        if value == "":
            self.fail("the path is empty", param, ctx)
        return super().convert(value, param, ctx)


# A file that cannot be read is no bad usage: it fails when its turn comes.
PATH = _Path(allow_dash=True, readable=False)
