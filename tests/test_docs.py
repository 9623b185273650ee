"""The generated pages are fresh, and every example works as it is written."""

import doctest
import re
import shutil

import pandas as pd
import pytest

from man.generate import generated, pages
from tests.programs import ROOT, SAMPLES, TREECLI, run

# The examples in commands.md are those of `--help`, which are run from the commands themselves.
WRITTEN = [
    path
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if path not in generated()
]


def examples(path):
    """Each example's language and text, in order."""
    blocks = re.findall(r"^( *)```(\w*)\n(.*?)^\1```$", path.read_text("utf-8"), re.M | re.S)
    assert {language for _, language, _ in blocks}.isdisjoint({"bash", "shell", "py", "console"})
    return [
        (language, re.sub(f"(?m)^{indent}", "", text))
        for indent, language, text in blocks
        if language in ("sh", "python")
    ]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_in_shell(script):
    done = run("bash", "-ec", script)
    # A pipeline's status is only that of its last command.
    failed = done.returncode or re.search("^(Error:|Traceback)", done.stderr, re.M)
    assert not failed, f"{script}\n{done.stderr}"


@pytest.mark.parametrize("path", [x for x in WRITTEN if examples(x)], ids=lambda path: path.name)
def test_the_examples_of_a_page_run_from_top_to_bottom(path, scratch):
    names = {}
    for language, text in examples(path):
        if language == "sh":
            run_in_shell(text)
        elif text.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(text, {}, path.name, str(path), 0)
            session.globs = names
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
        else:
            exec(compile(text, path, "exec"), names)


@pytest.fixture(scope="module")
def help_files(tmp_path_factory):
    """The files that the examples in `--help` speak of."""
    folder = tmp_path_factory.mktemp("help")
    shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)
    assert run(TREECLI, "train", "penguins.csv", folder=folder).returncode == 0
    shutil.copy(folder / "penguins.joblib", folder / "churn.joblib")
    for name in ("new.csv", "new.csv.gz", "part-1.csv", "part-2.csv"):
        pd.read_csv(SAMPLES / "penguins.csv").to_csv(folder / name, index_label="id")
    return folder


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.title)
def test_every_help_has_examples_that_run(page, scratch, help_files):
    shutil.copytree(help_files, scratch, dirs_exist_ok=True)
    assert any(page.name in example for example in page.examples)
    run_in_shell("\n".join(page.examples))


def test_the_man_pages_and_the_command_reference_are_fresh():
    paths = [*ROOT.glob("man/*.1"), ROOT / "docs" / "commands.md"]
    assert {path: path.read_text("utf-8") for path in paths} == generated(), "run `make man`"


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
@pytest.mark.parametrize("page", pages(), ids=lambda page: page.title)
def test_a_man_page_sets_without_warnings_and_loses_no_option_or_example(page, tmp_path):
    path = tmp_path / "page.1"
    path.write_text(generated()[ROOT / "man" / f"{page.title}.1"])
    done = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=250n", path)
    assert done.stderr == ""
    for text in (*page.examples, *(names for names, _ in page.options)):
        assert text in done.stdout


@pytest.mark.parametrize("path", WRITTEN, ids=lambda path: path.name)
def test_links_lead_to_files_that_exist(path):
    prose = re.sub(r"(?s)```.*?```", "", path.read_text("utf-8"))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []
