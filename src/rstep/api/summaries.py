"""``summary``."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rstep.api.subjects import from_fit
from rstep.api.subsets import Subsets
from rstep.errors import OptionError, warn
from rstep.fit.families import Family, NegativeBinomial
from rstep.fit.model import Sample, draw
from rstep.fit.negbin import theta_slopes
from rstep.fit.solve import Huber, Solution, empty_deviance, solve
from rstep.models.origin import Columns
from rstep.report.grid import Grid
from rstep.report.summary import GLMSummary, LinearSummary
from rstep.report.table import Table
from rstep.search.judge import total_squares
from rstep.search.significance import f_test
from rstep.threads import one_blas_thread


def _coefficients(fit: Any, columns: Columns, solution: Solution, left: float | None) -> Table:
    """`left` is the degrees of freedom of a t test, or None for a z test."""
    estimate, error = np.full((2, len(columns.names)), np.nan)
    estimate[solution.kept] = solution.coefficients
    error[solution.kept] = np.sqrt(
        np.einsum("ij,ij->i", solution.root, solution.root) * solution.fitted.dispersion
    )
    is_robust = getattr(fit, "cov_type", "nonrobust") != "nonrobust"
    with np.errstate(all="ignore"):
        if is_robust:  # The owner asked for other standard errors than R's.
            error[solution.kept] = np.asarray(fit.bse)[solution.kept]
            left = getattr(fit, "df_resid_inference", fit.df_resid) if fit.use_t else None
        statistic = estimate / error
        p = 2 * (special.ndtr(-abs(statistic)) if left is None else special.stdtr(left, -abs(statistic)))
    letter = "z" if left is None else "t"
    values = {"Estimate": estimate, "Std. Error": error, f"{letter} value": statistic, f"Pr(>|{letter}|)": p}
    return Table.of(Grid(list(columns.names), values, "coefficients"))


def _linear(fit: Any, sample: Sample, columns: Columns, solution: Solution) -> LinearSummary:
    model, response, fitted = sample.model, sample.response, solution.fitted
    left, intercept = response.n - fitted.rank, () in columns.owners
    if not fitted.loss and left:
        warn("The fit is essentially perfect, so its standard errors and tests are rounding noise.")
    residuals = pd.Series(
        (response.y - solution.eta) * np.sqrt(response.prior), model.source.frame.index[model.rows]
    )
    r_squared, adjusted, fstatistic, p = 0.0, 0.0, None, math.nan
    if df := fitted.rank - intercept:
        explained = float(np.sum(solution.effects[int(intercept) :] ** 2))
        if columns.owners[0] != () and intercept:
            explained = total_squares(response, intercept) - fitted.loss
        r_squared = explained / (explained + fitted.loss) if explained or fitted.loss else math.nan
        adjusted = 1 - (1 - r_squared) * (response.n - intercept) / left if left else math.nan
        value, p = map(float, f_test(np.array(explained), np.array(df), fitted.dispersion, left))
        if fit.cov_type != "nonrobust":
            value, p = float(fit.fvalue), float(fit.f_pvalue)
        fstatistic = (value, df, left)
    return LinearSummary(
        f"lm(formula = {getattr(fit, 'formula', model.formula.text)})",
        _coefficients(fit, columns, solution, left),
        left,
        model.lost,
        residuals,
        isinstance(model.source.frame.index, pd.RangeIndex) and model.source.frame.index.start == 0,
        bool(np.ptp(response.prior)),
        math.sqrt(fitted.dispersion),
        r_squared,
        adjusted,
        fstatistic,
        p,
    )


def _generalized(fit: Any, sample: Sample, columns: Columns, solution: Solution) -> GLMSummary:
    model, response, fitted, family = sample.model, sample.response, solution.fitted, solution.kind
    assert isinstance(family, Family)
    left, intercept = response.n - fitted.rank, () in columns.owners
    ones = np.ones((len(response.y), 1))
    null = solve(ones, response, family).fitted.loss if intercept else empty_deviance(response, family)
    formula = getattr(fit, "formula", model.formula.text)
    found = GLMSummary(
        f"glm(formula = {formula}, family = {family.name}({family.link.name}))",
        _coefficients(fit, columns, solution, None if family.fixed_dispersion else left),
        left,
        model.lost,
        family.name,
        fitted.dispersion,
        fitted.loss,
        null,
        response.n - intercept,
        fitted.misfit + 2 * fitted.rank,
        abs(solution.iterations) if columns.names else 0,
    )
    if not (isinstance(family, NegativeBinomial) and family.estimated):
        return found
    information = theta_slopes(response, family.link.mean(solution.eta)[None], np.array([family.theta]))[1][0]
    error = 1 / math.sqrt(information) if information > 0 else math.nan
    # R reports the iterations of its last fit, which starts from the solution.
    return replace(
        found,
        call=f"glm_nb(formula = {formula}, link = {family.link.name})",
        aic=found.aic + 2,
        iterations=min(found.iterations, 1),
        theta=family.theta,
        theta_se=error,
        twologlik=-fitted.misfit,
    )


@one_blas_thread
def summary(model: Any) -> Any:
    """R's summary of a linear model, a GLM or a subset search.

    Returns
    -------
    LinearSummary, GLMSummary or SubsetsSummary
        It prints as R's text. For a fit, ``coefficients`` is the table as a DataFrame. A statsmodels fit with
        a robust ``cov_type`` keeps its own standard errors.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> summary(lm("mpg ~ wt", datasets.load("mtcars"))).coefficients["t value"].round(3).tolist()
    [19.858, -9.559]
    """
    if isinstance(model, Subsets):
        return model.summary()
    subject = from_fit(model, whole_terms=False)
    if isinstance(subject.model.kind, Huber):
        raise OptionError("A robust fit has no summary in R's layout. Use its own .summary().")
    sample = draw(subject.model)
    return (_linear if subject.model.kind is None else _generalized)(model, sample, *subject.solved(sample))
