"""Refuse options that contradict each other, and fill in the rest. Imports no numpy."""

import math
from dataclasses import fields, replace
from typing import get_args

from treecli.data.schema import Task
from treecli.errors import UsageError
from treecli.model import options as choices
from treecli.model.options import Criterion, Missing, Pruning, TrainOptions

FEWEST_ROWS_TO_PRUNE = 50
MOST_ROWS_FOR_TEN_FOLDS = 100_000

_CHOICES = {
    "model": choices.Learner,
    "algorithm": choices.Algorithm,
    "criterion": choices.Criterion,
    "missing": choices.Missing,
    "prune": choices.Pruning,
    "prune_cost": choices.PruneCost,
    "select": choices.Selection,
}
_RANGES = {
    "max_depth": (0, math.inf),
    "max_leaves": (1, math.inf),
    "min_samples_split": (2, math.inf),
    "min_samples_leaf": (1, math.inf),
    "min_impurity_decrease": (0, math.inf),
    "alpha": (0, math.inf),
    "shrink": (0, math.inf),
    "confidence": (1e-9, 0.5),
    "holdout": (0.01, 0.5),
    "cv": (0, 1000),
}
# The options that belong to one way of pruning.
PRUNING_OF: dict[str, Pruning] = {
    "alpha": "cost-complexity",
    "select": "cost-complexity",
    "prune_cost": "cost-complexity",
    "confidence": "pessimistic",
    "holdout": "reduced-error",
}
_CRITERION_OF: dict[str, Criterion] = {"cart": "gini", "id3": "entropy", "c45": "gain-ratio"}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given(options: TrainOptions) -> list[str]:
    """The names of the options that differ from their defaults."""
    plain = TrainOptions()
    return [f.name for f in fields(options) if getattr(options, f.name) != getattr(plain, f.name)]


def check_range(name: str, value: float | None) -> None:
    low, high = _RANGES[name]
    if value is not None and not (low <= value <= high and value < math.inf):
        span = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise UsageError(f"{flag(name)} must be {span}, not {value}")


def check(options: TrainOptions) -> None:
    """The refusals that need no data."""
    for name in given(options):
        value = getattr(options, name)
        if name in _CHOICES and value not in get_args(_CHOICES[name]):
            raise UsageError(f"{flag(name)} must be one of {', '.join(get_args(_CHOICES[name]))}")
        if name in _RANGES and value != "auto":
            check_range(name, value)
    if options.cv == 1:
        raise UsageError("--cv needs at least 2 folds; 0 turns validation off")
    factors = options.class_weight.values() if isinstance(options.class_weight, dict) else ()
    if not all(1e-20 < factor < 1e20 for factor in (*factors, *options.cost.values())):
        raise UsageError("class weights and costs must be positive numbers")
    _check_tree(options)


def _check_tree(options: TrainOptions) -> None:
    method = _named_pruning(options)
    for name in given(options):
        if PRUNING_OF.get(name, method) != method:
            raise UsageError(f"{flag(name)} belongs to --prune {PRUNING_OF[name]}, not {method}")
    if options.alpha is not None and options.select:
        raise UsageError("--alpha sets the size and --select searches for it: give only one")
    if options.cv == 0 and method == "cost-complexity" and options.alpha is None:
        raise UsageError("cost-complexity pruning needs --alpha or cross-validation, not --cv 0")
    if options.cv == 0 and options.shrink == "auto":
        raise UsageError("--shrink auto needs cross-validation, not --cv 0: give a number")
    if options.algorithm != "cart" and options.missing == "surrogate":
        raise UsageError(
            f"surrogates mimic two-way splits, and {options.algorithm} makes multi-way ones: "
            "use --algorithm cart, or --missing fractional"
        )


def _named_pruning(options: TrainOptions) -> Pruning:
    """The way of pruning that the options ask for, by name or through an option of its own."""
    if options.prune != "auto":
        return options.prune
    return next((PRUNING_OF[name] for name in given(options) if name in PRUNING_OF), "auto")


def implied_task(options: TrainOptions, task: Task | None) -> Task | None:
    """The task that was named, or that the criterion implies."""
    if options.criterion:
        implied: Task = "regression" if options.criterion in ("mse", "mae") else "classification"
        if task not in (None, implied):
            others = "mse or mae" if task == "regression" else "gini, entropy or gain-ratio"
            raise UsageError(f"--criterion {options.criterion} is for {implied}: use {others}")
        task = implied
    if task == "regression":
        _check_regression(options, "")
    return task


def _check_regression(options: TrainOptions, hint: str) -> None:
    refusals = {
        f"--algorithm {options.algorithm}": options.algorithm != "cart" and "--algorithm cart",
        "pessimistic pruning": _named_pruning(options) == "pessimistic" and "--prune reduced-error",
        "--prune-cost error": options.prune_cost == "error" and "--prune-cost impurity",
        "--class-weight": options.class_weight is not None and "--weight",
        "--cost": bool(options.cost) and "--weight",
    }
    for what, remedy in refusals.items():
        if remedy:
            raise UsageError(f"{what} is for classes, not for regression: use {remedy}{hint}")


def resolve(options: TrainOptions, task: Task, rows: int) -> tuple[TrainOptions, list[str]]:
    """The options with every default filled in, and notes on those that a user may not expect."""
    check(options)
    if task == "regression":
        _check_regression(options, ", or --task classification")
    implied_task(options, task)
    folds = options.cv
    if folds is None:
        folds = 10 if rows <= MOST_ROWS_FOR_TEN_FOLDS else 5
    folds = min(folds, rows) if rows > 1 else 0
    method, notes = _pruning(options, rows, folds)
    by_validation = method == "cost-complexity" and options.alpha is None
    c45 = options.algorithm == "c45"
    missing: Missing = "fractional" if c45 else "learn"
    criterion = "mse" if task == "regression" else _CRITERION_OF[options.algorithm]
    least_leaf = 2 if c45 else 3 if by_validation and options.prune == "auto" else 1
    return replace(
        options,
        criterion=options.criterion or criterion,
        missing=options.missing or missing,
        min_samples_split=options.min_samples_split or 2,
        min_samples_leaf=options.min_samples_leaf or least_leaf,
        prune=method,
        prune_cost=options.prune_cost or "impurity",
        select=(options.select or "one-se") if by_validation else None,
        confidence=(options.confidence or 0.25) if method == "pessimistic" else None,
        holdout=(options.holdout or 1 / 3) if method == "reduced-error" else None,
        cv=folds,
    ), notes


def _pruning(options: TrainOptions, rows: int, folds: int) -> tuple[Pruning, list[str]]:
    method = _named_pruning(options)
    if rows < 2:
        return "none", []
    if method != "auto":
        return method, []
    if options.algorithm == "c45":
        return "pessimistic", []
    if options.algorithm == "id3" or options.max_depth is not None or options.max_leaves:
        return "none", []
    if rows < FEWEST_ROWS_TO_PRUNE:
        why = f"under {FEWEST_ROWS_TO_PRUNE} rows are too few for cross-validation to pick a size"
        return "none", [f"Not pruned: {why}."]
    if not folds:
        return "none", ["Not pruned: with --cv 0 nothing picks a size. --max-depth sets one."]
    return "cost-complexity", []
