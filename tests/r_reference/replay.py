"""Runs a case through rstep, and describes the outcome as write_outputs.R describes R's."""

import ast
import contextlib
import io
import json
import math
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import rstep

HERE = Path(__file__).parent
_CALL = re.compile(r"^Call: .*\n|(?<=\nCall:\n).*?\n\n", re.MULTILINE)
_R_CALL = re.compile(r"(?<=\nCall:\n).*?\n\n", re.DOTALL)


def _transform(data, **columns):
    for name, expression in columns.items():
        data = data.assign(**{name: data.eval(expression)})
    return data


def _best_by_terms(formula, data, family=None):
    return tuple(rstep.regsubsets(formula, data, family=family, by="term", nvmax=None).summary().rss)


_SPELLING = {
    "best_by_dredge": _best_by_terms,
    **{name: getattr(rstep, name) for name in rstep.__all__},
    "items": lambda *items: list(items),
    "log": math.log,
    "head": pd.DataFrame.head,
    "na_omit": pd.DataFrame.dropna,
    "transform": _transform,
    "aicc_difference": lambda a, b: rstep.score(a, "aicc") - rstep.score(b, "aicc"),
    "robust_scale": lambda formula, data: rstep.step(formula, data=data, criterion="raic", trace=0).scale,
}


@cache
def _data(folder, name):
    if name in rstep.datasets.names():
        return rstep.datasets.load(name)
    return pd.read_csv(folder / "data" / f"{name}.csv")


class _Names(dict):
    def __init__(self, folder):
        super().__init__(_SPELLING, dict=dict)
        self.folder = folder

    def __missing__(self, name):
        return _data(self.folder, name)


def stored(folder=HERE):
    """R's outcome of each case, by file and line."""
    return {
        (path.stem, line): outcome
        for path in sorted((folder / "outputs").glob("*.json"))
        for line, outcome in json.loads(path.read_text(encoding="utf-8"))["cases"].items()
    }


def evaluate(line, folder=HERE):
    """The value of a case, whose statements are separated by semicolons."""
    *first, last = ast.parse(line).body
    names = _Names(folder)
    exec(compile(ast.Module(first, []), "case", "exec"), {}, names)
    return eval(compile(ast.Expression(last.value), "case", "eval"), {}, names)


def _columns(frame):
    return {name: column.to_numpy() for name, column in frame.select_dtypes("number").items()}


def _describe_fit(fit):
    path = getattr(fit, "anova", pd.DataFrame())
    try:
        predicted = fit.predict(fit._rstep.model.source.frame.data.head(8))
    except rstep.RStepError:
        predicted = []
    aic = rstep.extract_aic(fit)
    numbers = {"params": fit.params, "bse": fit.bse, "fitted": fit.fittedvalues[:8], "predicted": predicted}
    return {
        "formula": fit.formula,
        "names": list(fit.params.index),
        "aliased": fit.aliased,
        "text": "" if path.empty else str(path),
        "numbers": numbers | {"aic": [] if math.isnan(aic[1]) else aic} | _columns(path),
    }


def _describe(value):
    if isinstance(value, rstep.Subsets):
        found, ids = value.summary(), range(1, len(value) + 1)
        numbers = {name: getattr(found, name) for name in ("rsq", "rss", "adjr2", "cp", "bic")}
        numbers |= {"coef": pd.concat(value.coef(ids)), "vcov": value.vcov(ids[-1]).to_numpy().ravel()}
        return {"text": str(found), "numbers": numbers}
    if isinstance(value, pd.DataFrame):
        return {"text": str(value), "numbers": _columns(value)}
    if isinstance(value, tuple | float):
        return {"text": "", "numbers": {"value": np.atleast_1d(value)}}
    if hasattr(value, "coefficients"):
        return {"text": str(value), "numbers": _columns(value.coefficients.dropna(how="all").iloc[:, :2])}
    return _describe_fit(value)


def outcome(line, folder=HERE):
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()) as trace:
        warnings.simplefilter("ignore", rstep.RStepWarning)
        try:
            value = evaluate(line, folder)
        except rstep.RStepError as error:
            return {"error": str(error)}
        return {"trace": trace.getvalue()} | _describe(value)


def differences(ours, theirs, tolerance=1e-7):
    """Each part of an outcome that is not R's, as (name, ours, R's). Only the call may differ."""
    if "error" in ours or "error" in theirs:
        agree = "error" in ours and "error" in theirs
        return [] if agree else [("error", ours.get("error", ""), theirs.get("error", ""))]
    ours = ours | {"text": _CALL.sub("", ours["text"])}
    theirs = theirs | {"text": _R_CALL.sub("", theirs["text"])}
    found = [
        (name, ours[name], theirs[name])
        for name in theirs
        if name not in ("numbers", "warnings") and ours[name] != theirs[name]
    ]
    for name, values in (theirs["numbers"] or {}).items():
        expected = np.array([math.nan if value == "NA" else float(value) for value in values])
        actual = np.asarray(ours["numbers"].get(name, []), dtype=float)
        floor = tolerance * 1e-2 * abs(expected[np.isfinite(expected)]).max(initial=1e-3)
        if actual.shape != expected.shape or not np.allclose(
            actual, expected, tolerance, floor, equal_nan=True
        ):
            found.append((name, actual.tolist(), expected.tolist()))
    return found
