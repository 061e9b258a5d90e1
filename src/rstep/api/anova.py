"""``anova``: the terms of one model in order, or several models side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rstep.api import options
from rstep.api.subjects import from_fit
from rstep.arrays import Floats
from rstep.errors import DataError, OptionError, warn
from rstep.fit.families import Family
from rstep.fit.model import Sample, draw
from rstep.fit.records import Fitted
from rstep.fit.solve import (
    Huber,
    Solution,
    empty_deviance,
    estimates_theta,
    make_engine,
    score_statistic,
    solve,
)
from rstep.formula.nodes import deparse
from rstep.models.native import Native
from rstep.models.origin import Results
from rstep.report.grid import Grid
from rstep.report.table import Table
from rstep.search.significance import chi_square_test, f_test
from rstep.threads import one_blas_thread


@dataclass(frozen=True)
class _Solved:
    sample: Sample
    x: Floats
    solution: Solution


@dataclass(frozen=True)
class _Sequence:
    """Models in a row, each compared with the one before it at the dispersion of the largest."""

    rank: Floats
    loss: Floats
    largest: _Solved

    @property
    def left(self) -> Floats:
        return self.largest.sample.response.n - self.rank

    @property
    def df(self) -> Floats:
        return np.diff(self.rank, prepend=np.nan)

    @property
    def gain(self) -> Floats:
        """Rounding alone must not make it negative, which would leave a row without its test."""
        gain = -np.diff(self.loss, prepend=np.nan)
        return np.where(abs(gain) < 1e-12 * self.loss, 0, gain)

    def tests(self, test: str, scores: Floats | None = None) -> dict[str, Floats]:
        kind, dispersion = self.largest.solution.kind, self.largest.solution.fitted.dispersion
        if not dispersion > 0:
            warn("The largest fit is essentially perfect, which leaves no variance for the tests.")
        if kind is not None and np.isnan(dispersion):
            return {}
        if test == "Cp":
            return {"Cp": self.loss + 2 * dispersion * self.rank}
        gain = (self.gain if scores is None else scores) * np.sign(self.df)
        df = np.where(gain >= 0, abs(self.df), 0)
        if test == "F":
            is_known = isinstance(kind, Family) and kind.fixed_dispersion
            if is_known:
                warn("The F test does not suit a family whose dispersion is fixed. Use test='Chisq'.")
            return dict(
                zip(
                    ("F", "Pr(>F)"),
                    f_test(gain, df, dispersion, np.inf if is_known else self.left.min()),
                    strict=True,
                )
            )
        with np.errstate(all="ignore"):
            p = {"Pr(>Chi)": chi_square_test(gain / dispersion, df)}
        return {} if test == "none" else p if scores is None else {"Rao": scores} | p


def _scores(models: Sequence[tuple[Floats, Solution]], sample: Sample) -> Floats:
    scores = [np.nan]
    for (x, first), (later_x, second) in pairwise(models):
        grows = second.fitted.rank >= first.fitted.rank
        small, large = (first, later_x) if grows else (second, x)
        scores.append((1 if grows else -1) * score_statistic(small, large, sample.response))
    return np.array(scores)


def _sequential(sample: Sample, test: str) -> Grid:
    formula, response = sample.model.formula, sample.response
    columns = Native().columns(sample)
    x, whole = columns.x, solve(columns.x, response, sample.model.kind)
    widths = np.cumsum([columns.owners.count(term) for term in [(), *formula.terms]])
    engine, family = make_engine(x, response, whole.kind), whole.kind
    fits = [
        Fitted(0, empty_deviance(response, family), np.nan)
        if isinstance(family, Family) and not width
        else engine.fit(range(width))
        for width in widths
    ]
    row = _Sequence(
        np.array([f.rank for f in fits], float), np.array([f.loss for f in fits]), _Solved(sample, x, whole)
    )
    if not isinstance(family, Family):
        shown, left = row.df > 0, row.left[-1]
        df, squares = np.append(row.df[shown], left), np.append(row.gain[shown], row.loss[-1])
        tests = [np.append(values[shown], np.nan) for values in row.tests("F").values()]
        with np.errstate(all="ignore"):
            table = {
                "Df": df,
                "Sum Sq": squares,
                "Mean Sq": squares / df,
                "F value": tests[0],
                "Pr(>F)": tests[1],
            }
        labels = [label for label, keep in zip(formula.labels, shown[1:], strict=True) if keep]
        return Grid(
            [*labels, "Residuals"],
            table,
            heading=f"Analysis of Variance Table\n\nResponse: {formula.response_label}\n",
        )
    if estimates_theta(sample.model.kind):
        warn(
            "These tests hold theta fixed. To estimate it in each model, compare fits with anova(small, large)."
        )
    scores = (
        _scores([(x[:, :w], solve(x[:, :w], response, family)) for w in widths], sample)
        if test == "Rao"
        else None
    )
    table = {"Df": row.df, "Deviance": np.maximum(row.gain, 0), "Resid. Df": row.left, "Resid. Dev": row.loss}
    heading = (
        f"Analysis of Deviance Table\n\nModel: {family.name}, link: {family.link.name}\n\n"
        f"Response: {formula.response_label}\n\nTerms added sequentially (first to last)\n\n\n"
    )
    return Grid(["NULL", *formula.labels], table | row.tests(test, scores), heading=heading)


def _negative_binomials(models: list[_Solved]) -> Grid:
    models = sorted(models, key=lambda model: model.solution.fitted.rank)
    fits = [model.solution.fitted for model in models]
    row = _Sequence(np.array([f.rank for f in fits], float), np.array([f.misfit for f in fits]), models[-1])
    rights = [model.sample.model.formula.right for model in models]
    table = {
        "Model": [right.text if right.kind == "name" else deparse(right) for right in rights],
        "theta": np.array([model.solution.kind.theta for model in models]),  # type: ignore[union-attr]
        "Resid. df": row.left,
        "   2 x log-lik.": -row.loss,
        "Test": ["", *(f"{i} vs {i + 1}" for i in range(1, len(models)))],
        "   df": row.df,
        "LR stat.": row.gain,
        "Pr(Chi)": 1 - (1 - chi_square_test(row.gain, row.df)),
    }
    response = models[0].sample.model.formula.response_label
    heading = f"Likelihood ratio tests of Negative Binomial Models\n\nResponse: {response}\n"
    return Grid(range(1, len(models) + 1), table, "path", heading)


def _compared(models: list[_Solved], test: str) -> Grid:
    fits = [model.solution.fitted for model in models]
    largest = max(models, key=lambda model: model.solution.fitted.rank)
    row = _Sequence(np.array([f.rank for f in fits], float), np.array([f.loss for f in fits]), largest)
    scores = (
        _scores([(model.x, model.solution) for model in models], largest.sample) if test == "Rao" else None
    )
    linear = largest.solution.kind is None
    names = ("Res.Df", "RSS", "Df", "Sum of Sq") if linear else ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    table = dict(zip(names, (row.left, row.loss, row.df, row.gain), strict=True)) | row.tests(test, scores)
    heading = f"Analysis of {'Variance' if linear else 'Deviance'} Table\n\n"
    for i, model in enumerate(models):
        heading += (
            f"Model {i + 1:{len(str(len(models)))}}: " + "\n".join(model.sample.model.formula.lines) + "\n"
        )
    return Grid(range(1, len(models) + 1), table, heading=heading)


def _check_comparable(samples: list[Sample]) -> None:
    first = samples[0]
    for other in samples[1:]:
        if type(other.model.kind) is not type(first.model.kind):
            raise OptionError("The models are of different families, so their deviances do not compare.")
        if other.response.n != first.response.n:
            raise DataError(
                f"The models were fitted to {first.response.n:g} and {other.response.n:g} rows. "
                "Drop the rows with missing values first, and fit all the models again."
            )
        if not np.allclose(np.sort(other.response.y), np.sort(first.response.y)):
            raise DataError("The models have different responses or rows, so they do not compare.")


@one_blas_thread
def anova(model: Results, *others: Results, test: Any = None) -> Table:
    """R's analysis of variance or deviance: of one model's terms in order, or between nested models.

    Parameters
    ----------
    model, *others
        Fits to the same rows.
    test
        ``"F"``, ``"Chisq"``, ``"LRT"``, ``"Rao"``, ``"Cp"``, or False for none. The default is chi-square
        where the dispersion is fixed, and otherwise F.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> anova(lm("mpg ~ wt + hp", datasets.load("mtcars")))["Sum Sq"].round(1).tolist()
    [847.7, 83.3, 195.0]
    """
    subjects = [from_fit(each, whole_terms=not others) for each in (model, *others)]
    kind = subjects[0].model.kind
    if isinstance(kind, Huber):
        raise OptionError("A robust fit has no analysis of variance. Use drop1.")
    default = "Chisq" if isinstance(kind, Family) and kind.fixed_dispersion else "F"
    allowed = ("none", "F", "Chisq", "LRT", "Cp", *["Rao"] * isinstance(kind, Family))
    test = options.choice("test", default if test is None else test or "none", allowed)
    samples = [draw(subject.model) for subject in subjects]
    if not others:
        return Table.of(_sequential(samples[0], test))
    _check_comparable(samples)
    solved = (subject.solved(sample) for subject, sample in zip(subjects, samples, strict=True))
    models = [
        _Solved(sample, columns.x, solution)
        for sample, (columns, solution) in zip(samples, solved, strict=True)
    ]
    return Table.of(_negative_binomials(models) if estimates_theta(kind) else _compared(models, test))
