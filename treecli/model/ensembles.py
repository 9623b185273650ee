"""Fit many trees: bagging, forests, AdaBoost and gradient boosting."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from treecli.arrays import Flags, Floats
from treecli.engine.adaboost import AdaBooster, voting
from treecli.engine.bagging import bag
from treecli.engine.boosting import Booster, Boosting
from treecli.engine.ensemble import Ensemble, apply_link
from treecli.engine.kernels.team import Team
from treecli.engine.progress import Progress, divided
from treecli.engine.sampling import folds_of, split_off
from treecli.model.model import Model
from treecli.model.problem import Problem, rules_of
from treecli.model.results import Score
from treecli.model.scores import curve_of, held_out_loss, score_of

# Early stopping waits this many rounds for the held-out loss to fall by this share of its start.
_PATIENCE = 30
_LEAST_GAIN = 3e-4
# Up to this many rows, those held out are worth a second fit that takes them in.
_MOST_ROWS_TO_REFIT = 100_000


@dataclass
class _Fitted:
    """`outputs` are the predictions for the rows that were not kept, where some were not."""

    ensemble: Ensemble
    outputs: Floats | None = None
    scores: dict[int, Score | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def fit_ensemble(problem: Problem, progress: Progress) -> Model:
    options = problem.options
    learn = _LEARNERS[options.model]
    steps = divided(progress, 1 + (options.cv or 0))
    fitted = learn(problem, None, steps[0])
    measured = {trees: score for trees, score in fitted.scores.items() if score}
    score = measured.get(fitted.ensemble.rounds)
    if options.cv:
        folds = folds_of(options.seed, problem.table.rows, options.cv)
        outputs = np.empty((problem.table.rows, max(problem.targets.classes, 1)))
        for fold, step in enumerate(steps[1:]):
            outputs[folds == fold] = learn(problem, folds != fold, step).outputs
        method = f"{options.cv}-fold cross-validation"
        score = score_of(outputs, problem.targets, problem.costs, method)
    return replace(
        problem.model(fitted.ensemble),
        score=score,
        curve=curve_of(measured),
        notes=fitted.notes,
    )


def _status(trees: int, score: Score | None, problem: Problem) -> str:
    if score is None:
        return f"{trees:,} trees"
    figure = f"accuracy {score.value:.1%}" if problem.targets.classes else f"R² {score.value:.3f}"
    return f"{trees:,} trees, {figure}"


def _bag(problem: Problem, kept: Flags | None, progress: Progress) -> _Fitted:
    options, targets = problem.options, problem.targets
    assert options.trees and options.subsample
    is_scored = options.cv is None or kept is not None
    marks = {
        *np.geomspace(1, options.trees, 12).round(),
        *range(0, options.trees, -(-options.trees // 10)),
    }
    sums = np.zeros((len(targets.values) * is_scored, max(targets.classes, 1)))
    votes = np.zeros(len(sums))
    trees, scores, score = [], {}, None
    for tree, in_bag, leaves in bag(
        problem.columns,
        targets,
        rules_of(options),
        trees=options.trees,
        share=options.subsample,
        kept=kept,
        seed=options.seed,
        jobs=problem.jobs,
        find_leaves=is_scored,
    ):
        trees.append(tree)
        if leaves is not None:
            rows = np.flatnonzero(~in_bag if kept is None else ~kept)
            sums[rows] += tree.value.take(leaves[rows], axis=0)
            votes[rows] += 1
        if kept is None and len(trees) in marks and (seen := votes > 0).any():
            outputs = sums[seen] / votes[seen, None]
            score = score_of(outputs, targets.take(seen), problem.costs, "out-of-bag rows")
            scores[len(trees)] = score
        progress(len(trees) / options.trees, _status(len(trees), score, problem))
    return _Fitted(
        Ensemble.averaging(*trees), None if kept is None else sums[~kept] / len(trees), scores
    )


def _adaboost(problem: Problem, kept: Flags | None, progress: Progress) -> _Fitted:
    options, targets, notes = problem.options, problem.targets, []
    assert options.trees and options.learning_rate
    with Team(problem.jobs) as team:
        plant = problem.columns.planter(rules_of(options), targets.classes, team)
        booster = AdaBooster(plant, targets, kept, options.learning_rate, options.seed)
        for number in range(1, options.trees + 1):
            if reason := booster.add_round():
                notes.append(f"AdaBoost stopped at round {number}, whose tree {reason}.")
                break
            progress(number / options.trees, _status(number, None, problem))
    ensemble = voting(booster.trees)
    outputs = (
        None if kept is None else apply_link("softmax", booster.votes[~kept] / ensemble.divisor)
    )
    return _Fitted(ensemble, outputs, notes=tuple(notes))


def _boost(problem: Problem, kept: Flags | None, progress: Progress) -> _Fitted:
    options, rows = problem.options, problem.table.rows
    assert options.trees
    if not options.holdout:
        return _run_boosting(problem, kept, None, kept, options.trees, progress)
    grown_on, held = split_off(options.seed, rows, kept, options.holdout)
    refits = rows <= _MOST_ROWS_TO_REFIT
    steps = divided(progress, 1 + refits)
    trial = _run_boosting(problem, grown_on, held, kept, options.trees, steps[0])
    rounds, tried = trial.ensemble.rounds, len(trial.scores)
    note = f"Early stopping kept {rounds:,} of {tried:,} rounds"
    if tried == options.trees and rounds > tried - _PATIENCE:
        note += ", and the held-out loss was still falling: more --trees may help"
    if not refits:
        return replace(trial, notes=(f"{note}.",))
    final = _run_boosting(problem, kept, None, kept, rounds, steps[1])
    notes = (f"{note}. They were then fitted again on all rows.",)
    return replace(final, scores=trial.scores, notes=notes)


def _run_boosting(
    problem: Problem,
    grown_on: Flags | None,
    held: Flags | None,
    kept: Flags | None,
    rounds: int,
    progress: Progress,
) -> _Fitted:
    """Boost for `rounds`, or until the loss on the `held` rows stops falling."""
    options, scores = problem.options, {}
    assert options.loss and options.learning_rate and options.subsample
    boosting = Boosting(options.loss, options.learning_rate, options.subsample, options.seed)
    watched = None if held is None else np.flatnonzero(held).astype(np.int32)
    targets = problem.targets if watched is None else problem.targets.take(watched)
    stopper, outputs, score = _Stopper(), None, None
    with Team(problem.jobs) as team:
        rules = rules_of(options)
        booster = Booster(problem.columns, problem.targets, grown_on, rules, boosting, team)
        for number in range(1, rounds + 1):
            booster.add_round()
            if watched is not None:
                predicted = booster.outputs(watched)
                stopper.add(held_out_loss(predicted, targets, options.loss == "absolute"))
                method = f"{len(watched):,} held-out rows, which also chose when to stop"
                scores[number] = score = score_of(predicted, targets, problem.costs, method)
            if kept is not None and number == (stopper.best or rounds):
                outputs = booster.outputs(~kept)
            progress(number / rounds, _status(number, score, problem))
            if stopper.is_done:
                break
    return _Fitted(booster.ensemble(stopper.best or rounds), outputs, scores)


class _Stopper:
    """Finds the round of least loss, and gives up when the loss has long stopped falling."""

    def __init__(self) -> None:
        self.best = 0
        self.is_done = False
        self._losses: list[float] = []
        self._last_gain = 1

    def add(self, loss: float) -> None:
        losses = self._losses
        losses.append(loss)
        if not self.best or loss < losses[self.best - 1]:
            self.best = len(losses)
        if loss < losses[self._last_gain - 1] - _LEAST_GAIN * losses[0]:
            self._last_gain = len(losses)
        self.is_done = len(losses) - self._last_gain >= _PATIENCE


_LEARNERS: dict[str, Callable[[Problem, Flags | None, Progress], _Fitted]] = {
    "bagging": _bag,
    "forest": _bag,
    "adaboost": _adaboost,
    "boost": _boost,
}
