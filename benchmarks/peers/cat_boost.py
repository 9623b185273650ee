"""CatBoost. Its trees are full, so depth 5 is the nearest to the others' 31 leaves."""

import catboost
import numpy as np
import pandas as pd
from job import RATE, THREADS, Job, run


def train(job: Job, features: pd.DataFrame, target: pd.Series) -> None:
    settings = {"thread_count": THREADS, "verbose": False, "allow_writing_files": False}
    settings |= {"iterations": job.trees, "depth": 5, "learning_rate": RATE}
    # One-hot splits are far quicker than the target statistics that it would compute.
    settings["one_hot_max_size"] = 255
    _learner(job)(**settings).fit(_pool(features, target)).save_model(job.model)


def predict(job: Job, features: pd.DataFrame) -> np.ndarray:
    return _learner(job)().load_model(job.model).predict(_pool(features)).ravel()


def _learner(job: Job) -> type:
    return catboost.CatBoostRegressor if job.regression else catboost.CatBoostClassifier


def _pool(features: pd.DataFrame, target: pd.Series | None = None) -> catboost.Pool:
    text = features.select_dtypes("category")
    filled = {name: text[name].cat.add_categories("").fillna("") for name in text}
    return catboost.Pool(features.assign(**filled), target, cat_features=list(text))


run(train, predict)
