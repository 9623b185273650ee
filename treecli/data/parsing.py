"""Read the cells of a block with pandas, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from treecli.data.cells import NUMBER_MARKERS
from treecli.data.kernels.records import gather
from treecli.data.layout import is_number
from treecli.data.records import Block
from treecli.data.texts import Cells, Texts

Result = TypeVar("Result")

NO_DECIMAL = "\x01"
"""A decimal mark under which only whole numbers are read, while the real one is unknown."""

# Past this, the one thread that reads and writes cannot keep the others busy.
_MOST_THREADS = 8


class _Bytes:
    """What pandas takes for a file. It would decode a `BytesIO` only to encode it again."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self, _size: int = -1) -> bytes:
        data, self._data = self._data, b""
        return data

    def __iter__(self) -> Iterator[bytes]:
        yield self.read()


def parse_cells(
    block: Block,
    columns: Sequence[int],
    as_text: Collection[int] = (),
    decimal: str = NO_DECIMAL,
    na: Sequence[str] = (),
) -> dict[int, Cells]:
    """The columns of a block of sound rows: numbers if all are plain and finite, or else text."""
    if not len(block) or not columns:
        return {column: Texts.of([]) for column in columns}
    text = gather(block.data, block.records, ord(block.layout.delimiter))
    frame = _read_csv(text, block, columns, as_text, decimal, na)
    cells: dict[int, Cells] = {}
    for column, series in frame.items():
        if column in as_text:
            cells[column] = _texts(series)
        elif series.dtype.kind in "iuf":
            numbers = series.to_numpy(np.float64)
            if not np.isinf(numbers).any():
                cells[column] = numbers
    if failed := [column for column in columns if column not in cells]:
        frame = _read_csv(text, block, failed, set(failed), decimal, na)
        cells |= {column: _texts(series) for column, series in frame.items()}
    return cells


def _read_csv(
    text: bytes,
    block: Block,
    columns: Sequence[int],
    as_text: Collection[int],
    decimal: str,
    na: Sequence[str],
) -> Any:
    # A spelling of a marker that is not listed here only sends the column the slow way.
    words = [marker for marker in na or NUMBER_MARKERS if not is_number(marker.strip())]
    markers = list({"", *words, *map(str.lower, words), *map(str.upper, words)})
    texts = [column for column in columns if column in as_text]
    numbers = [column for column in columns if column not in as_text]
    delimiter = block.layout.delimiter
    return pd.read_csv(
        _Bytes(text),
        engine="c",
        sep=delimiter,
        header=None,
        names=range(len(block.layout.names) + 1),
        usecols=columns,
        dtype=dict.fromkeys(texts, object) or None,
        decimal=decimal,
        na_values=dict.fromkeys(numbers, markers) if texts else markers,
        keep_default_na=False,
        skipinitialspace=delimiter != " ",
        skip_blank_lines=False,
        low_memory=False,
    )


def _texts(series: Any) -> Texts:
    return Texts.of(series.to_numpy())


def in_order(
    work: Callable[[Block], Result], blocks: Iterable[Block | None], jobs: int | None = None
) -> Generator[Result, None, None]:
    """`work` on each block, a few at a time. At a None, all results so far are handed over."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = jobs or min(cores or 1, _MOST_THREADS)
    started: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for block in blocks:
            if block is not None:
                started.append(pool.submit(work, block))
            while len(started) > (0 if block is None else threads):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
