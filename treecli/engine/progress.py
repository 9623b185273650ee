"""Report how much of some work is done."""

from functools import partial
from typing import Protocol


class Progress(Protocol):
    """Is told the share of some work that is done, and perhaps how it stands."""

    def __call__(self, done: float, text: str = "") -> None: ...


def unreported(done: float, text: str = "") -> None:
    """The `Progress` of work that nobody watches."""


def divided(progress: Progress, parts: int) -> list[Progress]:
    """One `Progress` for each of several equal parts, which may run at the same time."""
    shares = [0.0] * parts

    def report(part: int, done: float, text: str = "") -> None:
        shares[part] = done
        progress(sum(shares) / parts, text)

    return [partial(report, part) for part in range(parts)]
