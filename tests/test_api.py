import numpy as np
import pandas as pd
import pytest

import treecli
from tests.programs import SAMPLES, run

PENGUINS = SAMPLES / "penguins.csv"


def test_a_frame_gives_the_model_and_predictions_of_the_command(tmp_path):
    frame = pd.read_csv(PENGUINS, na_values="", keep_default_na=False)
    treecli.train(frame, "species", max_depth=np.int64(3), ignore="island").save(
        tmp_path / "a.joblib"
    )
    run("treecli", "train", PENGUINS, "--max-depth", 3, "--ignore", "island", folder=tmp_path)
    printed = run("treecli", "predict", "a.joblib", PENGUINS, "--bare", folder=tmp_path).stdout
    assert treecli.load(tmp_path / "penguins.joblib").predict(frame).tolist() == printed.split()[1:]


def test_predictions_keep_the_index_and_numeric_labels():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, index=list("abcd"))
    model = treecli.train(frame)
    assert (model.predict(frame) == frame["y"]).all()
    assert model.predict_proba(frame)[1].tolist() == [0, 0, 1, 1]
    assert model.predict(frame[:0]).empty


def test_whole_numbers_serve_for_options_that_are_amounts(tmp_path):
    treecli.train(PENGUINS, model="boost", trees=2, l2=1, class_weight={"Adelie": 2}).save(
        tmp_path / "m"
    )
    assert treecli.load(tmp_path / "m").details.options.l2 == 1


def test_a_model_can_be_pruned():
    assert treecli.train(PENGUINS, max_depth=4).prune(max_leaves=2).details.tree.leaves == 2


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="max_dept"):
        treecli.train(PENGUINS, max_dept=3)
