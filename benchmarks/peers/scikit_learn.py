"""scikit-learn's tree and forest, and with `--variant onedal` oneDAL's forest."""

import joblib
import numpy as np
import pandas as pd
from job import THREADS, TREES, Job, as_codes, run


def train(job: Job, features: pd.DataFrame, target: pd.Series) -> None:
    kind = "Regressor" if job.regression else "Classifier"
    forest = {"n_estimators": TREES, "max_features": job.features, "n_jobs": THREADS}
    if job.action == "tree":
        from sklearn import tree

        model = getattr(tree, f"DecisionTree{kind}")(max_depth=job.depth, random_state=0)
    elif job.variant == "onedal":
        from sklearnex import ensemble

        model = getattr(ensemble, f"RandomForest{kind}")(**forest, max_bins=255, random_state=0)
    else:
        from sklearn import ensemble

        model = getattr(ensemble, f"RandomForest{kind}")(**forest, random_state=0)
    joblib.dump(model.fit(_cells(job, features), target), job.model)


def predict(job: Job, features: pd.DataFrame) -> np.ndarray:
    return joblib.load(job.model).predict(_cells(job, features))


def _cells(job: Job, features: pd.DataFrame) -> np.ndarray:
    cells = as_codes(features)
    # Given a missing cell, oneDAL hands the work to scikit-learn.
    return np.nan_to_num(cells, nan=-99) if job.variant == "onedal" else cells


run(train, predict)
