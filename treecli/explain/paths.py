"""What was true of a row at each split on its way to a leaf, in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecli.arrays import Floats, Ints, Longs
from treecli.data.schema import UNSEEN as UNSEEN_CODE
from treecli.data.schema import Column
from treecli.engine.routing import BY_FALLBACK, BY_MISSING, Routes, decisions
from treecli.engine.tree import Tree
from treecli.explain.conditions import FIRST_CATEGORY, UNSEEN, Branches, Condition, all_categories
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
_MOST_REMEMBERED = 300_000


class _Facts(NamedTuple):
    """What is known of a row at one node, by (column, role), and the facts one step further."""

    conditions: dict[tuple[int, int], Condition]
    words: dict[tuple[int, int], str]
    further: dict[tuple[int, int], "_Facts"]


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
        self._forget()

    def _forget(self) -> None:
        self._root = _Facts({}, {}, {})
        self._texts: dict[int, str] = {}
        self._wording = Wording(self.columns)
        self._conditions: dict[tuple[int, int], list[Condition]] = {}
        self._remembered = 0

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
        if self._remembered > _MOST_REMEMBERED:
            self._forget()
        wanted = keys.tolist()
        new = [place for place, key in enumerate(wanted) if key not in self._texts]
        if new:
            worded = self._word(features, rows[new], leaves[new])
            self._texts.update(zip(keys[new].tolist(), worded, strict=True))
            self._remembered += len(new)
        return [self._texts[key] for key in wanted]

    def _word(self, features: Floats, rows: Longs, leaves: Ints) -> list[str]:
        # Every (way, node) pair below the root, by way and then from the top down.
        ways, nodes = [np.arange(len(rows))], [leaves]
        while len(nodes[-1]):
            going = self.tree.parent[nodes[-1]] > 0
            ways.append(ways[-1][going])
            nodes.append(self.tree.parent[nodes[-1][going]])
        way, node = np.concatenate(ways[::-1]), np.concatenate(nodes[::-1])
        if self.tree.size == 1:
            return ["the tree has no splits"] * len(rows)
        order = np.argsort(way, kind="stable")
        way, node = way[order], node[order]
        hows = self._hows(features, rows[way], self.tree.parent[node])
        steps = list(zip(node.tolist(), hows.tolist(), strict=True))
        texts, start = [], 0
        for end in np.cumsum(np.bincount(way)).tolist():
            facts = self._root
            for step in steps[start:end]:
                facts = facts.further.get(step) or self._learn(facts, *step)
            texts.append(" and ".join(facts.words.values()))
            start = end
        return texts

    def _hows(self, features: Floats, rows: Longs, nodes: Ints) -> Ints:
        branches, hows = decisions(self.tree, features, rows, nodes)
        fell_back = np.flatnonzero(hows == BY_FALLBACK)
        at = nodes[fell_back]
        # Where the fallback is fixed, the branch's own condition covers the rare categories.
        is_fixed = (branches[fell_back] >= 0) & ~np.isin(at, self.tree.surrogates.node)
        is_unseen = features[self.tree.splits.column[at], rows[fell_back]] == UNSEEN_CODE
        hows[fell_back] = np.where(is_unseen, _BY_UNSEEN, np.where(is_fixed, 0, _BY_RARE))
        return hows

    def _learn(self, facts: _Facts, child: int, how: int) -> _Facts:
        node = self.tree.parent.item(child)
        conditions = facts.conditions
        if how < 0:
            column = self.tree.splits.column.item(node)
            key, text = (column, how), f"{self.columns[column].name} {_EVENTS[how]}"
        else:
            if (node, how) not in self._conditions:
                sides = self._branches.tests(node)[how] if how else self._branches.at(node)
                self._conditions[node, how] = sides
            condition = self._conditions[node, how][child - self.tree.first_child.item(node)]
            key = (condition.column, min(how, 1))
            condition = condition.within(conditions.get(key))
            conditions = {**conditions, key: condition}
            text = self._wording.alone(self._of_a_present_cell(condition))
            text += " (as a surrogate)" if how else ""
        self._remembered += 1
        facts.further[child, how] = _Facts(conditions, {**facts.words, key: text}, {})
        return facts.further[child, how]

    def _of_a_present_cell(self, condition: Condition) -> Condition:
        """The condition without its talk of cells that this row does not have."""
        states = condition.sure & -FIRST_CATEGORY
        others = all_categories(self.columns[condition.column]) & ~states
        if others.bit_count() < states.bit_count():
            states |= UNSEEN
        return Condition(condition.column, condition.low, condition.high, states, states)
