"""Markup is parsed back, and must give the text that went in."""

import pickle
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from rstep import anova, datasets, drop1, lm, regsubsets, step_aic
from rstep.report.grid import Grid
from rstep.report.markup import paragraph, render

HOSTILE = [
    "<script>alert(1)</script>",
    "</td></tr>",
    "a|b",
    r"a\|b",
    "ends in \\",
    "*a* __b__ ~~c~~",
    "`code`",
    "![a](b) [c](d)",
    "$x^2$",
    r"\input{other} \(x\)",
    "50% & #1",
    "&lt;",
    "[3pt]",
    "}{",
    "a--b",
    "1. first",
    "- item",
    "# title",
    "===",
    "007",
    "www.example.org",
]
TAGS = {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td", "span", "b", "strong"}
COMMANDS = {
    "begin",
    "end",
    "hline",
    "noindent",
    "linewidth",
    "textbf",
    "medskip",
    "raggedright",
    "ensuremath",
}
LATEX_WORDS = {
    "textbackslash": "\\",
    "sim": "~",
    "textasciicircum": "^",
    "textbar": "|",
    "textless": "<",
    "textgreater": ">",
    "textasciigrave": "`",
}
CEMENT = datasets.load("cement")


def parsed(text, form):
    if form == "markdown":
        text = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    root = ElementTree.fromstring(f"<div>{text.replace('<br>', '<br/>')}</div>")
    assert {element.tag for element in root.iter()} <= TAGS
    return root


def latex_text(cell):
    """What LaTeX would typeset, for a cell in which nothing is active."""
    text, cell = "", re.sub(r"\\raggedright |\\ensuremath(?=\\sim)", "", cell)
    for word, escaped, braced, plain in re.findall(
        r"\\([a-z]+)\{\}|\\([&%$#_{}])|\{([][*]?)\}|(.)", cell.strip()
    ):
        assert not plain or plain not in "\\&%$#_{}~^<>|[]"
        text += LATEX_WORDS[word] if word else escaped + braced + plain
    return text


def rows(text, form):
    if form == "latex":
        bodies = re.findall(r"\\begin\{tabular\}[^\n]*\n(.*?)\\end\{tabular\}", text, re.S)
        lines = [line for body in bodies for line in body.splitlines() if line != r"\hline"]
        lines = [re.sub(r"\\textbf\{(.*?)\}", r"\1", line.removesuffix(r"\\")) for line in lines]
        return [[latex_text(cell) for cell in re.split(r"(?<!\\)&", line)] for line in lines]
    return [["".join(cell.itertext()).strip() for cell in row] for row in parsed(text, form).iter("tr")]


every_form = pytest.mark.parametrize("form", ["markdown", "latex", "html"])


@pytest.fixture(scope="module")
def reports():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(4 * len(HOSTILE), len(HOSTILE))), columns=HOSTILE)
    data["level"], data["y"] = HOSTILE * 4, data.sum(axis=1) + random.normal(size=len(data))
    fit = step_aic("y ~ .", data=data, steps=1, test="F", trace=0)
    subsets = regsubsets("y ~ level", data, nvmax=None, method="forward")
    return {
        "trace": fit.trace,
        "path": fit.anova,
        "drop1": drop1(lm("y ~ .", data), test="F"),
        "anova": anova(lm("y ~ `a|b`", data), lm("y ~ .", data)),
        "subsets": subsets.table(),
        "stars": subsets.summary(),
    }


@every_form
def test_names_stay_text_in_labels_headers_and_cells(form):
    for name in HOSTILE:
        assert rows(render(Grid([name], {name: [name]}, "frame"), form), form) == [["", name], [name, name]]


@every_form
def test_names_stay_text_in_headings(form):
    for name in HOSTILE:
        text = paragraph(f"{name}\n{name}", form)
        if form == "latex":
            assert list(map(latex_text, text.removeprefix(r"\noindent").split("\\\\\n"))) == [name, name]
        else:
            assert "".join(parsed(text, form).itertext()).replace("\n", "") == name * 2


@every_form
def test_control_characters_cannot_break_a_row(form):
    assert rows(render(Grid(["a\n\nb\x1b\tc\u2028d"], {"n": [1]}, "frame"), form), form)[1:] == [
        ["a b c d", "1"]
    ]


