import pickle
import tracemalloc
from pathlib import Path

import pytest

from treecli.model.storage import plain_pickle
from treecli.model.storage.plain_pickle import read_plain
from treecli.model.storage.refusal import Damaged


def test_plain_data_reads_as_pickle_reads_it():
    word = "é" * 300
    value = {
        "a": [None, True, False, -1, 300, 2**20, 2**70, 0.1],
        "b": {word: [word]},
        "": b"x" * 10**5,
    }
    value["many"] = [[str(n)] for n in range(2000)] + [word]
    assert read_plain(pickle.dumps(value, 4)) == value


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", range(6))
def test_no_code_runs(tmp_path, protocol):
    contents = pickle.dumps({"format": Toucher(tmp_path / "ran")}, protocol)
    with pytest.raises(Damaged):
        read_plain(contents)
    assert not (tmp_path / "ran").exists()
    pickle.loads(contents)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "opcodes",
    [
        pytest.param(b"Nr\xff\xff\xff\x0f", id="a huge memo index"),
        pytest.param(b"B\xff\xff\xff\x7f", id="2 GB of bytes that are not there"),
        pytest.param(b"\x8e" + (1 << 40).to_bytes(8, "little"), id="1 TB of them"),
        pytest.param(b"\x96" + (1 << 33).to_bytes(8, "little"), id="a huge bytearray"),
        pytest.param(b"]\x94h\x00a", id="a list that holds itself"),
        pytest.param(b"})" + b"\x85" * 100_000 + b"Ns", id="a deep tuple as a key"),
        pytest.param(b"}K\x01Ns", id="a number as a key"),
        pytest.param(b"NNa", id="appending to None"),
        pytest.param(b"N.N", id="bytes after the end"),
        pytest.param(b"NN", id="two values"),
        pytest.param(b"", id="no value"),
    ],
)
def test_a_malformed_pickle_is_refused_in_little_memory(opcodes):
    tracemalloc.start()
    try:
        with pytest.raises(Damaged):
            read_plain(b"\x80\x04" + opcodes + b".")
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_endless_small_parts_are_refused(monkeypatch):
    monkeypatch.setattr(plain_pickle, "MOST_OPCODES", 1000)
    with pytest.raises(Damaged, match="more parts"):
        read_plain(pickle.dumps([{} for _ in range(1000)], 4))
