"""Training and scoring on a Dask cluster. Dask is imported only once a cluster is asked for."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from treecli.errors import UsageError

if TYPE_CHECKING:
    from distributed import Client

    from treecli.cluster.workers import Workers

Scheduler: TypeAlias = "str | Client"


def connect(
    scheduler: Scheduler, jobs: int | None = None, pieces: int | None = None
) -> "AbstractContextManager[Workers]":
    """The checked workers of an address, of a Client, or of a new cluster for "local".

    Each uses `jobs` threads, or all of its own. A new cluster has no more workers than there are
    `pieces` of work.
    """
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise UsageError(
            '--scheduler needs Dask: in a checkout of treecli, run pip install ".[cluster]"'
        )
    from treecli.cluster.connection import connected

    return connected(scheduler, jobs, pieces)


def connect_if_given(
    scheduler: "Scheduler | None", jobs: int | None = None, pieces: int | None = None
) -> "AbstractContextManager[Workers | None]":
    return nullcontext() if scheduler is None else connect(scheduler, jobs, pieces)
