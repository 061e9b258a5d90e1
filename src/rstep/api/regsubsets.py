"""``regsubsets``."""

from typing import Any

from rstep.api import options
from rstep.api.findings import Findings
from rstep.api.problem import read_problem
from rstep.api.subsets import Subsets
from rstep.threads import one_blas_thread


@one_blas_thread
def regsubsets(
    formula: Any,
    data: Any = None,
    *,
    nvmax: int | None = 8,
    nbest: int = 1,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    intercept: bool = True,
    really_big: bool = False,
    by: str = "column",
    family: Any = None,
    criterion: Any = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> Subsets:
    """Find the best subsets of each size, as ``leaps::regsubsets`` does.

    Parameters
    ----------
    formula, data
        A formula and its data, a matrix and its response, or a fit alone.
    nvmax
        The largest size, which counts forced columns and not the intercept. None is all sizes.
    nbest
        How many subsets of each size to keep.
    method
        ``"exhaustive"``, which is exact, or ``"forward"``, ``"backward"`` or ``"seqrep"``.
    force_in, force_out
        Names of columns or terms, positions from 1, or a truth value for each.
    weights, subset, offset
        As in `lm`.
    intercept
        False leaves the intercept out, as ``- 1`` in the formula does.
    really_big
        Allows an exhaustive search of 50 or more columns, or with `nbest` above 40. So does a `time_limit`.
    by
        ``"column"``, or ``"term"`` to keep a factor's columns together and an interaction with its margins.
        Size counts columns either way.
    family
        As in `glm`. Subsets are then ranked by deviance.
    criterion
        The default of `Subsets.best`. With ``"raic"`` subsets are ranked by Huber's loss.
    time_limit
        Seconds after which to return the best found, marked as not proven.
    n_jobs
        The threads of the exhaustive least-squares search. The default is all cores.

    Examples
    --------
    >>> from rstep import datasets
    >>> regsubsets("Fertility ~ .", datasets.load("swiss")).best("bic").formula
    'Fertility ~ Agriculture + Education + Catholic + Infant.Mortality'
    """
    threads = options.workers(n_jobs)
    problem = read_problem(
        formula,
        data,
        nvmax=nvmax,
        nbest=nbest,
        method=method,
        force_in=force_in,
        force_out=force_out,
        weights=weights,
        subset=subset,
        offset=offset,
        intercept=intercept,
        really_big=really_big,
        by=by,
        family=family,
        criterion=criterion,
        time_limit=time_limit,
    )
    return Subsets(Findings(problem, threads))
