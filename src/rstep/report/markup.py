"""Tables and text as Markdown, LaTeX and HTML, in which the user's names stay text."""

import html
import re
from collections.abc import Callable
from typing import Literal

from rstep.report.grid import Grid

Format = Literal["markdown", "latex", "html"]
_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {c: "{" + c + "}" for c in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"}
_MARKDOWN = {c: "\\" + c for c in "\\`*_[]|~$#"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _markdown(text: str) -> str:
    return "".join(_MARKDOWN.get(c, c) for c in text)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(c, c) for c in text))


def _html(text: str) -> str:
    # A notebook would typeset whatever stands between two dollar signs in one element.
    return html.escape(text).replace("$", "<span>$</span>")


_ESCAPES: dict[Format, Callable[[str], str]] = {"markdown": _markdown, "latex": _latex, "html": _html}
_TABULATE = {"markdown": "pipe", "latex": "latex_raw", "html": "unsafehtml"}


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


def render(grid: Grid, form: Format) -> str:
    """The cells that R prints, under the grid's heading."""
    from tabulate import tabulate

    columns = [("", list(map(str, grid.labels))), *grid.cells()]
    rows = zip(*([_escape(cell, form) for cell in cells] for _, cells in columns), strict=True)
    align = ["left" if name in ("", "Step", "variables", "Model") else "right" for name, _ in columns]
    headers = [_escape(name, form) for name, _ in columns]
    table = tabulate(
        list(rows), headers, _TABULATE[form], disable_numparse=True, colalign=align * bool(len(grid.labels))
    )
    return f"{paragraph(grid.heading, form)}\n\n{table}" if grid.heading else str(table)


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
