"""A criterion, bound to the data and the kind of model that it is to judge."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rstep import criteria
from rstep.arrays import Floats, Ints
from rstep.criteria import Criterion, CrossValidated, PValueRule, Robust, Stats
from rstep.errors import FitError, OptionError
from rstep.fit.families import Family, NegativeBinomial
from rstep.fit.huber import proposal_2
from rstep.fit.records import Fitted, Response
from rstep.fit.solve import Huber, Kind


def suited(criterion: Criterion, kind: Kind, response: Response) -> Criterion:
    """The criterion to use on this kind of model, or a refusal. The AIC of a robust fit is RAIC."""
    label = criterion.label
    if isinstance(kind, Huber):
        if criterion is criteria.AIC or criterion is criteria.RAIC:
            return criteria.raic(c=kind.c)
        if not isinstance(criterion, Robust):
            raise OptionError(f"{label} is not defined for a robust fit. Use criterion='raic'.")
    if isinstance(kind, Family) and (isinstance(criterion, Robust) or criterion.needs in ("rss", "variance")):
        raise OptionError(f"{label} is defined for linear models only. For a GLM use 'aic', 'bic' or 'aicc'.")
    if isinstance(criterion, Robust) and response.weights is not None:
        raise OptionError("RAIC is not defined with weights. Drop the weights or use another criterion.")
    return criterion


def require_likelihood(criterion: Criterion, kind: Kind) -> None:
    if isinstance(kind, Family) and kind.quasi and not isinstance(criterion, PValueRule | CrossValidated):
        raise FitError(
            f"The {kind.name} family has no likelihood, so it has no {criterion.label}. "
            "Use drop1 or add1 with test='F', or criterion=criteria.pvalue()."
        )


def robust_kind(criterion: Robust, response: Response, largest: Callable[[], Floats]) -> Huber:
    """Huber's loss at the one scale of all models; `largest` gives the columns of the largest in scope."""
    return Huber(criterion.scale or proposal_2(largest(), response, criterion.c), criterion.c)


def total_squares(response: Response, intercept: bool) -> float:
    y, weights = response.y - response.shift, response.prior
    y = y - (weights @ y) / weights.sum() if intercept else y
    return float(weights @ (y * y))


@dataclass(frozen=True)
class Judge:
    criterion: Criterion
    kind: Kind
    scale: float
    """R's `scale`: a known variance or dispersion, or 0."""
    shared: Stats
    """What is the same for all models."""

    @classmethod
    def of(
        cls,
        criterion: Criterion,
        kind: Kind,
        response: Response,
        intercept: bool,
        k: float = 2,
        scale: float = 0,
    ) -> "Judge":
        n = response.n
        if criterion is not criteria.AIC:  # R's tables of a quasi family just leave AIC out.
            require_likelihood(criterion, kind)
        if criterion.function is criteria.BIC.function and math.isclose(k, math.log(n)):
            k = 2
        if k != 2 and (criterion in criteria.FIXED_PENALTY or criterion.needs == "loss"):
            raise OptionError(f"k does not apply to {criterion.label}, which has its own penalty.")
        if scale and (criterion in (criteria.AICF, criteria.ADJR2) or criterion.needs == "loss"):
            raise OptionError(
                f"scale does not apply to {criterion.label}. RAIC takes criteria.raic(scale=...)."
            )
        if isinstance(kind, Family):
            nuisance = kind.has_dispersion or (isinstance(kind, NegativeBinomial) and kind.estimated)
        else:
            nuisance = not scale
        tss = total_squares(response, intercept) if kind is None else math.nan
        return cls(
            criterion, kind, scale, Stats(n, 0, 0, 0, k, int(nuisance), intercept, tss, scale or math.nan)
        )

    def with_variance(self, largest: Callable[[], Fitted]) -> "Judge":
        """The judge, knowing the variance of the largest model in scope if its criterion needs that."""
        if self.criterion.needs != "variance" or self.scale:
            return self
        if not (variance := largest().dispersion) > 0:
            raise FitError(
                f"{self.criterion.label} needs the variance of the largest model in scope, which fits every row "
                "exactly. Use another criterion, or give step the variance as scale=."
            )
        return replace(self, shared=replace(self.shared, variance=variance))

    @property
    def n(self) -> float:
        return self.shared.n

    def is_perfect(self, fitted: Fitted) -> bool:
        """Whether the likelihood is infinite, as it is without residuals unless the dispersion is known."""
        is_known = self.scale or (isinstance(self.kind, Family) and self.kind.fixed_dispersion)
        return fitted.loss == 0 and not (is_known or fitted.trouble)

    def values(self, rank: Ints, loss: Floats, misfit: Floats) -> Floats:
        if self.kind is None and self.scale:
            misfit = loss / self.scale - self.n
        return self.criterion.values(replace(self.shared, p=rank, rss=loss, misfit=misfit))

    def value(self, fitted: Fitted) -> float:
        return float(
            self.values(np.array([fitted.rank]), np.array([fitted.loss]), np.array([fitted.misfit]))[0]
        )
