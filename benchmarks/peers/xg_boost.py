"""XGBoost: one exact tree, or boosting on histograms."""

import sys

# XGBoost imports scikit-learn when it is installed, which would add a second that is not its own.
sys.modules["sklearn"] = None

import numpy as np
import pandas as pd
import xgboost
from job import LEAVES, RATE, THREADS, Job, labels_from, run


def train(job: Job, features: pd.DataFrame, target: pd.Series) -> None:
    if job.regression:
        settings = {"objective": "reg:squarederror"}
    elif target.max() == 1:
        settings = {"objective": "binary:logistic"}
    else:
        settings = {"objective": "multi:softprob", "num_class": target.max() + 1}
    settings["nthread"] = THREADS
    if job.action == "tree":
        settings |= {"tree_method": "exact", "max_depth": job.depth, "eta": 1, "lambda": 0}
        model = xgboost.train(settings, xgboost.DMatrix(features, target), 1)
    else:
        settings |= {"grow_policy": "lossguide", "max_leaves": LEAVES, "max_depth": 0, "eta": RATE}
        rows = xgboost.QuantileDMatrix(features, target, enable_categorical=True)
        model = xgboost.train(settings, rows, job.trees)
    with open(job.model, "wb") as file:
        file.write(model.save_raw())


def predict(job: Job, features: pd.DataFrame) -> np.ndarray:
    with open(job.model, "rb") as file:
        model = xgboost.Booster(model_file=bytearray(file.read()))
    return labels_from(job, model.inplace_predict(features))


run(train, predict)
