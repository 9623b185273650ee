"""The cache outside the checkout, and the peers' own Python environment in it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "treecli-benchmarks"
PEER_SCRIPTS = Path(__file__).parent / "peers"

_PEERS = CACHE / "peers"
_REQUIREMENTS = PEER_SCRIPTS / "requirements.txt"
# scikit-learn 1.10 needs 3.12, and the other peers are late with wheels for the newest Python.
_VERSIONS = ("3.12", "3.13", "3.14")


@cache
def peer_python() -> Path:
    """The Python that has the peers, which are installed on first use."""
    python = _PEERS / "bin" / "python"
    installed = _PEERS / "installed.txt"
    wanted = _REQUIREMENTS.read_text()
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing the peers in {_PEERS}", file=sys.stderr)
        if not python.exists():
            subprocess.run([_base_python(), "-m", "venv", _PEERS], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        installed.write_text(wanted)
    return python


def _base_python() -> str:
    for candidate in _candidates():
        if subprocess.run([candidate, "-V"], capture_output=True).returncode == 0:
            return candidate
    sys.exit("The peers need Python 3.12 or later: put it on PATH, or name it in PEER_PYTHON.")


def _candidates() -> Iterator[str]:
    if "PEER_PYTHON" in os.environ:
        yield os.environ["PEER_PYTHON"]
    for version in _VERSIONS:
        if found := shutil.which(f"python{version}"):
            yield found
        # pyenv's stand-in on PATH fails for a version that is installed and not selected.
        if shutil.which("pyenv"):
            prefix = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True)
            if prefix.returncode == 0:
                yield f"{prefix.stdout.strip()}/bin/python"
