"""What was true of a row at each split on its way to a leaf, in words."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from treecli.arrays import Floats, Ints, Longs
from treecli.data.schema import UNSEEN as UNSEEN_CODE
from treecli.data.schema import Column
from treecli.engine.routing import BY_FALLBACK, BY_MISSING, Routes, decisions
from treecli.engine.tree import Tree
from treecli.explain.conditions import (
    FIRST_CATEGORY,
    UNSEEN,
    Branches,
    Condition,
    Step,
    all_categories,
)
from treecli.explain.wording import Wording

Keys = NDArray[np.uint64]

# More ways to choose a branch, beside those of routing.
_BY_UNSEEN = -3
_BY_RARE = -4
_EVENTS = {
    BY_MISSING: "is missing",
    _BY_UNSEEN: "is an unseen category",
    _BY_RARE: "is a category that the split does not list",
}
# Memory must stay level however many rows pass.
_MOST_REMEMBERED = 100_000


def mixed(keys: Keys) -> Keys:
    """Spread the bits of hash keys, so that sums of different keys differ."""
    keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return (keys ^ (keys >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


class Paths:
    """Words the ways through one tree. Rows that were decided alike share the work."""

    def __init__(self, tree: Tree, columns: Sequence[Column]) -> None:
        self.tree = tree
        self.columns = columns
        self._branches = Branches(tree, columns)
        self._categorical = [x for x in tree.used_columns() if columns[x].kind == "category"]
        self._wording = Wording(columns)
        self._texts: dict[int, str] = {}
        # For each node met so far, the way there and its words by column, if tests decide it all.
        self._direct: dict[int, tuple[Step, dict[int, str]]] = {0: (Step(0, 0, None, {}), {})}
        self._detour_words = cache(self._word_detour)

    def keys(self, features: Floats, routes: Routes) -> Keys:
        """A key for each part of `routes`. Parts with the same key have the same words."""
        keys = routes.detour.copy()
        detoured = np.flatnonzero(keys)
        for column in self._categorical:
            unseen = detoured[features[column, routes.row[detoured]] == UNSEEN_CODE]
            keys[unseen] = mixed(keys[unseen] + np.uint64(column + 1))
        return mixed(keys) + routes.leaf.astype(np.uint64)

    def texts(self, features: Floats, rows: Longs, leaves: Ints, keys: Keys) -> list[str]:
        """The words for each (row, leaf), whose keys are distinct."""
        if len(self._texts) > _MOST_REMEMBERED:
            self._texts.clear()
        wanted = keys.tolist()
        new = [place for place, key in enumerate(wanted) if key not in self._texts]
        if new:
            worded = self._word(features, rows[new], leaves[new])
            self._texts.update(zip(keys[new].tolist(), worded, strict=True))
        return [self._texts[key] for key in wanted]

    def _word(self, features: Floats, rows: Longs, leaves: Ints) -> list[str]:
        if self.tree.size == 1:
            return ["the tree has no splits"] * len(rows)
        # The steps that no test decided, found from the leaves up.
        found, ways, nodes = [], np.arange(len(rows)), leaves
        while len(nodes):
            parents = self.tree.parent[nodes]
            hows = self._hows(features, rows[ways], parents)
            found.append(np.stack([ways, nodes, hows])[:, hows != 0])
            ways, nodes = ways[parents > 0], parents[parents > 0]
        steps = np.hstack(found[::-1])
        ways, nodes, hows = steps[:, np.argsort(steps[0], kind="stable")]
        detours = list(map(self._detour_words, nodes.tolist(), hows.tolist()))
        ends = np.cumsum(np.bincount(ways, minlength=len(rows))).tolist()
        texts = []
        for leaf, start, end in zip(leaves.tolist(), [0, *ends], ends, strict=False):
            # What happened in place of a column's test takes the place of its words.
            instead: dict[int, str] = {}
            for column, text in dict.fromkeys(detours[start:end]):
                instead[column] = f"{instead[column]} and {text}" if column in instead else text
            words = (self._direct.get(leaf) or self._reach(leaf))[1]
            texts.append(" and ".join((words | instead).values()))
        return texts

    def _hows(self, features: Floats, rows: Longs, nodes: Ints) -> Ints:
        branches, hows = decisions(self.tree, features, rows, nodes)
        fell_back = np.flatnonzero(hows == BY_FALLBACK)
        if not len(fell_back):
            return hows
        at = nodes[fell_back]
        # Where the fallback is fixed, the branch's own condition covers the rare categories.
        is_fixed = (branches[fell_back] >= 0) & ~np.isin(at, self.tree.surrogates.node)
        is_unseen = features[self.tree.splits.column[at], rows[fell_back]] == UNSEEN_CODE
        hows[fell_back] = np.where(is_unseen, _BY_UNSEEN, np.where(is_fixed, 0, _BY_RARE))
        return hows

    def _reach(self, leaf: int) -> tuple[Step, dict[int, str]]:
        above = [self.tree.parent.item(leaf)]
        while above[-1] not in self._direct:
            above.append(self.tree.parent.item(above[-1]))
        for node in reversed(above):
            step, words = self._direct[node]
            column = self.tree.splits.column.item(node)
            for child in self._branches.below(step):
                text = self._wording.alone(self._of_a_present_cell(child.path[column]))
                self._direct[child.node] = (child, {**words, column: text})
        return self._direct[leaf]

    def _word_detour(self, child: int, how: int) -> tuple[int, str]:
        """The column whose test did not decide the step to `child`, and what did."""
        node = self.tree.parent.item(child)
        column = self.tree.splits.column.item(node)
        if how < 0:
            return column, f"{self.columns[column].name} {_EVENTS[how]}"
        side = self._branches.tests(node)[how][child - self.tree.first_child.item(node)]
        return column, f"{self._wording.alone(self._of_a_present_cell(side))} (as a surrogate)"

    def _of_a_present_cell(self, condition: Condition) -> Condition:
        """The condition without its talk of cells that this row does not have."""
        if self.columns[condition.column].kind != "category":
            return Condition(condition.column, condition.low, condition.high)
        states = condition.sure & -FIRST_CATEGORY
        others = all_categories(self.columns[condition.column]) & ~states
        if others.bit_count() < states.bit_count():
            states |= UNSEEN
        return Condition(condition.column, sure=states, possible=states)
