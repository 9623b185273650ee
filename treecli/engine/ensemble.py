"""Trees and the rule that combines them. A single tree is an ensemble of one."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from treecli.arrays import Floats, Ints
from treecli.engine.rule_list import first_values
from treecli.engine.tree import Tree

Link = Literal["identity", "logistic", "softmax", "first"]
# So many rows pass through one tree before the next is fetched.
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A row's prediction is `link((base + the sum of its leaves' values) / divisor)`.

    Trees are added in order. Tree t adds to the outputs from `first_output[t]` on: a forest's
    trees add to all of them, a boosted tree to one. `logistic` turns one output, the log-odds of
    the second class, into two probabilities. `first` adds nothing up: see `rule_list.py`.
    """

    trees: tuple[Tree, ...]
    base: Floats
    first_output: Ints
    divisor: float = 1.0
    link: Link = "identity"

    @classmethod
    def averaging(cls, *trees: Tree) -> Self:
        outputs = trees[0].value.shape[1]
        return cls(trees, np.zeros(outputs), np.zeros(len(trees), np.int32), float(len(trees)))

    @property
    def rounds(self) -> int:
        """The number of trees, where a round of one tree for each class counts once."""
        return int(np.count_nonzero(self.first_output == 0))

    def used_columns(self) -> Ints:
        return np.unique(np.concatenate([tree.used_columns() for tree in self.trees]))

    def sums(self, features: Floats) -> Floats:
        """(rows, outputs) before the link."""
        # Imported here so that reading a model needs no kernel.
        from treecli.engine.routing import add_values

        sums = np.tile(self.base, (features.shape[1], 1))
        for tree, first in zip(self.trees, self.first_output.tolist(), strict=True):
            add_values(tree, features, sums[:, first : first + tree.value.shape[1]])
        return sums / self.divisor

    def outputs(self, features: Floats, jobs: int = 1) -> Floats:
        """(rows, classes) probabilities, or (rows, 1) numbers."""
        if features.shape[1] > _BLOCK_ROWS:
            from treecli.engine.threads import in_threads

            blocks = np.array_split(features, -(-features.shape[1] // _BLOCK_ROWS), axis=1)
            return np.concatenate(in_threads(self.outputs, blocks, jobs))
        if self.link == "first":
            return first_values(self.trees, features)
        return apply_link(self.link, self.sums(features))


def apply_link(link: Link, sums: Floats) -> Floats:
    if link == "identity":
        return sums
    if link == "logistic":
        sums = np.column_stack([np.zeros(len(sums)), sums])
    powers = np.exp(sums - sums.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
