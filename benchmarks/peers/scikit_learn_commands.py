"""What comes nearest in scikit-learn to treecli's other commands. The action names the command."""

import sys

import joblib
import numpy as np
from job import THREADS, Job, as_codes, parse, read
from scikit_learn import learner


def show(job: Job) -> None:
    from sklearn.tree import export_text

    model = joblib.load(job.model)
    print(export_text(model, max_depth=model.get_depth()))


def prune(job: Job) -> None:
    model = joblib.load(job.model).set_params(ccp_alpha=0.001)
    # The public way is to grow the tree again.
    model._prune_tree()
    joblib.dump(model, "pruned")


def proba(job: Job) -> None:
    model, cells = joblib.load(job.model), as_codes(read(job)[0])
    shares = model.tree_.value[:, 0].round(6).tolist()
    _print_by_leaf([",".join(map(str, node)) for node in shares], model.apply(cells))


def explain(job: Job) -> None:
    model, features = joblib.load(job.model), read(job)[0]
    tree = model.tree_
    reasons = [""] * tree.node_count
    for node in np.flatnonzero(tree.children_left > 0):
        name, threshold = features.columns[tree.feature[node]], tree.threshold[node]
        reasons[tree.children_left[node]] = f"{reasons[node]} and {name} <= {threshold:g}"
        reasons[tree.children_right[node]] = f"{reasons[node]} and {name} > {threshold:g}"
    _print_by_leaf(reasons, model.apply(as_codes(features)))


def evaluate(job: Job) -> None:
    from sklearn import metrics

    features, target = read(job)
    found = joblib.load(job.model).predict(as_codes(features))
    if job.regression:
        print(metrics.r2_score(target, found), metrics.mean_absolute_error(target, found))
    else:
        print(metrics.classification_report(target, found), metrics.confusion_matrix(target, found))


def validate(job: Job, names: tuple[str, ...] = ("tree",)) -> None:
    from sklearn.model_selection import cross_val_score

    features, target = read(job)
    for name in names:
        print(cross_val_score(learner(job, name), as_codes(features), target, n_jobs=THREADS))


def compare(job: Job) -> None:
    validate(job, ("tree", "forest"))


def _print_by_leaf(texts: list[str], leaves: np.ndarray) -> None:
    sys.stdout.write("\n".join(np.array(texts, object)[leaves].tolist()))


_ACTIONS = {job.__name__: job for job in (show, prune, proba, explain, evaluate, validate, compare)}
_JOB = parse()
_ACTIONS[_JOB.action](_JOB)
