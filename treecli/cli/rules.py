"""`treecli rules`."""

import click

from treecli.cli.writing import choose_format, write_lines, write_text
from treecli.files import refuse_own_input

_SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json"}


@click.command()
@click.argument("source", metavar="MODEL", type=click.Path(allow_dash=True))
@click.option("--format", "named_format", type=click.Choice(["text", *_SUFFIXES.values()]))
@click.option("-o", "--output", type=click.Path(allow_dash=True), default="-")
def rules(source: str, named_format: str | None, output: str) -> None:
    """List a model's if-then rules."""
    form = choose_format(named_format, output, _SUFFIXES)
    refuse_own_input(output, [source])

    from treecli.explain.rules import model_rules
    from treecli.model.storage import load_model
    from treecli.render.json_text import rules_json
    from treecli.render.rules_table import rules_csv, rules_markdown
    from treecli.render.rules_text import rule_lines

    model = load_model(source)
    listed = model_rules(model)
    if form == "text":
        write_lines(output, lambda *look: rule_lines(listed, *look))
    elif form == "json":
        write_text(output, rules_json(model, listed, {}))
    else:
        table = rules_csv if form == "csv" else rules_markdown
        write_text(output, table(listed[0].outcomes, listed))
