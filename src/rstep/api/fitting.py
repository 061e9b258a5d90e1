"""Fitting one model."""

from dataclasses import replace
from typing import Any

import numpy as np

from rstep.api.subjects import from_fit, from_text, updated
from rstep.errors import OptionError, warn
from rstep.fit.families import Binomial
from rstep.fit.model import draw
from rstep.models.families import read_family
from rstep.models.origin import Results, Subject
from rstep.threads import one_blas_thread


@one_blas_thread
def _fit(subject: Subject) -> Results:
    sample = draw(subject.model)
    kind, response = subject.model.kind, sample.response
    if isinstance(kind, Binomial) and not kind.quasi:
        successes = response.y * (response.prior if response.trials is None else response.trials)
        if abs(successes - np.round(successes)).max() > 1e-3:
            warn(
                "The numbers of successes are not whole, so the AIC is that of rounded ones. "
                "Give proportions their numbers of trials as weights, or use the quasibinomial family."
            )
    return subject.fit(sample)


def lm(formula: str, data: Any, *, weights: Any = None, subset: Any = None, offset: Any = None) -> Results:
    """Fit a linear model, as R's ``lm`` does.

    Parameters
    ----------
    formula
        In R's language or patsy's.
    data
        A pandas or Polars frame, or a dict of columns. Rows with missing values are left out.
    weights, offset
        A column's name, an array, or a Series, which is matched by its index. A row of zero weight is absent.
    subset
        A condition such as ``"x > 0"``, truth values, or labels of the data's index.

    Returns
    -------
    statsmodels.regression.linear_model.RegressionResults
        With R's coefficient names, and also ``formula`` and ``aliased``. The aliased columns, whose
        coefficients R shows as NA, are not in ``params``.

    Examples
    --------
    >>> from rstep import datasets
    >>> lm("mpg ~ wt + factor(cyl)", datasets.load("mtcars")).params.round(2).to_dict()
    {'(Intercept)': 33.99, 'wt': -3.21, 'factor(cyl)6': -4.26, 'factor(cyl)8': -6.07}
    """
    return _fit(from_text(formula, data, None, weights, subset, offset))


def glm(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    link: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
) -> Results:
    """Fit a generalized linear model, as R's ``glm`` does.

    Parameters
    ----------
    formula, data, weights, subset, offset
        As in `lm`. A binomial response is 0 and 1, truth values, text or a factor whose first level is failure,
        proportions with the trials as weights, or ``cbind(successes, failures)``.
    family
        ``"gaussian"``, ``"binomial"``, ``"poisson"``, ``"Gamma"``, ``"inverse.gaussian"``, ``"quasibinomial"``,
        ``"quasipoisson"``, ``"negative.binomial"``, or a statsmodels family.
    link
        R's name of a link, or a statsmodels link. The default is R's for the family.

    Returns
    -------
    statsmodels.genmod.generalized_linear_model.GLMResults

    Examples
    --------
    >>> from rstep import datasets
    >>> round(float(glm("am ~ wt", datasets.load("mtcars"), family="binomial").params["wt"]), 3)
    -4.024
    """
    return _fit(from_text(formula, data, read_family(family, link), weights, subset, offset))


def glm_nb(
    formula: str, data: Any, *, link: Any = "log", weights: Any = None, subset: Any = None, offset: Any = None
) -> Results:
    """Fit a negative binomial GLM and estimate its ``theta``, as ``MASS::glm.nb`` does.

    The arguments and the result are those of `glm`.

    Examples
    --------
    >>> from rstep import datasets
    >>> round(glm_nb("Days ~ Eth + Age", datasets.load("quine")).theta, 3)
    1.249
    """
    return _fit(from_text(formula, data, read_family("negative.binomial", link), weights, subset, offset))


def update(model: Results, formula: str) -> Results:
    """Fit `model` again with a changed formula, in which ``.`` is what stood on that side before.

    Examples
    --------
    >>> from rstep import datasets
    >>> update(lm("mpg ~ wt * hp", datasets.load("mtcars")), "log(.) ~ . - wt:hp + am").formula
    'log(mpg) ~ wt + hp + am'
    """
    subject = from_fit(model)
    if isinstance(formula, str) and formula.lstrip().startswith(("+", "-")) and "~" not in formula:
        raise OptionError(f"To keep the model's other terms, write {'. ~ . ' + formula.strip()!r}.")
    seeing, changed = updated(subject.model, formula)
    source: Any = seeing.source
    if source.dialect:
        source = replace(source, dialect=replace(source.dialect, response=changed.response_label))
    return _fit(subject._replace(model=replace(seeing, source=source, formula=changed)))
