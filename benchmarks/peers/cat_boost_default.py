"""Print the seconds that CatBoost takes to fit, with its defaults, the arrays of `accuracy.py`."""

import sys
import time

import catboost
import numpy as np
import pandas as pd

arrays, task = np.load(sys.argv[1]), sys.argv[2]
features = pd.DataFrame(arrays["features"].T)
categories = np.flatnonzero(arrays["is_category"]).tolist()
features[categories] = features[categories].fillna(-1).astype(int)
learner = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
start = time.perf_counter()
learner(verbose=False, allow_writing_files=False).fit(features, arrays["target"], categories)
print(time.perf_counter() - start)
