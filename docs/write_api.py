"""Writes api.md from the docstrings."""

import inspect
import re
from pathlib import Path

import rstep
import rstep.sklearn
from rstep.api.cross_validation import CrossValidation
from rstep.api.stability import Stability
from rstep.report.leaps import SubsetsSummary
from rstep.report.summary import GLMSummary, LinearSummary, Summary
from rstep.report.table import Table
from rstep.report.trace import Step, Trace

PAGE = Path(__file__).with_name("api.md")


def public(module, *names):
    return [getattr(module, name) for name in names or module.__all__]


SECTIONS = {
    "Fitting": public(rstep, "lm", "glm", "glm_nb", "update", "summary", "anova"),
    "Stepwise selection": public(rstep, "step", "step_aic", "add1", "drop1", "extract_aic", "score"),
    "Subsets": [rstep.regsubsets, rstep.Subsets, SubsetsSummary],
    "Validation": [rstep.cross_validate, CrossValidation, rstep.stability, Stability],
    "rstep.criteria": public(rstep.criteria),
    "rstep.sklearn": public(rstep.sklearn, "StepwiseSelector", "BestSubsetSelector"),
    "rstep.datasets": public(rstep.datasets),
    "Results": [Trace, Step, Table, Summary, LinearSummary, GLMSummary],
    "Errors and warnings": [
        each for each in public(rstep) if isinstance(each, type) and issubclass(each, Exception)
    ],
}


def signature(thing):
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(thing).parameters.values()
        if p.name != "self"
    ]
    return f"{thing.__name__}{inspect.Signature(parameters)}"


def markdown(docstring):
    """A NumPy docstring, with its lists of names as bullets."""
    text, *rest = re.split(r"^(\w+)\n-+\n", docstring.replace("``", "`"), flags=re.MULTILINE)
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title == "Examples":
            text += f"```pycon\n{body.strip()}\n\n```\n"
        else:
            entries = re.findall(r"^(\S.*)((?:\n +.*)*)", body, flags=re.MULTILINE)
            bullets = (
                f"- `{name}`{': ' * bool(about)}{' '.join(about.split())}\n" for name, about in entries
            )
            text += f"{title}:\n\n{''.join(bullets)}\n"
    return text.strip()


def entry(thing):
    is_called = inspect.isfunction(thing) or thing is rstep.criteria.Criterion or hasattr(thing, "get_params")
    parts = [
        f"### {thing.__name__}",
        *([f"`{signature(thing)}`"] if is_called else []),
        markdown(inspect.getdoc(thing)),
    ]
    if inspect.isclass(thing):
        methods = (
            m for name, m in vars(thing).items() if inspect.isfunction(m) and m.__doc__ and name[0] != "_"
        )
        lines = [f"- `{signature(m)}`: {' '.join(markdown(inspect.getdoc(m)).split())}" for m in methods]
        parts += ["Methods:\n\n" + "\n".join(lines)] * bool(lines)
    return "\n\n".join(parts)


def page():
    parts = [
        "# API reference",
        "`write_api.py` writes this page from the docstrings. Its examples assume:",
        "```pycon\n>>> from rstep import *\n>>> from rstep.criteria import *\n>>> from rstep.datasets import *\n"
        ">>> from rstep.sklearn import BestSubsetSelector, StepwiseSelector\n\n```",
    ]
    for title, things in SECTIONS.items():
        parts += [f"## {title}", *map(entry, things)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
