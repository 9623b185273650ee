"""The check that a folder of kernels has been compiled."""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from treecli.errors import TreecliError


def require_compiled(package_file: str) -> None:
    """Refuse to go on if a kernel beside `package_file` has no compiled form."""
    for source in Path(package_file).parent.glob("[!_]*.py"):
        if not any(source.with_suffix(suffix).exists() for suffix in EXTENSION_SUFFIXES):
            raise TreecliError(
                "treecli's kernels are not compiled: run `make` or `pip install .` in the checkout"
            )
