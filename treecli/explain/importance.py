"""How much of a model's fit each column accounts for."""

import numpy as np

from treecli.arrays import Floats
from treecli.engine.tree import Tree
from treecli.explain.outcomes import is_rule_list
from treecli.explain.rules import listed_rules
from treecli.model.model import Model


def split_gains(tree: Tree) -> Floats:
    """The fall in weighted impurity at each node; 0 at a leaf."""
    total = tree.weight * tree.impurity
    below = np.bincount(tree.parent[1:], total[1:], tree.size)
    return np.where(tree.is_leaf, 0, np.maximum(total - below, 0))


def importances(model: Model, tree: int | None = None) -> list[tuple[str, float]]:
    """The columns that matter, most important first, with shares that sum to 1.

    A split credits its column with its gain, and each surrogate with the gain times its adjusted
    agreement. A rule of a rule list credits each of its columns with the rows that it decides.
    """
    columns = model.schema.features
    credit = np.zeros(len(columns))
    if is_rule_list(model):
        for rule in listed_rules(model):
            credit[[condition.column for condition in rule.conditions]] += rule.rows
    else:
        for member in model.ensemble.trees if tree is None else [model.ensemble.trees[tree]]:
            gains, splits, surrogates = split_gains(member), ~member.is_leaf, member.surrogates
            if model.options.model == "adaboost" and gains.any():
                # Each round weighs the rows anew, so only the tree's vote is comparable.
                gains *= member.value.max() / gains.sum()
            credit += np.bincount(member.splits.column[splits], gains[splits], len(columns))
            np.add.at(
                credit, surrogates.splits.column, gains[surrogates.node] * surrogates.adjusted
            )
    order, total = np.argsort(-credit, kind="stable").tolist(), credit.sum()
    return [(columns[index].name, float(credit[index] / total)) for index in order if credit[index]]
