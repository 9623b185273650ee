"""`--algorithm c45` beside J48 with its defaults."""

import csv
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.in_process import train
from benchmarks.markdown import print_header, print_row
from treecli.model.model import Model

TABLES = (
    *("weather.nominal", "weather.numeric", "contact-lenses", "iris", "labor", "vote", "soybean"),
    *("breast-cancer", "diabetes", "glass", "ionosphere", "credit-g"),
)


@dataclass
class Node:
    """One of J48's. `label` is a column, or for a leaf "class (rows/errors)"."""

    label: str = ""
    branches: dict[str, "Node"] = field(default_factory=dict)

    def leaves(self) -> list["Node"]:
        return [leaf for child in self.branches.values() for leaf in child.leaves()] or [self]


def report(examples: Path, folder: Path) -> None:
    print_header("table", "J48's leaves", "treecli's", "with empty branches", "differences")
    tables = {name: examples / f"{name}.arff" for name in TABLES}
    tables["glass, RI × 100,000"] = _scaled(tables["glass"], folder / "scaled.arff")
    for name, arff in tables.items():
        data = folder / f"{arff.stem}.csv"
        rows, declared = _read_arff(arff)
        rows.to_csv(data, index=False)
        options = ["--algorithm=c45", "--cv=0", "--task=classification", "--keep-case", "--na=?"]
        options += [f"--feature={column}" for column in rows.columns[:-1]]
        options += [f"--categorical={column}" for column in rows.columns[:-1] if column in declared]
        model, theirs = train(data, *options), _j48(arff)
        leaves = model.tree.leaves
        differences = "; ".join(_differences(model, 0, theirs, rows, "root")) or "none"
        empty = _empty_branches(model, declared)
        print_row([name, len(theirs.leaves()), leaves, leaves + empty, differences])


def _scaled(arff: Path, path: Path) -> Path:
    """With the first column in a smaller unit: J48 takes values within 0.00001 as equal."""
    text = arff.read_text("latin-1")
    path.write_text(re.sub(r"(?m)^[\d.]+(?=,)", lambda x: f"{float(x[0]) * 1e5:.0f}", text))
    return path


def _read_arff(path: Path) -> tuple[pd.DataFrame, dict[str, int]]:
    """The cells as text, and how many categories each column declares."""
    text = re.sub(r"(?m)^\s*%.*$", "", path.read_text("latin-1")).replace("\t", " ")
    head, body = re.split(r"(?i)@data", text)
    columns = re.findall(r"(?i)@attribute +'?([^' ]+)'? *(?:\{(.*)\})?", head)
    lines = filter(None, map(str.strip, body.splitlines()))
    cells = csv.reader(lines, quotechar="'", skipinitialspace=True)
    declared = {name: listed.count(",") + 1 for name, listed in columns if listed}
    return pd.DataFrame(cells, columns=[name for name, _ in columns]), declared


def _j48(arff: Path) -> Node:
    command = ["weka", "-c", "weka.classifiers.trees.J48", "--", "-t", arff, "-g"]
    graph = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    nodes = {"0": Node()}
    for start, end, quoted in re.findall(r'N(\d+)(?:->N(\d+))? \[label="(.*?)"', graph):
        if end:
            nodes[end] = nodes[start].branches[quoted.strip("'")] = Node()
        else:
            nodes[start].label = quoted.strip("'")
    return nodes["0"]


def _empty_branches(model: Model, declared: dict[str, int]) -> int:
    """J48 gives every declared category a branch, and treecli only those that have rows."""
    tree = model.tree
    return sum(
        declared[model.schema.features[tree.splits.column[node]].name] - tree.child_count[node]
        for node in np.flatnonzero(np.isnan(tree.splits.threshold))
    )


def _differences(
    model: Model, node: int, theirs: Node, rows: pd.DataFrame, path: str
) -> Iterator[str]:
    """Where the trees first part on each path."""
    tree = model.tree
    if tree.is_leaf[node]:
        label = model.schema.classes[tree.value[node].argmax()]
        if theirs.branches or not _same_leaf(theirs, label, tree.weight[node]):
            yield f"{path}: {label} ({tree.weight[node]:.2f}) for J48's {theirs.label}"
        return
    column = model.schema.features[tree.splits.column[node]]
    if column.name != theirs.label:
        yield f"{path}: {column.name} for J48's {theirs.label}"
        return
    if column.kind == "category":
        codes, branches = tree.splits.categories(node)
        ours = {f"= {column.categories[x]}": y for x, y in zip(codes, branches, strict=True)}
    else:
        ours = {test: branch for branch, test in enumerate(theirs.branches)}
        # J48 lowers a midpoint to the largest value in the whole table that is not above it.
        cells = pd.to_numeric(rows[column.name], errors="coerce")
        cut = cells[cells <= tree.splits.threshold[node]].max()
        if not np.isclose(cut, float(next(iter(ours)).removeprefix("<= ")), rtol=0, atol=1e-6):
            yield f"{path}: {column.name} <= {cut:g} for J48's {next(iter(ours))}"
            return
    for test, child in theirs.branches.items():
        below = f"{path} / {column.name} {test}"
        if test in ours:
            yield from _differences(model, tree.first_child[node] + ours[test], child, rows, below)
        elif not child.label.endswith("(0.0)"):
            yield f"{below}: no branch for J48's {child.label}"


def _same_leaf(theirs: Node, label: str, weight: float) -> bool:
    their_label, their_weight = re.fullmatch(r"(.*) \(([\d.]+).*", theirs.label).groups()
    return their_label == label and abs(float(their_weight) - weight) < 0.011
