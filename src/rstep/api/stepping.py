"""``step`` and ``step_aic``."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstep.api import options
from rstep.api.single_terms import read_test
from rstep.api.subjects import from_either, is_fit, updated
from rstep.criteria import Criterion, PValueRule, resolve
from rstep.errors import OptionError, listed
from rstep.fit.families import Family
from rstep.fit.model import Model, Sample, draw
from rstep.formula.scope import Scope
from rstep.models.origin import Results, Subject, attach, fit_sample
from rstep.report.moves import Names
from rstep.report.table import Table
from rstep.report.trace import Trace
from rstep.search.moves import Survey
from rstep.search.stepwise import Stepwise
from rstep.threads import one_blas_thread


def _limits(scope: Any) -> dict[str, Any]:
    if scope is None or isinstance(scope, str) or is_fit(scope):
        return {"upper": scope}
    if not isinstance(scope, Mapping):
        raise OptionError(
            f"scope must be a formula, a fit or dict(lower=, upper=), not {type(scope).__name__}."
        )
    if unknown := scope.keys() - {"lower", "upper"}:
        raise OptionError(f"scope has {listed(unknown)}, but its keys are 'lower' and 'upper'.")
    return dict(scope)


class Plan:
    """A stepwise search with its arguments checked, which can run on any sample of its rows."""

    def __init__(
        self,
        model: Model,
        scope: Any = None,
        *,
        direction: str | None = None,
        k: float = 2,
        criterion: Any = "aic",
        scale: float = 0,
        test: str | None = None,
        nvmax: int | None = None,
        steps: int = 1000,
        mass: bool = False,
    ) -> None:
        default = "backward" if scope is None else "both"
        direction = options.choice("direction", direction or default, ("both", "backward", "forward"))
        self.criterion: Criterion = resolve(criterion)
        self.k, self.scale, self.mass = options.amount("k", k), options.amount("scale", scale), mass
        self.nvmax = None if nvmax is None else options.count("nvmax", nvmax, 0)
        self.steps = (
            sys.maxsize if isinstance(steps, float) and steps == np.inf else options.count("steps", steps, 0)
        )
        if isinstance(self.criterion, PValueRule) and test is None:
            test = "Chisq" if isinstance(model.kind, Family) and model.kind.fixed_dispersion else "F"
        self.test = read_test(test, model.kind, mass=mass)
        formulas = {}
        for name, given in _limits(scope).items():
            if given is not None:
                model, formulas[name] = updated(model, given)
        upper, lower = formulas.get("upper"), formulas.get("lower")
        self.sample = draw(model, upper)
        self.scope = Scope(model.formula, lower.terms if lower else (), upper)
        self.backward = direction != "forward"
        self.forward = direction != "backward" and (scope is None or upper is not None)

    def search(self, sample: Sample) -> Stepwise:
        survey = Survey(
            sample,
            self.scope.upper,
            self.criterion,
            k=self.k,
            scale=self.scale,
            test=self.test,
            refit_theta=self.mass,
        )
        return Stepwise(survey, self.scope, self.backward, self.forward, self.steps, self.nvmax)


def _kept(values: list[Any]) -> pd.DataFrame:
    def column(value: Any) -> Any:
        is_vector = pd.api.types.is_list_like(value, allow_sets=False) and getattr(value, "ndim", 1) == 1
        return pd.Series(value if is_vector else {0: value})

    return pd.DataFrame({i + 1: column(value) for i, value in enumerate(values)}, index=None)


def run(subject: Subject, plan: Plan, keep: Callable[[Results, float], Any] | None, trace: Any) -> Results:
    if keep is not None and not callable(keep):
        raise OptionError(f"keep must be a function of a fit and its criterion, not {keep!r}.")
    show = bool(trace) if isinstance(trace, np.bool_) else options.amount("trace", trace) > 0
    plan.sample.warn_of_gaps()
    search = plan.search(plan.sample)
    sample, n, names = search.survey.sample, search.survey.judge.n, Names.of(search.survey, mass=plan.mass)
    record = Trace(names)
    for event in search:
        record._record(event, show=show)
    path = search.path
    del search  # Its columns may be large.
    kept = None
    if keep is not None:
        fits = (fit_sample(sample.with_formula(place.formula), subject.origin, quiet=True) for place in path)
        kept = _kept([keep(fit, place.value) for fit, place in zip(fits, path, strict=True)])
    result = fit_sample(sample.with_formula(path[-1].formula), subject.origin, quiet=True)
    attach(result, anova=Table.of(names.path(path, n)), keep=kept, trace=record)
    return result


@one_blas_thread
def step(
    model: Any,
    scope: Any = None,
    *,
    data: Any = None,
    family: Any = None,
    direction: str | None = None,
    k: float = 2,
    criterion: Any = "aic",
    scale: float = 0,
    test: str | None = None,
    nvmax: int | None = None,
    steps: int = 1000,
    keep: Callable[[Results, float], Any] | None = None,
    trace: int = 1,
) -> Results:
    """Choose a model by adding and dropping one term at a time, as R's ``step`` does.

    Parameters
    ----------
    model
        Where the search starts: a fit from `lm`, `glm`, `glm_nb` or statsmodels, or a formula.
    scope
        The largest model, as a formula or a fit, or ``dict(lower=, upper=)``. In a scope, ``.`` is the
        starting model. The whole search uses the rows that are complete in the largest model.
    data, family
        For a formula. With a `family` the model is a GLM.
    direction
        ``"both"``, ``"backward"`` or ``"forward"``. The default is both with a scope, and backward without.
    k
        The penalty for each parameter in AIC and AICC.
    criterion
        ``"aic"``, ``"bic"``, ``"aicc"``, ``"aicf"``, ``"raic"``, ``"cp"``, ``"adjr2"``, or an object from
        `rstep.criteria`.
    scale
        The variance or dispersion, if it is known.
    test
        ``"F"``, ``"Chisq"``, ``"LRT"`` or ``"Rao"`` adds a test to each table.
    nvmax
        The most columns that the result may have, not counting the intercept.
    steps
        The most steps to take.
    keep
        A function of each model's fit and criterion, whose results become the columns of ``.keep``.
    trace
        0 prints nothing.

    Returns
    -------
    statsmodels results
        Of the class that came in, or a robust fit under RAIC, with ``formula``, ``anova``, ``keep`` and ``trace``.

    Examples
    --------
    >>> from rstep import datasets
    >>> step("Fertility ~ .", data=datasets.load("swiss"), trace=0).formula
    'Fertility ~ Agriculture + Education + Catholic + Infant.Mortality'
    """
    subject = from_either(model, data, family)
    plan = Plan(
        subject.model,
        scope,
        direction=direction,
        k=k,
        criterion=criterion,
        scale=scale,
        test=test,
        nvmax=nvmax,
        steps=steps,
    )
    return run(subject, plan, keep, trace)


@one_blas_thread
def step_aic(
    model: Any,
    scope: Any = None,
    *,
    data: Any = None,
    family: Any = None,
    direction: str | None = None,
    k: float = 2,
    criterion: Any = "aic",
    scale: float = 0,
    test: str | None = None,
    nvmax: int | None = None,
    steps: int = 1000,
    keep: Callable[[Results, float], Any] | None = None,
    trace: int = 1,
) -> Results:
    """The search of `step`, with the text and the ``anova`` of ``MASS::stepAIC``.

    The arguments and the result are those of `step`. For a negative binomial it estimates theta afresh in
    every row of a table, where `step` holds it fixed.

    Examples
    --------
    >>> from rstep import datasets, glm_nb
    >>> step_aic(glm_nb("Days ~ Eth + Sex + Age", datasets.load("quine")), trace=0).formula
    'Days ~ Eth + Age'
    """
    subject = from_either(model, data, family)
    plan = Plan(
        subject.model,
        scope,
        direction=direction,
        k=k,
        criterion=criterion,
        scale=scale,
        test=test,
        nvmax=nvmax,
        steps=steps,
        mass=True,
    )
    return run(subject, plan, keep, trace)
