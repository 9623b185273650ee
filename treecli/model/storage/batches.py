"""Trees in batches, so that thousands of small trees cost no more calls than one large one."""

from collections.abc import Iterator, Sequence

from treecli.engine.tree import Tree

# A batch's arrays stay in the processor's cache while they are packed or checked.
_BATCH_NODES = 1 << 16


def batches(trees: Sequence[Tree]) -> Iterator[Sequence[Tree]]:
    """Runs of trees whose arrays can be joined end to end."""
    first = nodes = 0
    for index, tree in enumerate(trees):
        if nodes >= _BATCH_NODES or tree.value.shape[1:] != trees[first].value.shape[1:]:
            yield trees[first:index]
            first, nodes = index, 0
        nodes += tree.size
    if trees:
        yield trees[first:]
