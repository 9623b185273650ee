"""`treecli compare --models tree,forest,boost` with scikit-learn: DATA TARGET FOLDS.npz [quick].

The folds, sizes and searches are treecli's. `quick` leaves out the tree's search for a size.
"""

import sys

import numpy as np
import pandas as pd
from job import THREADS, TREES, as_codes
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_validate
from sklearn.tree import DecisionTreeClassifier

path, target, plan_path, *quick = sys.argv[1:]
plan = np.load(plan_path)
frame = pd.read_csv(path, skipinitialspace=True, na_values="?")
labels = pd.factorize(frame.pop(target))[0]
text = frame.select_dtypes(exclude="number").columns
cells = as_codes(frame.astype(dict.fromkeys(text, "category")))

tree = DecisionTreeClassifier(min_samples_leaf=2, ccp_alpha=2e-4, random_state=0)
# treecli judges every pruning on ten folds. Each one costs scikit-learn a fit, so it tries three.
search = GridSearchCV(tree, {"ccp_alpha": [5e-5, 2e-4, 8e-4]}, scoring="neg_brier_score", cv=10)
models = {
    "tree": tree if quick else search,
    "forest": RandomForestClassifier(TREES, random_state=0),
    "boost": HistGradientBoostingClassifier(
        learning_rate=float(plan["learning_rate"]),
        max_iter=int(plan["trees"]),
        max_leaf_nodes=int(plan["max_leaves"]),
        min_samples_leaf=int(plan["min_samples_leaf"]),
        l2_regularization=float(plan["l2"]),
        max_features=float(plan["max_features"] / cells.shape[1]),
        categorical_features=frame.columns.isin(text),
        early_stopping=True,
        n_iter_no_change=30,
        random_state=0,
    ),
}
for name, model in models.items():
    folds = PredefinedSplit(plan["folds"])
    found = cross_validate(model, cells, labels, cv=folds, return_train_score=True, n_jobs=THREADS)
    print(name, found["test_score"].mean(), found["train_score"].mean())
