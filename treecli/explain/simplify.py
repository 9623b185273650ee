"""Turn a tree's rules into a short ordered list, after C4.5's rules (Quinlan, 1993).

1. Each leaf's rule sheds conditions for as long as its pessimistic error rate does not rise.
2. The rules are ordered, the most reliable on the rows still uncovered first.
3. Every rule, and every condition, that saves fewer errors than it costs to read is dropped.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecli.arrays import Flags, Floats
from treecli.data.schema import Column
from treecli.data.table import Table
from treecli.engine.ensemble import Ensemble
from treecli.engine.kernels.covering import Coverage
from treecli.engine.rule_list import first_matches
from treecli.errors import UsageError
from treecli.explain.chains import chain
from treecli.explain.conditions import MISSING, UNSEEN, Condition, Path, all_categories, codes_in
from treecli.explain.outcomes import counted, is_single_tree, percent
from treecli.explain.rules import leaf_rules
from treecli.model.model import Model

MOST_LEAVES = 100_000
# One bit is kept for each row and condition. Past this many, a sample of the rows is used.
_MOST_BITS = 1 << 32
# The normal deviate of C4.5's 25% confidence level.
_Z = 0.6745
# The errors that a condition must save. The price rises in steps, so that the weakest go first.
_PRICES = (0.0, 0.2, 0.4, 0.4)

Bits = NDArray[np.uint64]


class _Rule(NamedTuple):
    label: int
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Simplified:
    """A rule list beside the tree that it came from. The scores are accuracies on `rows` rows."""

    model: Model
    rows: int
    sampled_rows: int
    conditions: int
    tree_rules: int
    tree_conditions: int
    score: float
    tree_score: float
    agreement: float


def check_simplifiable(model: Model) -> None:
    if not is_single_tree(model):
        raise UsageError("--simplify needs a single tree: train one with --model tree")
    if not model.schema.classes:
        raise UsageError("--simplify needs classes; shorten a regression tree with `treecli prune`")
    if model.tree.leaves > MOST_LEAVES:
        raise UsageError(
            f"--simplify takes up to {MOST_LEAVES:,} leaves and this tree has "
            f"{model.tree.leaves:,}: use `treecli prune` first"
        )


def simplify(model: Model, table: Table) -> Simplified:
    """Rows of a class that the model does not know count in the scores, and choose no rule."""
    check_simplifiable(model)
    columns, leaves = model.schema.features, leaf_rules(model)
    has_gaps = [bool(np.isnan(cells).any()) for cells in table.features]
    numbers: dict[Condition, int] = {}
    rules = []
    for leaf in leaves:
        parts = (x for whole in leaf.conditions for x in _parts(columns, whole, has_gaps))
        rules.append(_Rule(leaf.label, tuple(numbers.setdefault(x, len(numbers)) for x in parts)))
    conditions = list(numbers)

    known = np.flatnonzero(table.target >= 0)
    sample = np.random.default_rng(0).permutation(known)[: _MOST_BITS // (len(conditions) + 1)]
    search = _Search(model, table, np.sort(sample), conditions)
    shed = list(dict.fromkeys(map(search.generalised, rules)))
    chosen = search.shortest(search.ordered([rule for rule in shed if rule.parts]))

    paths: list[Path] = [{} for _ in chosen]
    for path, rule in zip(paths, chosen, strict=True):
        for part in (conditions[number] for number in rule.parts):
            path[part.column] = part.within(path.get(part.column))
    listed = _rule_list(model, table, known, [[*path.values()] for path in [*paths, {}]])
    before, after = (x.decide(x.ensemble.outputs(table.features)) for x in (model, listed))
    result = Simplified(
        model=listed,
        rows=table.rows,
        sampled_rows=len(sample) if len(sample) < len(known) else table.rows,
        conditions=sum(map(len, paths)),
        tree_rules=len(leaves),
        tree_conditions=sum(len(leaf.conditions) for leaf in leaves),
        score=float(np.average(after == table.target, weights=table.weights)),
        tree_score=float(np.average(before == table.target, weights=table.weights)),
        agreement=float(np.mean(before == after)),
    )
    return replace(result, model=replace(listed, notes=_notes(result)))


def _notes(result: Simplified) -> tuple[str, ...]:
    rules = counted(len(result.model.ensemble.trees) - 1, "rule")
    notes = (
        f"This list is a new model: {rules} with {counted(result.conditions, 'condition')}, from "
        f"the tree's {result.tree_rules:,} with {result.tree_conditions:,}.",
        f"It agrees with the tree on {percent(result.agreement, 1)} of {result.rows:,} rows. Its "
        f"accuracy there is {percent(result.score, 1)} against the tree's "
        f"{percent(result.tree_score, 1)}, which is optimistic, since those rows chose the rules.",
    )
    if result.sampled_rows < result.rows:
        return (
            *notes,
            f"To save memory, a sample of {result.sampled_rows:,} rows chose the rules.",
        )
    return notes


def _parts(
    columns: tuple[Column, ...], condition: Condition, has_gaps: list[bool]
) -> Iterator[Condition]:
    """A condition as parts that can be dropped one by one: each bound, and "is not missing"."""
    index, low, high, sure = condition[:4]
    column, present = columns[index], 0
    if column.kind == "category":
        present = UNSEEN | all_categories(column)
    if has_gaps[index] and not sure & MISSING:
        yield Condition(index, sure=present, possible=present, met_missing=True)
        sure |= MISSING
    part = Condition(index, sure=sure, possible=sure, met_missing=has_gaps[index])
    if column.kind == "category":
        yield part
    if low > -inf:
        yield part._replace(low=low)
    if high < inf:
        yield part._replace(high=high)


def _weights(model: Model, table: Table, rows: np.ndarray) -> Floats:
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    if model.class_weights is not None:
        weights = weights * model.class_weights[table.target[rows].astype(np.int64)]
    return weights / weights.mean()


def _rule_list(model: Model, table: Table, rows: np.ndarray, rules: list[list[Condition]]) -> Model:
    """The list as a model. Each rule gets the class shares of the rows that it decides."""
    columns, classes = model.schema.features, len(model.schema.classes)
    blank = (0.0, np.ones(classes))
    places = first_matches([chain(columns, x, blank, blank) for x in rules], table.features)[rows]
    cells = places * classes + table.target[rows].astype(np.int64)
    weights = np.bincount(cells, _weights(model, table, rows), len(rules) * classes)
    weights = weights.reshape(-1, classes)
    overall = (float(len(rows)), weights.sum(axis=0) / weights.sum())
    counts = np.bincount(places, minlength=len(rules)).tolist()
    chains = tuple(
        chain(columns, rule, overall, (count, own / own.sum() if own.any() else overall[1]))
        for rule, count, own in zip(rules, counts, weights, strict=True)
    )
    ensemble = Ensemble(chains, np.zeros(classes), np.zeros(len(chains), np.int32), link="first")
    return replace(model, ensemble=ensemble, rows=len(rows), score=None, pruning=None)


def _passes(column: Column, condition: Condition, cells: Floats, is_missing: Flags) -> Flags:
    if column.kind == "category":
        # An unseen category's code is -1, which picks the last entry.
        listed = np.zeros(len(column.categories) + 1, np.bool_)
        listed[codes_in(condition.sure)], listed[-1] = True, condition.sure & UNSEEN
        passes = listed[np.where(is_missing, 0, cells).astype(np.intp)] & ~is_missing
    else:
        passes = cells > condition.low if condition.low > -inf else cells <= condition.high
    return passes | is_missing if condition.sure & MISSING else passes


def _pessimistic(errors: float, weight: float) -> float:
    """An upper limit on the error rate: Wilson's, with a continuity correction."""
    if errors + 0.5 >= weight:
        return 1.0
    errors += 0.5
    spread = _Z * sqrt(errors * (1 - errors / weight) + _Z**2 / 4)
    return (errors + _Z**2 / 2 + spread) / (weight + _Z**2)


