"""What the user says about a file and its columns. `None` means that the reader decides."""

from dataclasses import dataclass

from treecli.data.schema import Task


@dataclass(frozen=True)
class ReadOptions:
    """How the text is laid out and spelled."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    skip_rows: int | None = None
    no_header: bool = False
    date_format: str | None = None
    keep_case: bool = False


@dataclass(frozen=True)
class Roles:
    """Which column does what."""

    target: str | None = None
    task: Task | None = None
    ignore: tuple[str, ...] = ()
    feature: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    weight: str | None = None
