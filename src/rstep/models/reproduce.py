"""The check that we read a statsmodels formula as its owner's fit did."""

from typing import Any

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, FormulaError, listed
from rstep.fit.leastsq import LeastSquares
from rstep.fit.model import Model, Sample, draw
from rstep.formula.tokens import tokenize
from rstep.formula.values import numbers
from rstep.models import engines


def _fingerprints(x: Floats) -> Floats:
    return np.sort(np.random.default_rng(0).random(len(x)) @ x)


def _same(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.squeeze(np.asarray(ours, dtype=float)), np.squeeze(np.asarray(theirs, dtype=float))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-9, atol=0)


def spans(x: Floats, other: Floats) -> bool:
    """Whether every column of `other` is a combination of those of `x`, judged by one random mixture."""
    lengths = np.sqrt(np.einsum("ij,ij->j", other, other))
    mixture = other @ (np.random.default_rng(0).uniform(1, 2, len(lengths)) / np.where(lengths, lengths, 1))
    return LeastSquares(x, mixture).move_to(range(x.shape[1])).rss < 1e-12


def _changed(theirs: Any, model: Model, rows: Bools, text: str, by_patsy: bool) -> str:
    """What is no longer as it was in the fit, when their engine reads the frame now."""
    built = engines.build(text, model.source.frame.data, model.source.environment, by_patsy=by_patsy)
    if not built.kept[rows].all():
        return "it has new missing values"
    if not _same(np.asarray(built.endog)[rows[built.kept]], theirs.data.endog):
        return f"the response {model.formula.response_label!r} has other values"
    now, names = built.exog[rows[built.kept]], theirs.data.xnames[: theirs.exog.shape[1]]
    other = [
        name for j, name in enumerate(names) if name not in now or not _same(now[name], theirs.exog[:, j])
    ]
    if not other and (dropped := [name for name in now if name not in names]):
        raise DataError(
            f"The fit leaves out {listed(dropped)}, which its formula names. Fit it without drop_cols."
        )
    return f"{listed(other)} has other values" if other else ""


def _refuse_xor(text: str) -> None:
    if any(token.text == "^" for token in tokenize(text)):
        raise DataError(
            f"In {text!r} statsmodels read '^' as XOR and not as a power, so the fit is not the model that was "
            "meant. Write '**' and fit it again, or use rstep.lm or rstep.glm."
        )


def _same_rows_and_response(theirs: Any, model: Model, rows: Bools, sample: Sample) -> bool:
    """We leave out rows that have no weight or no trials, which they keep."""
    formula, used, expected = model.formula, sample.model.rows, rows
    assert formula.response is not None
    for weights in (model.weights, model.counts):
        expected = expected if weights is None else expected & (weights != 0)
    if (used & ~rows).any() or (sample.response.trials is None and (expected & ~used).any()):
        return False
    y = numbers(sample.design.on_rows(formula.response_label, formula.response))
    return _same(y, theirs.data.endog[used[rows]])


def check_reproduces(theirs: Any, model: Model, rows: Bools, text: str, by_patsy: bool) -> None:
    """`theirs` is their model, and `rows` are those that it used. Our design must span what theirs does."""
    try:
        sample = draw(model)
    except FormulaError:
        _refuse_xor(text)
        raise
    if comparable := _same_rows_and_response(theirs, model, rows, sample):
        x = sample.design.matrix(sample.design.layout(model.formula).blocks)
        their_x = theirs.exog[sample.model.rows[rows]]
        if _same(_fingerprints(x), _fingerprints(their_x)):
            return
    if change := _changed(theirs, model, rows, text, by_patsy):
        raise DataError(f"The frame has changed since the model was fitted: {change}. Fit it again.")
    if comparable and spans(x, their_x) and spans(their_x, x):  # Other contrasts give other columns.
        return
    _refuse_xor(text)
    raise DataError(
        f"We cannot reproduce the fit of {text!r}: either the frame has changed since, or the response is among "
        "the terms. Fit it again, or use rstep.lm or rstep.glm."
    )
