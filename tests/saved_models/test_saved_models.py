"""Files that an earlier treecli wrote go on opening, and predicting what they did."""

import io
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from treecli.cli.main import treecli
from treecli.model.storage.envelope import VERSION

HERE = Path(__file__).parent
SAVED = sorted(HERE.glob("format-*/*.joblib"))


def test_every_format_version_has_saved_models():
    assert {path.parent.name for path in SAVED} == {f"format-{n + 1}" for n in range(VERSION)}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: str(path.relative_to(HERE)))
def test_a_saved_model_predicts_what_it_did(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    chances = ["--proba"] if len(expected.columns) > 1 else []
    rows = path.with_name("rows.csv")
    done = CliRunner().invoke(treecli, ["predict", str(path), str(rows), "--bare", *chances])
    assert done.exit_code == 0, done.stderr
    # A boosted model's `exp` may differ in its last bit from one processor to another.
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), expected, rtol=1e-9)
