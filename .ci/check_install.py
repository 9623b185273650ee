"""Install treecli as a user would, and use it outside the checkout.

Usage: check_install.py [wheel] [sdist] [git]. The wheel is built from the sdist, so it checks both
archives. `git` installs the last commit.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "sdist", "git")

SESSION = """
treecli train penguins.csv --criterion gini --max-depth 4
treecli show penguins.joblib
treecli show penguins.joblib -o penguins.html
treecli rules penguins.joblib
treecli prune penguins.joblib --max-leaves 3
treecli predict penguins.pruned.joblib penguins.csv --bare -o scored.csv
test "$(sort -u scored.csv | xargs)" = "Adelie Chinstrap Gentoo prediction"
test -s venv/share/man/man1/treecli-train.1
"""


def run(*command: object, **options: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def requirement(way: str, folder: Path) -> str:
    """What to hand to pip."""
    if way == "git":
        return f"git+{ROOT.as_uri()}"
    only = ["--sdist"] if way == "sdist" else []
    run(sys.executable, "-m", "build", "--quiet", *only, "--outdir", folder, ROOT)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        refuse(archive.getnames(), ".c", ".so")
    if way == "sdist":
        return str(sdist)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        refuse(archive.namelist(), ".c")
    return str(wheel)


def refuse(names: list[str], *suffixes: str) -> None:
    if strays := [name for name in names if name.endswith(suffixes)]:
        sys.exit(f"generated files were packed: {', '.join(strays)}")


def check(way: str, folder: Path) -> None:
    programs = folder / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--quiet", requirement(way, folder))
    shutil.copy(ROOT / "sample_data" / "penguins.csv", folder)
    environment = {"PATH": f"{programs}:{os.defpath}"}
    run("sh", "-ec", SESSION, cwd=folder, env=environment)


if __name__ == "__main__":
    for way in sys.argv[1:] or WAYS:
        if way not in WAYS:
            sys.exit(__doc__)
        with tempfile.TemporaryDirectory() as folder:
            check(way, Path(folder))
        print(f"treecli installs and runs from: {way}")
