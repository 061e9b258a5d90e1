"""Tables and text as Markdown, LaTeX and HTML, in which the user's names stay text."""

import html
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from rstep.report.cells import LEGEND
from rstep.report.grid import Grid

Format = Literal["markdown", "latex", "html"]
_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {c: "{" + c + "}" for c in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\ensuremath\sim{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"}
_MARKDOWN = {c: "\\" + c for c in "\\`*_[]|~$#"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _markdown(text: str) -> str:
    escaped = "".join(_MARKDOWN.get(c, c) for c in text)
    # GitHub makes a link of a bare address.
    return re.sub(r"(?i):(?=//)|(?<=www)\.|@", r"\\\g<0>", escaped)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(c, c) for c in text))


def _html(text: str) -> str:
    # A notebook would typeset whatever stands between two dollar signs, or after a backslash, in one element.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


_ESCAPES: dict[Format, Callable[[str], str]] = {"markdown": _markdown, "latex": _latex, "html": _html}
_TABULATE = {"markdown": "pipe", "latex": "latex_raw", "html": "unsafehtml"}
_BOLD = {"markdown": "**%s**", "latex": r"\textbf{%s}", "html": "<b>%s</b>"}
_TEXT_COLUMNS = ("", "Step", "variables", "Model")
_LONGEST_LATEX_CELL = 30


def _escape(text: str, form: Format) -> str:
    return _ESCAPES[form](" ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split()))


def paragraph(text: str, form: Format) -> str:
    """Lines of text, with the breaks between them kept."""
    lines = [_escape(line, form) for line in text.splitlines() if line.strip()]
    if form == "html":
        return f"<p>{'<br>'.join(lines)}</p>"
    if form == "markdown":
        return "  \n".join(re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", line) for line in lines)
    return "\\noindent " + " \\\\\n".join(lines)


def _latex_layout(table: str, align: list[str], wrapped: int | None) -> str:
    """tabulate's table with room around it, and with lines that break in the column `wrapped`."""
    layout = "".join(r"p{0.3\linewidth}" if i == wrapped else side[0] for i, side in enumerate(align))
    body = table.partition("\n")[2]
    return f"\\medskip\\noindent\n\\begin{{tabular}}{{{layout}}}\n{body}\n\\medskip"


def render(grid: Grid, form: Format) -> str:
    """The cells that R prints, under the grid's heading. Winners are in bold."""
    from tabulate import tabulate

    columns = [("", list(map(str, grid.labels))), *replace(grid, winners=None).cells()]
    escaped = [[_escape(cell, form) for cell in cells] for _, cells in columns]
    names = [name for name, _ in columns]
    for name, row in (grid.winners or {}).items():
        cells = escaped[names.index(name)]
        cells[row] = _BOLD[form] % cells[row]
    # A long list of variables would run off the page. In the last column, \raggedright would break the row's end.
    wrapped = names.index("variables") if form == "latex" and "variables" in names[:-1] else None
    if wrapped and max(map(len, escaped[wrapped]), default=0) > _LONGEST_LATEX_CELL:
        escaped[wrapped] = [r"\raggedright " + cell for cell in escaped[wrapped]]
    else:
        wrapped = None
    align = ["left" if name in _TEXT_COLUMNS else "right" for name in names]
    table = tabulate(
        list(zip(*escaped, strict=True)),
        [_escape(name, form) for name in names],
        _TABULATE[form],
        disable_numparse=True,
        colalign=align if len(grid.labels) else None,
    )
    if form == "latex":
        table = _latex_layout(table, align, wrapped)
    elif form == "html":  # A notebook's own style would put these cells on the right.
        table = re.sub("<(t[dh])>", r'<\1 style="text-align: left;">', table)
    parts = [paragraph(grid.heading, form)] * bool(grid.heading) + [table]
    if len(names) > 1 and not names[-1]:
        parts.append(paragraph(LEGEND.splitlines()[-1], form))
    return "\n\n".join(parts)


class Rendered:
    """Something that prints as R's text and renders in three kinds of markup."""

    def _render(self, form: Format) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def to_markdown(self) -> str:
        """As Markdown, with pipe tables."""
        return self._render("markdown")

    def to_latex(self) -> str:
        """As LaTeX that needs no package."""
        return self._render("latex")

    def to_html(self) -> str:
        """As a fragment of HTML."""
        return self._render("html")

    def _repr_html_(self) -> str:
        return self._render("html")
