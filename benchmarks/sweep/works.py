"""What the sweep times: for each work, treecli's command and that of its nearest peer."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.environment import CACHE, PEER_SCRIPTS
from benchmarks.harness import Bench, Command
from benchmarks.learners import SCRIPTS
from benchmarks.sweep.shapes import Awkward

INTERFACES = ("file", "pipe", "python")
TREES = 10

_COMMANDS_SCRIPT = "scikit_learn_commands.py"
_MANY_CLASSES = 10

Options = dict[str, Any]
Pair = tuple[Command, Command]


@dataclass(frozen=True)
class Learner:
    """The keywords of `treecli.train`, and the action and options of `peers/job.py`."""

    ours: Options
    peer: str
    action: str
    theirs: Options


def learners(shape: Awkward) -> dict[str, Learner]:
    columns = shape.problem.columns
    grown = {"cv": 0, "prune": "none"}
    forest = {"cv": 0, "trees": TREES, "min_samples_leaf": 5}
    their_forest = {"trees": TREES, "leaf": 5}
    # A round grows a tree for each class.
    rounds = 2 if shape.problem.classes > _MANY_CLASSES else TREES
    boost = {"model": "boost", "cv": 0, "trees": rounds, "early_stopping": False, "l2": 0}
    boost |= {"min_samples_leaf": 20, "subsample": 1, "max_features": "all", "learning_rate": 0.1}
    shallow, their_shallow = grown | {"max_depth": 8}, {"depth": 8}

    def tree(ours: Options, theirs: Options) -> Learner:
        return Learner(ours, "scikit-learn", "tree", theirs)

    return {
        "tree": tree(grown, {}),
        "forest": Learner(
            forest | {"model": "forest", "max_features": math.isqrt(columns)},
            "oneDAL",
            "forest",
            their_forest | {"features": math.isqrt(columns)},
        ),
        "boost": Learner(boost, "LightGBM, quantised", "boost", {"trees": rounds}),
        "shallow": tree(shallow, their_shallow),
        "validated": Learner({"cv": 5}, "scikit-learn", "validate", {"leaf": 2}),
        "c45": tree({"cv": 0, "algorithm": "c45"}, {"criterion": "entropy", "leaf": 2}),
        "id3": tree({"cv": 0, "algorithm": "id3"}, {"criterion": "entropy"}),
        "surrogates": tree(shallow | {"missing": "surrogate"}, their_shallow),
        "mae": tree(
            shallow | {"criterion": "mae"}, their_shallow | {"criterion": "absolute_error"}
        ),
        "binned": Learner(
            shallow | {"bins": 255, "min_samples_leaf": 20},
            "LightGBM",
            "boost",
            their_shallow | {"trees": 1, "leaves": 256},
        ),
        "sum": tree({"model": "sum", "cv": 0, "max_splits": 20}, {"leaves": 21}),
        "bagging": Learner(forest | {"model": "bagging"}, "oneDAL", "forest", their_forest),
        "adaboost": Learner(
            {"model": "adaboost", "cv": 0, "trees": TREES},
            "scikit-learn",
            "adaboost",
            {"trees": TREES},
        ),
    }


@dataclass(frozen=True)
class Setting:
    """A table and a way to hand it over."""

    bench: Bench
    shape: Awkward
    rows: int
    interface: str = "file"

    def training(self, name: str) -> Pair:
        learner = learners(self.shape)[name]
        options = self._task | learner.ours
        if self.interface == "python":
            ours = self._in_python("m", json.dumps(options))
        else:
            ours = self._treecli("train", self._data, *_flags(options), "-o", "m")
        return replace(ours, output="m"), self._fitting(learner, "peer")

    def scoring(self, name: str, command: str = "predict", action: str = "predict") -> Pair:
        """The model stays the same at every size, so that only the rows to score grow."""
        learner = learners(self.shape)[name]
        theirs = self._models(name, self.shape.sizes[1] // 10)
        word, *options = command.split()
        if self.interface == "python":
            ours = self._in_python("m")
        else:
            ours = self._treecli(word, "m", self._data, *options)
        return ours, self._job(learner.peer, action, theirs, {})

    def reading_a_tree(self, command: str, action: str) -> Pair:
        """A fully grown tree, whose size follows the rows."""
        theirs = self._models("tree", self.rows)
        word, *options = command.split()
        model = self.bench.folder / "m"
        pipe = model if self.interface == "pipe" else None
        ours = self.bench.treecli(word, "-" if pipe else model, *options, pipe=pipe)
        return ours, replace(self._job("scikit-learn", action, theirs, {}), pipe=None)

    def comparing(self) -> Pair:
        features = math.isqrt(self.shape.problem.columns)
        ours = {"models": "tree,forest", "max_depth": 8, "trees": TREES, "max_features": features}
        theirs = {"depth": 8, "trees": TREES, "features": features}
        return (
            self._treecli("compare", self._data, *_flags(self._task | ours)),
            self._job("scikit-learn", "compare", "peer", theirs),
        )

    @property
    def _task(self) -> Options:
        """Many whole numbers would be taken for amounts."""
        return {"task": "classification"} if self.shape.problem.classes > _MANY_CLASSES else {}

    @property
    def _data(self) -> Path | str:
        return "-" if self._pipe else self.shape.table(self.rows)

    @property
    def _pipe(self) -> Path | None:
        return self.shape.table(self.rows) if self.interface == "pipe" else None

    def _models(self, name: str, rows: int) -> Path:
        """Train treecli's model `m`. The peer's, which is returned, is kept from run to run."""
        source = Setting(self.bench, self.shape, rows)
        (self.bench.folder / "m").unlink(missing_ok=True)
        self.bench.prepare(source.training(name)[0])
        kept = CACHE / "models" / f"{name}-{self.shape.table(rows).name.partition('.')[0]}"
        fitting = source._fitting(learners(self.shape)[name], kept.with_suffix(".draft"))
        if self.bench.includes(fitting) and not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            self.bench.prepare(fitting)
            kept.with_suffix(".draft").rename(kept)
        return kept

    def _treecli(self, *arguments: object) -> Command:
        return self.bench.treecli(*arguments, pipe=self._pipe)

    def _in_python(self, model: str, *options: str) -> Command:
        script = [sys.executable, PEER_SCRIPTS / "treecli_frames.py"]
        reading = json.dumps(self.shape.pandas_keywords)
        return Command("treecli", [*script, self._data, model, reading, *options])

    def _fitting(self, learner: Learner, model: Path | str) -> Command:
        return self._job(learner.peer, learner.action, model, learner.theirs)

    def _job(self, peer: str, action: str, model: Path | str, options: Options) -> Command:
        script, *variant = SCRIPTS[peer]
        if action not in ("tree", "forest", "boost", "adaboost", "predict"):
            script = _COMMANDS_SCRIPT
        task = ["--regression"] if self.shape.regression else []
        options = options | {"reading": json.dumps(self.shape.pandas_keywords)}
        arguments = [action, self._data, model, *variant, *task, *_flags(options)]
        return self.bench.peer(peer.partition(",")[0], script, *arguments, pipe=self._pipe)


def _flags(options: Options) -> list[str]:
    named = {name.replace("_", "-"): value for name, value in options.items()}
    return [f"--no-{n}" if value is False else f"--{n}={value}" for n, value in named.items()]


@dataclass(frozen=True)
class Work:
    """`dealt` names the shapes that each interface meets by default, or has * for all."""

    name: str
    pair: Callable[[Setting], Pair]
    dealt: dict[str, str]
    interfaces: tuple[str, ...] = INTERFACES
    suits: Callable[[Awkward], bool] = lambda _: True


def _training(name: str, suits: Callable[[Awkward], bool] = lambda _: True, **dealt: str) -> Work:
    return Work(name, lambda setting: setting.training(name), dealt, suits=suits)


def _has_classes(shape: Awkward) -> bool:
    return not shape.regression


_SHELL = ("file", "pipe")

WORKS = {
    work.name: work
    for work in (
        _training("tree", file="*", pipe="text", python="dates"),
        _training("forest", file="*", pipe="semicolons", python="gaps"),
        _training("boost", file="*", pipe="gzip", python="categories"),
        Work(
            "predict",
            lambda setting: setting.scoring("shallow"),
            {"file": "*", "pipe": "dates", "python": "text"},
        ),
        _training("validated", file="sorted", pipe="categories", python="text"),
        _training("c45", _has_classes, file="gaps gzip", pipe="sorted", python="categories"),
        _training("id3", _has_classes, file="categories", pipe="gaps", python="sorted"),
        _training("surrogates", file="gzip", pipe="deep", python="gaps"),
        _training(
            "mae",
            lambda shape: shape.regression,
            file="semicolons",
            pipe="dates",
            python="semicolons",
        ),
        # LightGBM would grow a tree for each of more than two classes.
        _training(
            "binned",
            lambda shape: shape.problem.classes <= 2,
            file="text",
            pipe="gaps",
            python="deep",
        ),
        _training("sum", file="dates", pipe="categories", python="deep"),
        _training("bagging", file="sorted", pipe="deep", python="categories"),
        _training("adaboost", _has_classes, file="classes", pipe="gaps", python="gzip"),
        Work(
            "predict-forest",
            lambda setting: setting.scoring("forest"),
            {"file": "gaps", "pipe": "sorted", "python": "classes"},
        ),
        Work(
            "predict-boost",
            lambda setting: setting.scoring("boost"),
            {"file": "categories", "pipe": "text", "python": "gaps"},
        ),
        Work(
            "predict-c45",
            lambda setting: setting.scoring("c45"),
            {"file": "gaps", "pipe": "gzip", "python": "sorted"},
            suits=_has_classes,
        ),
        Work(
            "proba",
            lambda setting: setting.scoring("shallow", "predict --proba", "proba"),
            {"file": "classes", "pipe": "sorted"},
            _SHELL,
            _has_classes,
        ),
        Work(
            "explain",
            lambda setting: setting.scoring("shallow", "predict --explain", "explain"),
            {"file": "gaps", "pipe": "categories"},
            _SHELL,
        ),
        Work(
            "evaluate",
            lambda setting: setting.scoring("shallow", "evaluate", "evaluate"),
            {"file": "classes semicolons", "pipe": "text"},
            _SHELL,
        ),
        Work("compare", Setting.comparing, {"file": "deep", "pipe": "deep"}, _SHELL),
        Work(
            "prune",
            lambda setting: setting.reading_a_tree("prune --alpha 0.001 -o - -q", "prune"),
            {"file": "text", "pipe": "text"},
            _SHELL,
        ),
        Work(
            "show",
            lambda s: s.reading_a_tree("show", "show"),
            {"file": "text", "pipe": "text"},
            _SHELL,
        ),
        Work(
            "rules",
            lambda s: s.reading_a_tree("rules", "show"),
            {"file": "text", "pipe": "text"},
            _SHELL,
        ),
    )
}
