"""Markdown tables."""

from collections.abc import Iterable


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|---" * len(names) + "|")
