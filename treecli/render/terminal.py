"""Styled lines for a terminal, and plain ones for a pipe. Users' text is never read as markup."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from treecli.render.literal import printable

# Pieces of text, each with a rich style such as "bold" or "".
Line = list[tuple[str, str]]

_EIGHTHS = " ▏▎▍▌▋▊▉"
_GAP = ("  ", "")


def make_console(stderr: bool = False) -> Console:
    """A console that reads no markup, and that neither wraps nor cuts piped text."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if is_terminal else 1_000_000,
    )


def room(console: Console) -> int | None:
    """The width that lines must fit, if there is one."""
    return console.width if console.is_terminal else None


def plain(line: Line) -> str:
    return printable("".join([text for text, _ in line])).rstrip(" ")


def print_lines(console: Console, lines: Iterable[Line]) -> None:
    lines = iter(lines)
    while batch := list(islice(lines, 500)):
        if console.color_system is None:
            console.file.write("".join([plain(line) + "\n" for line in batch]))
            continue
        segments = [
            segment
            for line in batch
            for segment in (
                *(Segment(printable(text), Style.parse(style or "none")) for text, style in line),
                Segment.line(),
            )
        ]
        console.print(Segments(segments), crop=False)


def text_width(text: str) -> int:
    text = printable(text)
    return len(text) if text.isascii() else cell_len(text)


def width(line: Line) -> int:
    return text_width("".join([text for text, _ in line]))


def padded(line: Line, cells: int, right: bool = False) -> Line:
    padding = (" " * (cells - width(line)), "")
    return [padding, *line] if right else [*line, padding]


def table(rows: Sequence[Sequence[Line]], align: str) -> Iterator[Line]:
    """Aligned columns. `align` has "<" or ">" for each."""
    widths = [max(width(row[column]) for row in rows) for column in range(len(align))]
    for row in rows:
        line: Line = []
        for cell, cells, side in zip(row, widths, align, strict=True):
            line += [*padded(cell, cells, side == ">"), _GAP]
        yield line[:-1]


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> Iterator[Line]:
    """A table of plain cells under a dim header."""
    cells = [[[(cell, "")] for cell in row] for row in rows]
    return table([[[(name, "dim")] for name in header], *cells], align)


def wrap(text: str, cells: int | None) -> list[str]:
    """`text` broken at spaces, or inside a word that is too long, with nothing left out."""
    if cells is None or text_width(text) <= cells:
        return [text]
    lines = [""]
    for word in printable(text).split(" "):
        if lines[-1] and text_width(f"{lines[-1]} {word}") <= cells:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, cells)
    return lines[1:]


def paragraph(text: str, cells: int | None, style: str = "") -> list[Line]:
    return [[(part, style)] for part in wrap(text, cells)]


def bar(share: float, cells: int) -> str:
    whole, eighths = divmod(round(max(share, 0) * cells * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()
