"""Seeded damage: the result is a clear refusal, or a model that every command can use."""

import copy
import zlib
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from click.testing import CliRunner

from tests.model_files import changed, furnished_model, models_of_every_kind, sealed, with_cell
from tests.random_models import random_features
from treecli.cli.main import treecli
from treecli.errors import TreecliError
from treecli.model.model import Model
from treecli.model.storage import load_model
from treecli.model.storage.codec import encode

MODELS = models_of_every_kind()
CONTENTS = sealed(encode(furnished_model(), Model))
FEATURES = random_features(0, rows=40)
ROWS = 'age,weight [kg],colour,"""size"", <b>",joined\n30,2.5,blue,a<5,2019-06-01\n1,,mauve,,\n'
COMMANDS = (["show"], ["rules"], ["predict", "--explain"])
# `pickletools` warns when a changed byte makes the next ones an old-style string.
pytestmark = pytest.mark.filterwarnings("ignore:.*invalid .*escape:DeprecationWarning")
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**70, 0.5, -1.0, np.nan, np.inf, "", "x", b"", [], {}]


@pytest.fixture
def opens(tmp_path):
    """Whether some bytes open as a model, which must then predict and print."""
    path = tmp_path / "m.joblib"

    def opens(contents):
        path.write_bytes(contents)
        try:
            model = load_model(str(path))
        except TreecliError as error:
            assert str(path) in str(error)
            return False
        features = np.resize(FEATURES, (len(model.schema.features), FEATURES.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            assert len(model.ensemble.outputs(features)) == FEATURES.shape[1]
        for command in COMMANDS:
            CliRunner().invoke(treecli, [*command, str(path)], ROWS, catch_exceptions=False)
        return True

    return opens


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_the_commands_work_on_the_undamaged_model(tmp_path, command):
    (tmp_path / "m").write_bytes(CONTENTS)
    done = CliRunner().invoke(treecli, [*command, str(tmp_path / "m")], ROWS)
    assert done.exit_code == 0, done.stderr


def with_byte_changed(random, at):
    contents = bytearray(CONTENTS)
    contents[at] ^= int(random.integers(1, 256))
    return contents


def test_a_changed_byte_is_always_refused(opens):
    random = np.random.default_rng(0)
    assert opens(CONTENTS)
    for at in [*range(60), *range(-20, 0), *random.integers(len(CONTENTS), size=200)]:
        assert not opens(with_byte_changed(random, at)), at


def test_a_file_that_is_cut_short_or_added_to_is_always_refused(opens):
    for length in [*range(70), *range(70, len(CONTENTS), 97), *range(-10, 0)]:
        assert not opens(CONTENTS[:length]), length
    assert not opens(CONTENTS + b"\n")
    assert not opens(CONTENTS * 2)


def test_a_changed_byte_under_a_right_checksum_never_crashes(opens):
    random = np.random.default_rng(1)
    opened = []
    for at in random.integers(len(CONTENTS), size=300):
        contents = with_byte_changed(random, at)
        contents[-7:-3] = zlib.crc32(contents[:-7] + contents[-3:]).to_bytes(4, "little")
        opened.append(opens(contents))
    assert set(opened) == {True, False}


def slots(stored):
    for key in stored if isinstance(stored, dict) else range(len(stored)):
        yield stored, key
        if isinstance(stored[key], dict | list):
            yield from slots(stored[key])


def test_a_value_that_is_swapped_or_dropped_never_crashes(opens):
    random = np.random.default_rng(2)
    opened = []
    for trial in range(200):
        stored = encode(MODELS[trial % len(MODELS)], Model)
        places = list(slots(stored))
        (parent, key), (other, other_key) = (
            places[x] for x in random.integers(len(places), size=2)
        )
        odd = ODD_VALUES[random.integers(len(ODD_VALUES))]
        parent[key] = copy.deepcopy(odd if trial % 3 else other[other_key])
        if random.random() < 0.15:
            del parent[key]
        opened.append(opens(sealed(stored)))
    assert set(opened) == {True, False}


def array_paths(record, path=""):
    if isinstance(record, np.ndarray) and record.size:
        yield path, record
    elif isinstance(record, tuple):
        for at, part in enumerate(record):
            yield from array_paths(part, f"{path}{at}.")
    elif is_dataclass(record):
        for field in fields(record):
            yield from array_paths(getattr(record, field.name), f"{path}{field.name}.")


def test_an_odd_cell_in_any_array_never_crashes(opens):
    random = np.random.default_rng(3)
    opened = []
    for trial in range(250):
        model = MODELS[trial % len(MODELS)]
        arrays = list(array_paths(model))
        path, array = arrays[random.integers(len(arrays))]
        odd = [-2, -1, 0, 1, 2, 3, 5, 2**31 - 1]
        odd += [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324] * (array.dtype.kind == "f")
        change = with_cell(random.integers(array.size), random.choice(odd))
        opened.append(opens(sealed(encode(changed(model, path, change), Model))))
    assert set(opened) == {True, False}
