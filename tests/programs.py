"""Run the installed program as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
PROGRAMS = Path(sys.executable).parent
TREECLI = str(PROGRAMS / "treecli")


def run(*command, folder=None, **environment):
    """The finished process, with this environment's programs first on its PATH."""
    return subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"} | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
    )
