"""YDF's CART and forest."""

import numpy as np
import pandas as pd
import ydf
from job import THREADS, Job, labels_from, run

ydf.verbose(0)


def train(job: Job, features: pd.DataFrame, target: pd.Series) -> None:
    settings = {
        "label": job.target,
        "task": ydf.Task.REGRESSION if job.regression else ydf.Task.CLASSIFICATION,
        # YDF counts the root as depth 1.
        "max_depth": job.depth + 1 if job.depth else -1,
        "min_examples": 1,
        "sorting_strategy": "PRESORT",
        "num_threads": THREADS,
    }
    if job.action == "tree":
        learner = ydf.CartLearner(**settings, validation_ratio=0.0)
    else:
        learner = ydf.RandomForestLearner(
            **settings,
            num_trees=job.trees,
            num_candidate_attributes=job.features,
            compute_oob_performances=False,
        )
    learner.train({**_columns(features), job.target: target.to_numpy()}).save(job.model)


def predict(job: Job, features: pd.DataFrame) -> np.ndarray:
    model = ydf.load_model(job.model)
    outputs = labels_from(job, model.predict(_columns(features)))
    return outputs if job.regression else np.array(model.label_classes(), int)[outputs]


def _columns(features: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        # A missing cell has the code -1, and YDF takes empty text as missing.
        name: np.array([*column.cat.categories, ""], "S")[column.cat.codes]
        if column.dtype == "category"
        else column.to_numpy(np.float32)
        for name, column in features.items()
    }


run(train, predict)
