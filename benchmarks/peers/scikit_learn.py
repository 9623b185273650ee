"""scikit-learn's tree, forest and AdaBoost, and with `--variant onedal` oneDAL's forest."""

from typing import Any

import joblib
import numpy as np
import pandas as pd
from job import THREADS, Job, as_codes, run


def train(job: Job, features: pd.DataFrame, target: pd.Series) -> None:
    joblib.dump(learner(job, job.action).fit(_cells(job, features), target), job.model)


def learner(job: Job, name: str) -> Any:
    kind = "Regressor" if job.regression else "Classifier"
    growth = {"max_depth": job.depth, "min_samples_leaf": job.leaf, "random_state": 0}
    if name == "tree":
        from sklearn import tree

        growth |= {"criterion": job.criterion} if job.criterion else {}
        return getattr(tree, f"DecisionTree{kind}")(**growth, max_leaf_nodes=job.leaves)
    if name == "adaboost":
        from sklearn import ensemble

        return getattr(ensemble, f"AdaBoost{kind}")(n_estimators=job.trees, random_state=0)
    forest = {"n_estimators": job.trees, "max_features": job.features, "n_jobs": THREADS}
    if job.variant == "onedal":
        from sklearnex import ensemble

        forest["max_bins"] = 255
    else:
        from sklearn import ensemble
    return getattr(ensemble, f"RandomForest{kind}")(**growth, **forest)


def predict(job: Job, features: pd.DataFrame) -> np.ndarray:
    return joblib.load(job.model).predict(_cells(job, features))


def _cells(job: Job, features: pd.DataFrame) -> np.ndarray:
    cells = as_codes(features)
    # Given a missing cell, oneDAL hands the work to scikit-learn, and the others refuse it.
    filled = (
        job.variant == "onedal" or job.action == "adaboost" or job.criterion == "absolute_error"
    )
    return np.nan_to_num(cells, nan=-99) if filled else cells


if __name__ == "__main__":
    run(train, predict)