class _Search:
    """The three steps, on sets of rows held as bits."""

    def __init__(
        self, model: Model, table: Table, rows: np.ndarray, conditions: list[Condition]
    ) -> None:
        self.target = table.target[rows].astype(np.int64)
        self.weights = _weights(model, table, rows)
        costs = 1 - np.eye(len(model.schema.classes)) if model.costs is None else model.costs
        # A row counts as much as the worst mistake on it costs, so that rates stay within 0 and 1.
        costs = costs - costs.min(axis=1, keepdims=True)
        self.stakes = self.weights * costs.max(axis=1)[self.target]
        scale = self.stakes.mean() or 1.0
        self.stakes, self.costs = self.stakes / scale, np.ascontiguousarray(costs.T) / scale
        self.everyone = self._packed(np.ones(len(rows), np.bool_))
        self.passes = np.empty((len(conditions), len(self.everyone)), np.uint64)
        index = -1
        for number in sorted(range(len(conditions)), key=lambda at: conditions[at].column):
            if index != conditions[number].column:
                index = conditions[number].column
                cells = table.features[index, rows]
                column, is_missing = model.schema.features[index], np.isnan(cells)
            self.passes[number] = self._packed(
                _passes(column, conditions[number], cells, is_missing)
            )
        self.coverage = Coverage(self.passes, self.target, self.weights, self.costs)

    @staticmethod
    def _packed(flags: Flags) -> Bits:
        packed = np.zeros(-(-len(flags) // 64), "<u8")
        packed.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
        return packed

    def _rows(self, bits: Bits) -> np.ndarray:
        return np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]

    def _cover(self, rule: _Rule) -> Bits:
        return np.bitwise_and.reduce(self.passes[list(rule.parts)]) & self.everyone

    def _tally(self, rule: _Rule, among: Bits, amounts: Floats) -> list[list[float]]:
        return self.coverage.tally(np.array(rule.parts, np.int64), among, rule.label, amounts)

    @staticmethod
    def _without(rule: _Rule, place: int) -> _Rule:
        return _Rule(rule.label, rule.parts[:place] + rule.parts[place + 1 :])

    def generalised(self, rule: _Rule) -> _Rule:
        while rule.parts:
            *gained, (errors, weight) = self._tally(rule, self.everyone, self.stakes)
            rates = [_pessimistic(errors + wrong, weight + more) for wrong, more in gained]
            if min(rates) > _pessimistic(errors, weight):
                break
            rule = self._without(rule, rates.index(min(rates)))
        return _Rule(rule.label, tuple(sorted(rule.parts)))

    def ordered(self, rules: list[_Rule]) -> list[_Rule]:
        uncovered, chosen = self.everyone, []
        # A rule's rate is brought up to date only when it reaches the front.
        waiting = [(0.0, place) for place in range(len(rules))]
        while waiting:
            _, place = heapq.heappop(waiting)
            errors, weight = self._tally(rules[place], uncovered, self.stakes)[-1]
            rate = _pessimistic(errors, weight)
            if waiting and rate > waiting[0][0]:
                heapq.heappush(waiting, (rate, place))
            elif weight > errors:
                chosen.append(rules[place])
                uncovered = uncovered & ~self._cover(rules[place])
        return chosen

    def shortest(self, rules: list[_Rule]) -> list[_Rule]:
        """The best list under any likely default: the best classes for all rows or the rest."""
        trials = []
        for default in dict.fromkeys([*self._defaults([]), *self._defaults(rules)]):
            kept = rules
            for price in _PRICES:
                kept, loss = self._thinned(kept, default, price)
            trials.append((loss + price * sum(len(rule.parts) for rule in kept), kept))
        return min(trials)[1]

    def _defaults(self, rules: list[_Rule]) -> list[int]:
        rows = self._rows(self._uncovered(rules)[-1])
        weights = np.bincount(self.target[rows], self.weights[rows], len(self.costs))
        return np.argsort(self.costs @ weights, kind="stable")[:2].tolist()

    def _uncovered(self, rules: list[_Rule]) -> list[Bits]:
        """The rows that reach each rule, and last those that reach the default."""
        reaching = [self.everyone]
        for rule in rules:
            reaching.append(reaching[-1] & ~self._cover(rule))
        return reaching

    def _thinned(self, rules: list[_Rule], default: int, price: float) -> tuple[list[_Rule], float]:
        """One pass from the last rule up. `losses` has each row's under the rules below."""
        losses = self.weights * self.costs[default, self.target]
        kept = []
        for rule, reaching in zip(rules[::-1], self._uncovered(rules)[-2::-1], strict=True):
            while True:
                *gained, (own, otherwise) = self._tally(rule, reaching, losses)
                harms = [mine - theirs for mine, theirs in gained]
                if len(harms) == 1 or min(harms) > price:
                    break
                rule = self._without(rule, harms.index(min(harms)))
            if otherwise - own > price * (len(rule.parts) + 1) + 1e-9:
                kept.append(rule)
                rows = self._rows(self._cover(rule))
                losses[rows] = self.weights[rows] * self.costs[rule.label, self.target[rows]]
        return kept[::-1], float(losses.sum())
