"""Run jobs in Python processes beside this one. On a small table, threads would share one core.

Python's and joblib's pools outlive a parent that Ctrl-C ends at once, or warn of its leaked
semaphores. A worker here has only its two pipes, and ends when they close.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from treecli.errors import TreecliError
from treecli.threads import each_in_threads

Result = TypeVar("Result")


def each_in_processes(jobs: Sequence[Callable[[], Result]], at_once: int) -> Iterator[Result]:
    """The results in order. This process is one of the `at_once` that work."""
    workers = [_Worker() for _ in range(at_once - 1)]
    idle: SimpleQueue[_Worker | None] = SimpleQueue()
    for worker in None, *workers:
        idle.put(worker)

    def run(job: Callable[[], Result]) -> Result:
        worker = idle.get()
        try:
            return worker.run(job) if worker else job()
        finally:
            idle.put(worker)

    try:
        yield from each_in_threads(run, jobs, at_once)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self) -> None:
        # -P keeps the user's folder off the path, and a group of its own keeps Ctrl-C away.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            process_group=0,
        )

    def run(self, job: Callable[[], Any]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            result, failure = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise TreecliError("a worker process ended early; --jobs 1 starts none") from None
        if failure:
            raise failure
        return result

    def stop(self) -> None:
        # Leaving the block closes the pipes and waits.
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        job = pickle.load(sys.stdin.buffer)
        answer: tuple[Any, Exception | None]
        try:
            answer = job(), None
        except Exception as failure:
            answer = None, failure
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
