"""Runs every example in the manual. A `text` block after a `python` block is what that prints."""

import doctest
import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
matplotlib.use("Agg")


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, printed in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(code, names)
        assert lines(capsys.readouterr().out) == lines(printed)
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8", verbose=False).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^):#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


def test_the_swiss_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "swiss.py"))
    printed = capsys.readouterr().out
    assert printed.startswith("Start:  AIC=190.69\n") and "Step:  AIC=189.86\n" in printed
    assert re.findall(r"Best size by (\w+): (\d)", printed) == [("adjr2", "5"), ("cp", "4"), ("bic", "4")]
