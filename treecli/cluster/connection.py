"""Reach a scheduler, and make sure that it and its workers can run this treecli."""

import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from threading import Thread

from distributed import Client, Security
from distributed.comm import get_address_host_port
from distributed.versions import VersionMismatchWarning

from treecli import __version__
from treecli.cluster.local import local_cluster
from treecli.cluster.workers import SECONDS_TO_ANSWER, Workers
from treecli.errors import TreecliError, UsageError

_SECONDS_TO_CONNECT = 4
_SECONDS_FOR_A_WORKER = 4
# The first start after an install compiles all of Dask.
_SECONDS_TO_START = 120
_VERSION = "treecli:__version__"


@contextmanager
def connected(scheduler: str | Client, jobs: int | None, pieces: int | None) -> Iterator[Workers]:
    with ExitStack() as stack:
        if isinstance(scheduler, Client):
            if scheduler.status != "running" or scheduler.asynchronous:
                raise UsageError("scheduler takes a Client that is open and not asynchronous")
            client = scheduler
        elif not isinstance(scheduler, str):
            raise UsageError("scheduler takes an address, 'local' or a distributed.Client")
        elif scheduler == "local":
            stack.enter_context(_without_logs())
            local = stack.enter_context(local_cluster(jobs, pieces))
            client = stack.enter_context(_client(local.address, SECONDS_TO_ANSWER, local.security))
            deadline = time.monotonic() + _SECONDS_TO_START
            while len(client.nthreads()) < local.workers and time.monotonic() < deadline:
                local.check()
                time.sleep(0.02)
        else:
            stack.enter_context(_without_logs())
            client = stack.enter_context(_client(scheduler, _SECONDS_TO_CONNECT))
        yield _checked_workers(client, jobs)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs tracebacks for the failures that become one-line errors here."""
    logger = logging.getLogger("distributed")
    loggers = [logger, *map(logging.getLogger, ("distributed.client", "tornado", "asyncio"))]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def _client(address: str, seconds: float, security: Security | None = None) -> Iterator[Client]:
    try:
        is_address = 0 < get_address_host_port(address)[1] < 65536
    except (ValueError, NotImplementedError):
        is_address = False
    if not is_address:
        raise UsageError(
            f"--scheduler takes an address such as tcp://HOST:8786, or local, not '{address}'"
        )
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client = _open_client(address, seconds, security)
    except OSError:
        raise TreecliError(
            f"no Dask scheduler answers at {address}; check the address, and that it is running"
        ) from None
    except Exception as error:
        # Whatever listens there may say anything, and TLS may lack its certificates.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise TreecliError(f"cannot use {address} as a Dask scheduler: {reason}") from None
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=2)


def _open_client(address: str, seconds: float, security: Security | None) -> Client:
    """Dask's own timeout does not cover a port that accepts the connection and then is silent."""
    opened: Future[Client] = Future()

    def open_client() -> None:
        try:
            client = Client(
                address, timeout=seconds, security=security, set_as_default=False, name="treecli"
            )
        except Exception as error:
            opened.set_exception(error)
        else:
            opened.set_result(client)

    Thread(target=open_client, daemon=True).start()
    return opened.result(2 * seconds)


def _checked_workers(client: Client, jobs: int | None) -> Workers:
    scheduler = f"the scheduler at {client.scheduler.address}"
    # It unpickles every task. `resolve_name` is Python's own, so asking needs no treecli there.
    try:
        version = client.run_on_scheduler(
            resolve_name, _VERSION, callback_timeout=SECONDS_TO_ANSWER
        )
    except Exception as error:
        version = error
    _check_version(scheduler, version)
    deadline = time.monotonic() + _SECONDS_FOR_A_WORKER
    while not (threads := client.nthreads()):
        if time.monotonic() > deadline:
            raise TreecliError(
                f"{scheduler} has no workers; start some with: "
                f"dask worker {client.scheduler.address}"
            )
        time.sleep(0.05)
    workers = Workers(client, {address: jobs or threads[address] for address in sorted(threads)})
    for address, version in workers.ask(resolve_name, _VERSION).items():
        _check_version(f"the worker at {address}", version)
    return workers


def _check_version(process: str, version: object) -> None:
    if version == __version__:
        return
    if isinstance(version, str):
        found = f"has treecli {version}"
    elif isinstance(version, ImportError | AttributeError):
        found = "has no treecli"
    else:
        raise TreecliError(f"{process} does not answer: {version or type(version).__name__}")
    raise TreecliError(f"{process} {found}; install treecli {__version__} there, and restart it")
