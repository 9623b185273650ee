import shutil

import pytest

from tests.cluster.clusters import Cluster
from tests.programs import SAMPLES
from treecli.cluster import connect


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(running):
    running.fill()
    return running


@pytest.fixture
def workers(cluster):
    with connect(cluster.client) as workers:
        yield workers


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(SAMPLES / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
