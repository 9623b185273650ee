"""Grow a few small trees that add up, under one budget of splits (FIGS; Tan and others, 2022).

Each step makes the one split that helps most, at a leaf of any tree or as the root of a new one.
"""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from treecli.arrays import Flags, Floats, Ints, Longs
from treecli.engine.ensemble import Ensemble
from treecli.engine.inputs import Rules, Targets
from treecli.engine.kernels.team import Team
from treecli.engine.planter import Columns
from treecli.engine.refitting import JointFit, contrasts
from treecli.engine.routing import stops
from treecli.engine.tree import NO_COLUMN, Alternatives, Splits, Tree

# So many of the most promising splits are judged again, with every leaf fitted anew.
_SHORTLIST = 4
# With many classes, a leaf is searched for this many of them, those most in doubt there.
_CLASSES_SEARCHED = 3
# A gain below this share of the first is rounding.
_NOTHING = 1e-12


@dataclass(eq=False)
class _Node:
    """`members` marks every row that reaches a leaf, whether it is learned from or not."""

    members: Flags | None
    rows: int
    weight: float
    depth: int = 0
    stump: Tree | None = None
    number: int = 0
    gain: float = 0.0
    children: list["_Node"] = field(default_factory=list)


class SumGrower:
    """The size limits in `rules` hold for each tree, and `l2` restrains the gaps of the splits."""

    def __init__(
        self,
        columns: Columns,
        features: Floats,
        targets: Targets,
        kept: Flags | None,
        rules: Rules,
        team: Team,
    ) -> None:
        self._features, self._rules = features, rules
        self._kept = np.ones(features.shape[1], np.bool_) if kept is None else kept
        self._unit = 1.0
        if targets.weights is not None:
            # The penalty is in rows, whatever the unit of the weights.
            self._unit = float(targets.weights[self._kept].mean())
            targets = targets.reweighted(targets.weights / self._unit)
        self._weights = np.where(self._kept, 1.0 if targets.weights is None else targets.weights, 0)
        one_split = replace(
            rules, criterion="mse", max_depth=1, max_leaves=None, min_impurity_decrease=0.0
        )
        self._plant = columns.planter(one_split, 0, team)
        self._fit = JointFit(targets, self._weights, rules.l2)
        self._least_gain = rules.min_impurity_decrease * self._weights.sum()
        self._trees = [[self._new_root()]]
        self.splits = 0

    def add_split(self) -> bool:
        """False if no split gains anything."""
        best, most = None, self._least_gain
        judged = 0
        for nodes, leaf, stump in self._proposals():
            assert leaf.members is not None
            rows = np.flatnonzero(leaf.members)
            branches = stops(stump, self._features).take(rows) - 1
            gain = self._fit.gain(rows, branches)
            if gain > most * (1 + 1e-9):
                best, most = (nodes, leaf, stump, rows, branches), gain
            judged += gain > 0
            if judged == _SHORTLIST:
                break
        if best is None:
            return False
        self._least_gain = max(self._least_gain, most * _NOTHING)
        self._divide(*best, most)
        return True

    def outputs(self, rows: Flags) -> Floats:
        """(rows, outputs) as the sum so far would predict them."""
        return self._fit.predictions()[self._fit.group[rows]]

    def ensemble(self) -> Ensemble:
        trees = tuple(self._built(nodes[0]) for nodes in self._trees[:-1] or self._trees)
        return Ensemble(trees, self._fit.base, np.zeros(len(trees), np.int32), link=self._fit.link)

    def _new_root(self) -> _Node:
        return self._node(np.ones_like(self._kept), 0)

    def _node(self, members: Flags, depth: int) -> _Node:
        rows = int(np.count_nonzero(members & self._kept))
        return _Node(members, rows, float((self._weights * members).sum()), depth)

    def _may_split(self, nodes: list[_Node], node: _Node) -> bool:
        rules = self._rules
        return (
            node.rows >= max(rules.min_samples_split, 2 * rules.min_samples_leaf)
            and (rules.max_depth is None or node.depth < rules.max_depth)
            and (rules.max_leaves is None or len(nodes) < 2 * rules.max_leaves - 1)
        )

    def _proposals(self) -> list[tuple[list[_Node], _Node, Tree]]:
        """Each leaf's best split of what is left to explain, the most promising first."""
        fit = self._fit
        leaves: dict[int, list[tuple[list[_Node], _Node, Flags]]] = {}
        for nodes in self._trees:
            for node in nodes:
                if node.members is None or not self._may_split(nodes, node):
                    continue
                kept, outputs = node.members & self._kept, [0]
                if fit.outputs > 1:
                    doubts = fit.doubts(np.flatnonzero(kept))
                    outputs = np.argsort(-doubts, kind="stable")[:_CLASSES_SEARCHED].tolist()
                for output in outputs:
                    leaves.setdefault(output, []).append((nodes, node, kept))
        found = []
        for output, places in leaves.items():
            slopes = fit.slopes(output)
            for nodes, node, kept in places:
                stump = self._plant(slopes, kept).tree
                if stump.size > 1:
                    sums = stump.value[:, 0] * stump.weight
                    scores = sums**2 / (stump.weight + self._rules.l2).clip(1e-300)
                    found.append((scores[0] - scores[1:].sum(), nodes, node, stump))
        return [proposal[1:] for proposal in sorted(found, key=lambda proposal: proposal[0])]

    def _divide(
        self, nodes: list[_Node], leaf: _Node, stump: Tree, rows: Longs, branches: Ints, gain: float
    ) -> None:
        self.splits += 1
        leaf.members, leaf.stump, leaf.number, leaf.gain = None, stump, self.splits, gain
        for branch in range(2):
            members = np.zeros_like(self._kept)
            members[rows[branches == branch]] = True
            leaf.children.append(self._node(members, leaf.depth + 1))
        nodes += leaf.children
        if nodes is self._trees[-1]:
            self._trees.append([self._new_root()])
        self._fit.add_split(rows, branches, np.array([child.weight for child in leaf.children]))

    def _built(self, root: _Node) -> Tree:
        """A node's value is the mean of its leaves', and impurities fall by the splits' gains."""
        nodes, values = [root], [np.zeros(self._fit.outputs)]
        for place, node in enumerate(nodes):
            if node.children:
                shares = contrasts(np.array([child.weight for child in node.children]))
                values.extend(values[place] + np.outer(shares, self._fit.coefficients[node.number]))
                nodes.extend(node.children)
        stumps = [node.stump for node in nodes]
        weight = np.array([node.weight for node in nodes])
        tree = Tree(
            child_count=np.array([len(node.children) for node in nodes], np.int32),
            splits=_joined([x.splits.take(np.array([0])) if x else _NO_TEST for x in stumps]),
            missing=np.array([x.missing[0] if x else 0 for x in stumps], np.int32),
            fallback=np.array([x.fallback[0] if x else 0 for x in stumps], np.int32),
            missing_seen=np.array([bool(x and x.missing_seen[0]) for x in stumps]),
            rows=np.array([node.rows for node in nodes], float),
            weight=weight * self._unit,
            impurity=np.zeros(len(nodes)),
            value=np.array(values),
            ids=np.arange(len(nodes), dtype=np.int32),
            surrogates=_surrogates(stumps),
        )
        return replace(tree, impurity=tree.sum_upwards(np.array([n.gain for n in nodes])) / weight)


_NO_TEST = Splits(np.full(1, NO_COLUMN, np.int32), np.zeros(1), np.zeros(1, np.int32))


def _joined(parts: list[Splits]) -> Splits:
    return Splits(*(np.concatenate([getattr(x, f.name) for x in parts]) for f in fields(Splits)))


def _surrogates(stumps: list[Tree | None]) -> Alternatives:
    parts = [
        stump.surrogates.renumbered(np.array([node], np.int32))
        for node, stump in enumerate(stumps)
        if stump
    ] or [Alternatives()]
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("node", "flipped", "score", "adjusted")
    }
    return Alternatives(splits=_joined([part.splits for part in parts]), **arrays)
