"""Chance that follows from the seed and a row's position alone, so that chunks change nothing."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from treecli.arrays import Flags, Ints

# Each use of chance has a stream of its own.
FOLDS, HOLDOUT, BOOTSTRAP, SUBSAMPLE, BIN_EDGES, COLUMNS = range(6)


def _mix(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)


def derive(seed: int, *path: int) -> int:
    """A new seed for each path."""
    digest = blake2b(repr((int(seed), *path)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def draws(seed: int, count: int, first: int = 0) -> NDArray[np.uint64]:
    """A number for each position from `first` on."""
    return _mix(np.arange(first, first + count, dtype=np.uint64) + np.uint64(seed))


def deal(seed: int, rows: int, hands: int) -> Ints:
    """Deal each run of `hands` rows at random, one to a hand. Sorted rows are dealt evenly."""
    runs = -(-rows // hands)
    order = draws(seed, runs * hands).reshape(runs, hands).argsort(axis=1)
    return order.ravel()[:rows].astype(np.int32)


def folds_of(seed: int, rows: int, folds: int) -> Ints:
    return deal(derive(seed, FOLDS), rows, folds)


def hold_out(seed: int, rows: int, share: float) -> Flags:
    """Mark about `share` of the rows: one at random from each run of 1 / `share` rows."""
    count = max(1, min(round(rows * share), rows - 1))
    starts = np.arange(count + 1) * rows // count
    offsets = draws(derive(seed, HOLDOUT), count) % np.diff(starts).astype(np.uint64)
    held = np.zeros(rows, np.bool_)
    held[starts[:-1] + offsets.astype(np.int64)] = True
    return held


def split_off(seed: int, rows: int, kept: Flags | None, share: float) -> tuple[Flags, Flags]:
    """The `kept` rows, or all, parted into those to learn from and those held out."""
    kept = np.ones(rows, np.bool_) if kept is None else kept
    held = kept.copy()
    held[kept] = hold_out(seed, int(np.count_nonzero(kept)), share)
    return kept & ~held, held
