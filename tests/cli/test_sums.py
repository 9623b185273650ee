import io
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tests.programs import SAMPLES
from tests.random_models import NUMBER, random_ensemble
from treecli.cli.main import treecli
from treecli.model.storage import save_model


def call(*arguments):
    result = CliRunner().invoke(treecli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("splits", [0, 6])
@pytest.mark.parametrize(
    ("source", "target"), [("mpg", "mpg"), ("penguins", "sex"), ("penguins", "species")]
)
def test_every_command_takes_a_sum_and_exports_agree(source, target, splits, tmp_path):
    data, model = SAMPLES / f"{source}.csv", tmp_path / "sum.joblib"
    training = ("--model", "sum", "--max-splits", splits, "--cv", 0, "-o", model)
    assert "Start from" in call("train", data, "-t", target, *training)
    for form in "text", "json", "svg", "html", "dot":
        assert target in call("show", model, "--format", form)
    for form in "text", "markdown", "csv", "json":
        assert call("rules", model, "--format", form)
    assert "baseline" in call("evaluate", model, data, "--importance").lower()
    assert "Saved" in call("prune", model, data, "--max-leaves", 4)

    scored = pd.read_csv(io.StringIO(call("predict", model, data, "--bare", "--explain")))
    frame, module = pd.read_csv(data), {}
    exec(call("rules", model, "--format", "python"), module)
    database = sqlite3.connect(":memory:")
    frame.to_sql("data", database)
    queried = pd.read_sql(call("rules", model, "--format", "sql", "--dialect", "sqlite"), database)
    database.close()
    same = np.testing.assert_allclose if source == "mpg" else np.testing.assert_array_equal
    same(queried["prediction"], scored["prediction"])
    same([module["predict"](row) for row in frame.to_dict("records")], scored["prediction"])


@pytest.fixture
def scorecard(tmp_path):
    """A sum of two trees, of which only the second has surrogates."""
    plain, other = (random_ensemble(0, "sum", NUMBER, 2, x) for x in ("binary", "surrogates"))
    ensemble = replace(plain.ensemble, trees=(plain.ensemble.trees[0], other.ensemble.trees[1]))
    save_model(replace(plain, ensemble=ensemble), path := str(tmp_path / "sum.joblib"))
    return path


@pytest.mark.parametrize(
    ("command", "form"),
    [("rules", "text"), ("rules", "markdown"), ("show", "html"), ("show", "svg"), ("show", "dot")],
)
def test_surrogates_in_any_tree_that_is_shown_get_their_footnote(scorecard, command, form):
    assert "Where a cell is missing" in call(command, scorecard, "--format", form)
    assert "Where a cell is missing" not in call(command, scorecard, "--format", form, "--tree", 1)


@pytest.mark.parametrize(
    ("command", "form"), [("rules", "text"), ("rules", "markdown"), ("show", "html")]
)
def test_one_tree_of_a_sum_does_not_claim_to_give_the_prediction(scorecard, command, form):
    assert "total is the prediction" in call(command, scorecard, "--format", form)
    assert "total is the prediction" not in call(command, scorecard, "--format", form, "--tree", 2)


@pytest.mark.parametrize("form", ["text", "json", "svg", "html", "dot"])
def test_a_depth_is_never_ignored(scorecard, form):
    line = ["show", scorecard, "--format", form]
    cut = CliRunner().invoke(treecli, [*line, "--max-depth", "0"])
    if form in ("text", "json"):
        assert (cut.exit_code, "--tree K" in cut.stderr) == (2, True)
    else:
        assert cut.exit_code == 0
        assert cut.stdout != call(*line)
    assert call(*line, "--tree", 1, "--max-depth", 0) != call(*line, "--tree", 1)
