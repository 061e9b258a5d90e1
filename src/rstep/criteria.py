"""The criteria that rank models.

Pass a name, one of the objects made here, or your own `Criterion` as ``criterion=``.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Literal, SupportsIndex

import numpy as np

from rstep.arrays import Floats
from rstep.errors import OptionError, listed

__all__ = ["Criterion", "Stats", "cv", "pvalue", "raic"]

_TAKEN_LABELS = ("", "size", "variables", "step", "df")


@dataclass(frozen=True)
class Stats:
    """What a criterion may know about one model.

    Attributes
    ----------
    n
        The number of rows.
    p
        The rank of the model, intercept included.
    rss
        The residual sum of squares, or a GLM's deviance.
    misfit
        R's ``extractAIC`` without its penalty: ``n log(rss / n)`` for a linear model.
    k
        The search's penalty for each parameter.
    nuisance
        1 if a variance, dispersion or theta is estimated as well, else 0.
    intercept
        Whether the model has an intercept.
    tss
        The total sum of squares of a linear model, about the mean if there is an intercept.
    variance
        The search's `scale`, or else the residual variance of the largest model in scope. It is NaN
        unless the criterion has ``needs="variance"``.
    """

    n: Any
    p: Any
    rss: Any
    misfit: Any
    k: float = 2
    nuisance: int = 1
    intercept: bool = True
    tss: float = np.nan
    variance: float = np.nan


@dataclass(frozen=True)
class Criterion:
    """A function of a model's `Stats`, with the label under which it prints.

    Parameters
    ----------
    label
        The heading in traces and tables.
    function
        Takes `Stats` and returns a number, or NaN where it is undefined. Among models of one size it must
        prefer the smaller `rss`, or `regsubsets` cannot find its optimum.
    maximize
        Whether higher is better.
    needs
        ``"rss"`` suits linear models only, ``"variance"`` is the same with `Stats.variance` filled in, and
        ``"likelihood"`` suits GLMs too.
    vectorized
        Whether `function` can take arrays for `p`, `rss` and `misfit`.

    Examples
    --------
    >>> import math, rstep
    >>> hq = Criterion("HQ", lambda s: s.misfit + 2 * s.p * math.log(math.log(s.n)), needs="likelihood")
    >>> rstep.step("y ~ .", data=rstep.datasets.load("cement"), criterion=hq, trace=0).formula
    'y ~ x1 + x2 + x4'
    """

    label: str
    function: Callable[[Stats], Any]
    _: KW_ONLY
    maximize: bool = False
    needs: Literal["rss", "variance", "likelihood", "loss"] = "rss"
    vectorized: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.label, str) or self.label.strip().lower() in _TAKEN_LABELS:
            raise OptionError(
                f"A criterion's label must be text that no other column has, so it cannot be {self.label!r}."
            )
        if not callable(self.function):
            raise OptionError(f"function must take Stats and return a number, but it is {self.function!r}.")
        if self.needs not in ("rss", "variance", "likelihood") and type(self) is Criterion:
            raise OptionError(f"needs must be 'rss', 'variance' or 'likelihood', not {self.needs!r}.")

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # The built-in criteria are told apart by identity, which has to survive the trip to a worker.
        name = self.label.lower()
        return (resolve, (name,)) if _NAMED.get(name) is self else super().__reduce_ex__(protocol)

    def values(self, stats: Stats) -> Floats:
        """The value of each of the models whose `p`, `rss` and `misfit` are arrays in `stats`."""
        with np.errstate(all="ignore"):
            if self.vectorized:
                return self._checked(self.function(stats), np.shape(stats.p))
            models = zip(stats.p, stats.rss, stats.misfit, strict=True)
            each = (self.function(replace(stats, p=p, rss=r, misfit=m)) for p, r, m in models)
            return np.array([self._checked(value, ()) for value in each])

    def _checked(self, returned: Any, shape: tuple[int, ...]) -> Floats:
        values = np.asarray(returned)
        if values.dtype.kind not in "fiu" or values.shape != shape:
            raise OptionError(
                f"The criterion {self.label} must return one number for each model, or NaN, not {returned!r}."
            )
        return values.astype(float, copy=False)

    def costs(self, values: Floats) -> Floats:
        """`values` turned so that lower is better, with the undefined ones last."""
        return np.where(np.isnan(values), np.inf, -values if self.maximize else values)


def _aic(s: Stats) -> Any:
    return s.misfit + s.k * s.p


def _bic(s: Stats) -> Any:
    return s.misfit + np.log(s.n) * s.p


def _cp(s: Stats) -> Any:
    return s.rss / s.variance + 2 * s.p - s.n


def _aicc(s: Stats) -> Any:
    count = s.p + s.nuisance
    room = s.n - count - 1
    return np.where(room > 0, _aic(s) + 2 * count * (count + 1) / room, np.nan)


def _aicf(s: Stats) -> Any:
    room = s.n - s.p - 2
    return np.where(room > 0, s.n**2 / s.rss * (s.n * s.p / room + 2), np.nan)


def _adjr2(s: Stats) -> Any:
    return np.where(s.n > s.p, 1 - s.rss / s.tss * (s.n - s.intercept) / (s.n - s.p), np.nan)


AIC = Criterion("AIC", _aic, needs="likelihood", vectorized=True)
BIC = Criterion("BIC", _bic, needs="likelihood", vectorized=True)
AICC = Criterion("AICC", _aicc, needs="likelihood", vectorized=True)
AICF = Criterion("AICF", _aicf, maximize=True, vectorized=True)
CP = Criterion("Cp", _cp, needs="variance", vectorized=True)
ADJR2 = Criterion("adjR2", _adjr2, maximize=True, vectorized=True)


@dataclass(frozen=True, kw_only=True)
class Robust(Criterion):
    c: float
    scale: float | None


@dataclass(frozen=True, kw_only=True)
class CrossValidated(Criterion):
    folds: Any
    seed: int | None


@dataclass(frozen=True, kw_only=True)
class PValueRule(Criterion):
    enter: float
    remove: float


@dataclass(frozen=True)
class _PenalisedLoss:
    penalty: float

    def __call__(self, stats: Stats) -> Any:
        return stats.misfit + self.penalty * stats.p


def _require(holds: Callable[[Any], bool], wanted: str, **options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, Real) and holds(value)):
            raise OptionError(f"{name} must be {wanted}, not {value!r}.")


def raic(*, c: float = 1.345, alpha: float = 2, scale: float | None = None) -> Criterion:
    """The robust AIC of Ronchetti (1985): twice the Huber loss, plus `alpha` for each parameter.

    Parameters
    ----------
    c
        The residual, in units of `scale`, beyond which the loss is linear.
    alpha
        The penalty for each parameter.
    scale
        The one scale of all models. By default it is Huber's Proposal 2 on the largest model in scope.
    """
    _require(lambda v: 0 < v < np.inf, "a positive number", c=c, scale=1 if scale is None else scale)
    _require(lambda v: 0 <= v < np.inf, "a number from 0", alpha=alpha)
    return Robust("RAIC", _PenalisedLoss(alpha), needs="loss", vectorized=True, c=c, scale=scale)


def cv(*, folds: Any = 10, seed: int | None = 0) -> Criterion:
    """Cross-validated error for `step`: the mean over folds of the mean squared error or mean deviance.

    Parameters
    ----------
    folds
        A number of random folds, one label for each row, or a scikit-learn splitter.
    seed
        Seeds the random folds. Every model in a search is scored on the same ones.
    """
    return CrossValidated("CV", _PenalisedLoss(0), needs="loss", vectorized=True, folds=folds, seed=seed)


def pvalue(*, enter: float = 0.05, remove: float = 0.10) -> Criterion:
    """The rule of SAS and SPSS for `step`, by F or likelihood-ratio tests on whole terms.

    Each step removes the least significant term if its p-value is above `remove`, and otherwise adds the
    most significant one if its p-value is below `enter`. No model is visited twice.
    """
    _require(lambda v: 0 < v <= 1, "a probability above 0", enter=enter, remove=remove)
    if enter > remove:
        raise OptionError(f"enter={enter} is above remove={remove}, so a term could enter only to leave.")
    return PValueRule("AIC", AIC.function, needs="likelihood", vectorized=True, enter=enter, remove=remove)


RAIC = raic()
_DEFAULTS: list[tuple[object, Criterion]] = [(raic, RAIC), (cv, cv()), (pvalue, pvalue())]
FIXED_PENALTY = (BIC, AICF, CP, ADJR2)
_NAMED = {each.label.lower(): each for each in (AIC, BIC, AICC, AICF, RAIC, CP, ADJR2, cv())}


def resolve(criterion: str | Criterion | Callable[[Stats], float]) -> Criterion:
    """The criterion that a name in any letter case, or a bare function of `Stats`, stands for."""
    if isinstance(criterion, Criterion):
        return criterion
    for maker, made in _DEFAULTS:
        if criterion is maker:
            return made
    if callable(criterion):
        return Criterion(getattr(criterion, "__name__", "criterion").strip("<>"), criterion)
    if isinstance(criterion, str) and criterion.lower() in _NAMED:
        return _NAMED[criterion.lower()]
    raise OptionError(f"criterion must be one of {listed(_NAMED, 10)} or a Criterion, not {criterion!r}.")
