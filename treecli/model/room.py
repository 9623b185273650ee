"""Refuse exact training, or a comparison, that memory cannot hold, before the table is read."""

import os
import resource
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from treecli.errors import TreecliError
from treecli.model.defaults import is_binned, needing_exact_splits
from treecli.model.options import TrainOptions

_PROGRAM_BYTES = 150e6
_ROW_BYTES = 100


def check_room(options: TrainOptions, jobs: int, rows: int, columns: int) -> None:
    """A cell takes 8 bytes as a number, and 8 more in each sorted copy of its column."""
    copies = 1 if options.model == "tree" and options.cv == 0 else 2
    if options.model in ("bagging", "forest"):
        # Each thread has its own copy of the rows in its sample.
        copies += (jobs - 1) * 2 // 3
    _require(rows, columns, copies, "exact splits", _remedy(options))


def check_room_to_compare(compared: Iterable[TrainOptions], rows: int, columns: int) -> None:
    """A fold copies its rows as numbers, even for bins."""
    copies = 1 if all(map(is_binned, compared)) else 2
    remedy = "compare on a sample of the rows, or train each model with --bins 255 and --cv"
    _require(rows, columns, copies, "comparisons", remedy)


def _require(rows: int, columns: int, copies: int, work: str, remedy: str) -> None:
    needed = _PROGRAM_BYTES + rows * (_ROW_BYTES + 8 * (1 + copies) * columns)
    if needed > (limit := memory_limit()):
        rows = round(rows, 2 - len(str(rows)))
        raise TreecliError(
            f"{work} of about {rows:,} rows and {columns:,} columns need about "
            f"{needed / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB; {remedy}"
        )


@contextmanager
def naming_bins(options: TrainOptions) -> Iterator[None]:
    """For when memory runs out in spite of the check."""
    try:
        yield
    except MemoryError:
        if is_binned(options):
            raise
        raise TreecliError(f"out of memory for exact splits; {_remedy(options)}") from None


def _remedy(options: TrainOptions) -> str:
    obstacle = needing_exact_splits(options)
    return f"give --bins 255{f' in place of {obstacle}' if obstacle else ''}, for one byte a cell"


@cache
def memory_limit() -> int:
    """The machine's memory, or less where `ulimit`, a container or a service allows less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in _group_limits():
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> list[Path]:
    """Where Linux states the limits of this process's control group, and of those above it."""
    files, root = [], Path("/sys/fs/cgroup")
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, kinds, name = line.split(":", 2)
            for group in Path(name.lstrip("/"), "own").parents if kinds in ("", "memory") else ():
                files.append(
                    root / kinds / group / f"memory.{'limit_in_bytes' if kinds else 'max'}"
                )
    return files
