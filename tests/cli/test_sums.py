import io
import sqlite3

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tests.programs import SAMPLES
from treecli.cli.main import treecli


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
