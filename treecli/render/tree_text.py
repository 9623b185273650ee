"""A tree as indented lines, with each node's figures in columns beside it."""

from collections.abc import Iterator
from itertools import accumulate

from treecli.explain.conditions import Branches, Step
from treecli.explain.outcomes import Outcomes, count_text, counted, percent
from treecli.explain.summary import footnotes
from treecli.explain.wording import Wording
from treecli.render.palette import ACCENT, class_colour
from treecli.render.terminal import (
    Line,
    bar,
    paragraph,
    table,
    text_width,
    width,
    wrap,
)

_BAR = 10
_MOST_CLASS_COLUMNS = 4
_NARROWEST_LABELS = 36
# Longer labels push their own figures to the right, not those of every node.
_WIDEST_PIPED_LABELS = 90
_MOST_PIPED_GUIDES = 60


def tree_lines(
    outcomes: Outcomes,
    max_depth: int | None,
    cells: int | None,
    colour: bool,
    surrogates: bool = False,
) -> Iterator[Line]:
    """Lines that fit `cells`, if that is given. No node and no part of a label is left out."""
    tree, columns = outcomes.tree, outcomes.model.schema.features
    branches, wording = Branches(tree, columns), Wording(columns)
    leaves_below = tree.sum_upwards(tree.is_leaf.astype(float))
    steps, labels = [], []
    for step in branches.walk(max_depth):
        label = wording.alone(step.condition) if step.condition else "all rows"
        if step.depth == max_depth and not tree.is_leaf[step.node]:
            label += f" … {counted(leaves_below[step.node], 'leaf', 'leaves')}"
        steps.append(step._replace(path={}))
        labels.append(label)

    id_cells = max(len(str(tree.ids[-1])), 2)
    wanted = max(3 * step.depth + text_width(x) for step, x in zip(steps, labels, strict=True))
    label_cells = min(wanted, _WIDEST_PIPED_LABELS)
    figures = _figures(outcomes, steps, 2 if colour else 1)
    if cells is not None:
        for detail in (1, 0, None):
            label_cells = min(wanted, cells - id_cells - 4 - width(figures[0]))
            if label_cells >= min(wanted, _NARROWEST_LABELS) or detail is None:
                break
            figures = _figures(outcomes, steps, detail)
        label_cells = max(label_cells, min(wanted, 24))
    most_guides = _MOST_PIPED_GUIDES if cells is None else max((label_cells - 18) // 3, 2)

    yield [(f"{'id':>{id_cells}}  {'':{label_cells}}  ", "dim"), *figures[0]]
    continues: list[bool] = []
    parents = [*tree.parent.tolist(), None]
    for step, label, beside in zip(steps, labels, figures[1:], strict=True):
        node = step.node
        if step.depth:
            continues[step.depth - 1 :] = [parents[node] == parents[node + 1]]
        is_open = not tree.is_leaf[node] and step.depth != max_depth
        guide, under = _guides(continues, most_guides)
        first, *rest = wrap(label, cells and label_cells - len(guide))
        under += "│ " if is_open else "  "
        if rest:
            rest = wrap(" ".join(rest), max(label_cells - len(under), 8))
        yield [
            (f"{tree.ids[node]:>{id_cells}}  {guide}", "dim"),
            (first + " " * max(label_cells - len(guide) - text_width(first), 0) + "  ", ""),
            *beside,
        ]
        under = " " * (id_cells + 2) + under
        yield from ([(under, "dim"), (part, "")] for part in rest)
        if surrogates and is_open and (text := surrogates_text(branches, wording, node)):
            parts = wrap(text, cells and max(cells - len(under), 8))
            yield from ([(under + part, "dim")] for part in parts)
    if notes := footnotes(tree, wording):
        yield []
        yield from (line for note in notes for line in paragraph(note, cells, "dim"))


def surrogates_text(branches: Branches, wording: Wording, node: int) -> str:
    """A node's surrogates, each worded as the way into the first branch."""
    tree = branches.tree
    if not branches.has_surrogates(node):
        return ""
    listed = [
        f"{wording.alone(sides[0])} ({percent(tree.surrogates.score[test])})"
        for sides, test in zip(branches.tests(node)[1:], tree.surrogates.at(node), strict=True)
    ]
    first, majority = (tree.ids[tree.children(node)[side]] for side in (0, tree.missing[node]))
    return f"surrogates, to {first}: {'; '.join(listed)}. With none, to {majority}"


def _guides(continues: list[bool], most: int) -> tuple[str, str]:
    """The lines that lead to a node, and those that pass below it."""
    if not continues:
        return "", ""
    shown, start = continues, ""
    if (depth := len(continues)) > most:
        # Far down, the guides start again from the margin, and the depth is written out.
        shown = continues[depth - 1 - (depth - most - 1) % max(most - 2, 1) :]
        start = f"‹{depth}›".ljust(6)
    outer = "".join(["│  " if more else "   " for more in shown[:-1]])
    turn, below = ("├─ ", "│  ") if shown[-1] else ("└─ ", "   ")
    return start + outer + turn, " " * len(start) + outer + below


def _figures(outcomes: Outcomes, steps: list[Step], detail: int) -> list[Line]:
    """A header, then the columns beside each node. Detail 2 has bars, and 0 the fewest figures."""
    classes = outcomes.classes
    header = ["rows", outcomes.heading]
    align = "><" if classes and outcomes.tree.value.shape[1] > 1 else ">>"
    if outcomes.kind == "number":
        header, align = [*header, outcomes.spread_name], align + ">"
    cells: list[Line] = [[(name, "dim")] for name in header]
    if detail == 2 and outcomes.kind != "term":
        cells, align = [*cells, []], align + "<"
    if outcomes.kind == "shares" and detail == 0:
        cells, align = [*cells, [("share", "dim")]], align + ">"
    elif outcomes.kind == "shares" and len(classes) <= _MOST_CLASS_COLUMNS:
        cells += [[(name, class_colour(code))] for code, name in enumerate(classes)]
        align += ">" * len(classes)
    elif outcomes.kind == "shares":
        cells, align = [*cells, [("largest shares", "dim")]], align + "<"
    return list(table([cells, *(_node_cells(outcomes, x.node, detail) for x in steps)], align))


def _node_cells(outcomes: Outcomes, node: int, detail: int) -> list[Line]:
    tree, classes = outcomes.tree, outcomes.classes
    is_leaf = tree.is_leaf[node]
    style = "" if is_leaf else "dim"
    colour = class_colour(outcomes.labels[node]) if classes else ""
    text = outcomes.text(node) if is_leaf or outcomes.kind != "term" else ""
    cells = [
        [(count_text(tree.rows.item(node)), style)],
        [(text, f"bold {colour}" if is_leaf else style)],
    ]
    if outcomes.kind == "number":
        cells.append([(outcomes.spread_text(node), style)])
        if detail == 2:
            cells.append([(bar(0.01 + 0.99 * outcomes.positions[node], _BAR), ACCENT)])
    if outcomes.kind != "shares":
        return cells
    shares = tree.value[node].tolist()
    if detail == 2:
        cells.append(_class_bar(shares))
    if detail == 0:
        cells.append([(percent(shares[outcomes.labels[node]]), style)])
    elif len(classes) <= _MOST_CLASS_COLUMNS:
        cells += [[(percent(share), style)] for share in shares]
    else:
        largest = (f"{classes[code]}: {percent(x)}" for code, x in outcomes.commonest(node, 3))
        cells.append([(", ".join(largest), style)])
    return cells


def _class_bar(shares: list[float]) -> Line:
    ends = [0, *(round(total * _BAR) for total in accumulate(shares))]
    return [
        ("▆" * (ends[code + 1] - ends[code]), class_colour(code))
        for code in range(len(shares))
        if ends[code + 1] > ends[code]
    ]
