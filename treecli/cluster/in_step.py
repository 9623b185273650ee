"""Run one function on several workers as a party: the client's side."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from distributed import Actor, Future

from treecli.cluster.hub import Hub, Traffic
from treecli.cluster.member import Seat, take_part
from treecli.cluster.remote import AbandonedError, packed
from treecli.cluster.workers import Workers
from treecli.engine.progress import Progress, unreported
from treecli.party import Party

Result = TypeVar("Result")


def run_in_step(
    workers: Workers,
    parts: Sequence[Callable[[Party, int, Progress], Result]],
    progress: Progress = unreported,
) -> tuple[Result, Traffic]:
    """Call each part on a worker, with its party, threads and progress. Gives the first's result.

    Of several failures, that of the lowest rank is raised, as one machine would meet it first.
    """
    addresses = list(workers.threads)[: len(parts)]
    workers = workers.only(addresses)
    with workers.run() as run:
        hub = run.start(addresses[0], Hub, run.name, len(parts), actor=True)
        workers.wait(hub)
        tasks = []
        for rank, (address, part) in enumerate(zip(addresses, parts, strict=True)):
            threads, folder = workers.threads[address], str(Path.cwd())
            seat = Seat(run.name, addresses[0], hub.key, rank, len(parts), folder, threads)
            tasks.append(run.start(address, take_part, seat, packed(part)))
        relay = _Relay(hub, addresses[0], progress)
        outcomes = []
        for task in tasks:
            workers.wait(task, relay)
            outcomes.append(outcome := workers.fetch(task))
            if outcome.failure and not isinstance(outcome.failure, AbandonedError):
                raise outcome.failure
        if failures := [outcome.failure for outcome in outcomes if outcome.failure]:
            raise RuntimeError("the workers fell out of step") from failures[-1]
        return outcomes[0].value()


class _Relay:
    """Passes on rank 0's progress, and never waits for it."""

    def __init__(self, hub: Future, address: str, progress: Progress) -> None:
        self._hub, self._address, self._progress = hub, address, progress
        self._asked: Any = None

    def __call__(self) -> None:
        if self._progress is unreported or (self._asked and not self._asked.done()):
            return
        news = None
        # A hub that is gone is reported by the watch on the workers.
        with suppress(OSError, RuntimeError, KeyError), self._hub.client.as_current():
            news = self._asked and self._asked.result()
            # A handle that was kept, even in a traceback, would keep the hub and its run alive.
            self._asked = Actor(Hub, self._address, self._hub.key).news()
        if news:
            self._progress(*news)
