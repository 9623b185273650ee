"""The command line and the reading that the peers' scripts share.

`tree`, `forest` and `boost` read DATA, fit and save MODEL. `predict` writes only the predictions
for DATA to standard output, and `score` prints the accuracy or R² on it.
"""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

THREADS = os.cpu_count()
TREES = 100
LEAVES = 31
RATE = 0.1

Job = argparse.Namespace


def run(
    train: Callable[[Job, pd.DataFrame, pd.Series], None],
    predict: Callable[[Job, pd.DataFrame], Any],
) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["tree", "forest", "boost", "predict", "score"])
    parser.add_argument("data")
    parser.add_argument("model")
    parser.add_argument("--target", default="y")
    parser.add_argument("--regression", action="store_true")
    parser.add_argument("--depth", type=int)
    parser.add_argument("--features", type=int, help="the columns tried at a forest's split")
    parser.add_argument("--variant")
    job = parser.parse_args()
    features = _read(job.data)
    target = features.pop(job.target)
    if job.action == "predict":
        print("\n".join(["prediction", *map(str, np.asarray(predict(job, features)).tolist())]))
    elif job.action == "score" and job.regression:
        print(1 - np.mean((predict(job, features) - target) ** 2) / np.var(target))
    elif job.action == "score":
        print(np.mean(predict(job, features) == target))
    else:
        train(job, features, target)
    sys.stdout.flush()


def _read(path: str) -> pd.DataFrame:
    """Text as categories, which pandas reads quickest, and which sort alike in every file."""
    text = pd.read_csv(path, nrows=100).select_dtypes(exclude="number").columns
    return pd.read_csv(path, dtype=dict.fromkeys(text, "category"))


def as_codes(features: pd.DataFrame) -> np.ndarray:
    """For learners without categories. Codes train far quicker than one column a category."""
    text = features.select_dtypes("category")
    return features.assign(**{name: text[name].cat.codes for name in text}).to_numpy(np.float32)


def labels_from(job: Job, outputs: np.ndarray) -> np.ndarray:
    if job.regression:
        return outputs
    return outputs.argmax(axis=1) if outputs.ndim == 2 else (outputs > 0.5).astype(int)