@every_form
def test_columns_and_levels_reach_every_report_as_text(form, reports):
    found = {name: rows(getattr(report, f"to_{form}")(), form) for name, report in reports.items()}
    assert [row[0] for row in found["drop1"][1:]] == reports["drop1"].index.tolist()
    assert [row[2] for row in found["subsets"][1:]] == reports["subsets"]["variables"].tolist()
    assert found["stars"][0][1:] == reports["stars"].outmat.columns.tolist()
    assert [row[0] for row in found["trace"][1:]] == reports["trace"][0].table.index.tolist()
    assert [row[1] for row in found["path"][1:]] == reports["path"]["Step"].tolist()
    assert len(found["anova"]) == 3


def test_no_name_becomes_a_command_or_mathematics(reports):
    for report in reports.values():
        assert set(re.findall(r"\\([a-z]+)", report.to_latex())) <= COMMANDS | LATEX_WORDS.keys()
        assert not re.search(r"(?<!<span>)[$\\]", report.to_html())
        assert not re.search(r"(?<!\\)\$|www\.", report.to_markdown())
        assert report._repr_html_() == report.to_html()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_packages(reports, tmp_path):
    body = "\n\n".join(report.to_latex() for report in reports.values())
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}", encoding="utf-8"
    )
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]


@every_form
def test_cells_are_the_printed_ones(form):
    table = drop1(lm("y ~ x1 + x2", CEMENT), test="F")
    text = getattr(table, f"to_{form}")()
    assert [" ".join(row).split() for row in rows(text, form)] == [
        line.split() for line in str(table).splitlines()[4:8]
    ]
    assert "Single term deletions" in text
    assert "Signif. codes" in text


def test_winners_are_bold_in_markup():
    table, winners = (
        regsubsets("y ~ .", CEMENT).table(),
        ["2.68", "-42.33", "30.42", "0.9764", "24.97", "45.3128"],
    )
    assert [each.text for each in parsed(table.to_html(), "html").iter("b")] == winners
    assert [each.text for each in parsed(table.to_markdown(), "markdown").iter("strong")] == winners
    assert re.findall(r"\\textbf\{(.*?)\}", table.to_latex()) == winners


def test_a_narrow_subsets_table_prints_as_one_block():
    table = regsubsets("y ~ .", CEMENT).table()
    assert str(table).splitlines() == [
        "   size  variables        adjr2       cp      bic     aic    aicc      aicf",
        "1     1  x4              0.6450   138.73    -9.46   58.85   61.52    0.9348",
        "2     2  x1, x2          0.9744     2.68*  -42.33*  25.42   30.42*  20.0654",
        "3     3  x1, x2, x4      0.9764*    3.02   -42.21   24.97*  33.55   33.2153",
        "4     4  x1, x2, x3, x4  0.9736     5.00   -39.68   26.94   40.94   45.3128*",
    ]
    assert str(pickle.loads(pickle.dumps(table))) == str(table)


def test_long_lists_of_variables_wrap_above_the_numbers():
    table = regsubsets("Salary ~ .", datasets.load("Hitters").dropna(), nvmax=19).table()
    variables, numbers = str(table).split("\n\n")
    assert max(map(len, str(table).splitlines())) < 80
    assert re.findall(r"[A-Z]\w+", variables) == ", ".join(table["variables"]).split(", ")
    marked = {line.split()[0]: line.count("*") for line in numbers.splitlines() if "*" in line}
    assert marked == {"6": 1, "10": 3, "11": 1, "19": 1}
    assert r"p{0.3\linewidth}" in table.to_latex()


def test_undefined_values_print_and_never_win():
    table = regsubsets("y ~ .", CEMENT.head(6)).table()
    assert [line.split()[-1].endswith("*") for line in str(table).splitlines()[1:]] == [
        False,
        True,
        False,
        False,
    ]
    assert str(table).endswith("NA")


def test_with_arguments_the_methods_are_those_of_pandas():
    table = regsubsets("y ~ .", CEMENT).table()
    assert table.to_html(index=False) == pd.DataFrame(table).to_html(index=False)
    assert type(table.sort_values("bic")) is pd.DataFrame
