"""Compare treecli's trees, node by node, with those of Weka's J48 and of rpart.

    python -m benchmarks.references

It needs Debian's `weka` and `r-cran-rpart`, whose own example tables it uses.
"""

import tempfile
from pathlib import Path

import click

from benchmarks import reference_j48, reference_rpart


@click.command(help=__doc__)
@click.option(
    "--weka-examples",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="/usr/share/doc/weka/examples",
    show_default=True,
)
def main(weka_examples: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        reference_j48.report(weka_examples, Path(folder))
        print()
        reference_rpart.report(Path(folder))


if __name__ == "__main__":
    main()
