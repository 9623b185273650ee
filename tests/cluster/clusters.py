"""A scheduler and worker processes on loopback, started as a user starts them."""

import json
import os
import subprocess
import time

from click.testing import CliRunner
from distributed import Client

from tests.programs import PROGRAMS, ROOT
from treecli.cli.main import treecli

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def command(*arguments):
    """Run treecli in this process, which has Dask imported already."""
    return CliRunner().invoke(treecli, list(map(str, arguments)), catch_exceptions=False)


class Cluster:
    """Its processes work in `folder`, which is not the tests' own."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        announced = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", announced)
        eventually(lambda: announced.exists() and announced.read_text().endswith("}"))
        self.address = json.loads(announced.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def fill(self, count=2):
        """Replace the workers that were killed."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        eventually(lambda: len(self.addresses) == len(self.workers))
        options = ["--no-nanny", "--nthreads", "2", "--memory-limit", "0"]
        for _ in range(count - len(self.workers)):
            self.workers.append(self._start("worker", self.address, *options))
        eventually(lambda: len(self.addresses) == count)

    @property
    def addresses(self):
        return sorted(self.client.nthreads())

    def on_worker(self, rank, function, *arguments):
        address = self.addresses[rank]
        return self.client.run(function, *arguments, workers=[address])[address]

    def stop(self):
        self.client.close(timeout=5)
        for process in *self.workers, self.scheduler:
            process.kill()
            process.wait()

    def _start(self, *arguments):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [PROGRAMS / "dask", *arguments, *LOOPBACK],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
