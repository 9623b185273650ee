"""Report how much of some work is done."""

from collections.abc import Callable
from functools import partial

Progress = Callable[[float], None]
"""Is told the share of some work that is done. It may raise to stop the work."""


def unreported(done: float) -> None:
    """The `Progress` of work that nobody watches."""


def divided(progress: Progress, parts: int) -> list[Progress]:
    """One `Progress` for each of several equal parts, which may run at the same time."""
    shares = [0.0] * parts

    def report(part: int, done: float) -> None:
        shares[part] = done
        progress(sum(shares) / parts)

    return [partial(report, part) for part in range(parts)]
