"""One model in full: its engine, and its coefficients with their covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rstep.arrays import Floats
from rstep.fit.families import Family, Gaussian, NegativeBinomial
from rstep.fit.huber import HuberLoss
from rstep.fit.irls import Deviance
from rstep.fit.iterative import IterativeEngine
from rstep.fit.leastsq import GLM_TOLERANCE, LeastSquares
from rstep.fit.linear import LinearEngine
from rstep.fit.negbin import ProfiledTheta
from rstep.fit.records import Fitted, Group, Loss, Response, Scores


@dataclass(frozen=True)
class Huber:
    """A robust fit, in the place of a family."""

    scale: float
    """NaN until a search sets it."""
    c: float


Kind = Family | Huber | None
"""What is fitted: a GLM, a robust fit, or with None a linear model."""


def is_least_squares(kind: Kind) -> bool:
    return kind is None or (isinstance(kind, Gaussian) and kind.link.name == "identity")


def estimates_theta(kind: Kind) -> bool:
    return isinstance(kind, NegativeBinomial) and kind.theta is None


def make_loss(response: Response, kind: Family | Huber) -> Loss:
    if isinstance(kind, Huber):
        return HuberLoss(response, kind.scale, kind.c)
    if isinstance(kind, NegativeBinomial) and kind.theta is None:
        return ProfiledTheta(response, kind)
    return Deviance(response, kind)


def make_engine(
    x: Floats, response: Response, kind: Kind, expected: int | None = None
) -> LinearEngine | IterativeEngine:
    if kind is None or (isinstance(kind, Family) and is_least_squares(kind)):
        return LinearEngine(x, response, kind, expected)
    return IterativeEngine(x, make_loss(response, kind))


class HeldTheta:
    """Estimates theta for each model that it fits, and holds it fixed for the neighbours, as R's ``step`` does."""

    def __init__(self, x: Floats, response: Response, family: NegativeBinomial) -> None:
        self.x, self.loss = x, ProfiledTheta(response, family)
        self.free = IterativeEngine(x, self.loss)

    def fit(self, columns: Sequence[int]) -> Fitted:
        fitted = self.free.fit(columns)
        self.held = IterativeEngine(self.x, self.loss.at(self.free.found))
        self.held.fit(columns)
        return fitted

    def drops(self, groups: Sequence[Group]) -> Scores:
        return self.held.drops(groups)

    def adds(self, groups: Sequence[Group]) -> Scores:
        return self.held.adds(groups)


@dataclass(frozen=True)
class Solution:
    fitted: Fitted
    kind: Kind
    """With theta filled in, if it was estimated."""
    kept: list[int]
    """The columns that are not aliased. The arrays below cover these."""
    coefficients: Floats
    root: Floats
    """The inverse of the triangular factor, so that the unscaled covariance is ``root @ root.T``."""
    effects: Floats
    aliases: Floats
    """Each aliased column as a combination of the kept ones."""
    eta: Floats
    weights: Floats | None
    """The working weights."""
    iterations: int

    @property
    def unscaled(self) -> Floats:
        return self.root @ self.root.T


def solve(x: Floats, response: Response, kind: Kind) -> Solution:
    engine = make_engine(x, response, kind)
    fitted, solver = engine.fit(range(x.shape[1])), engine.solver
    if isinstance(engine, IterativeEngine):
        eta, weights, iterations = (
            engine.found.eta[0],
            engine.found.weights[0],
            int(engine.found.iterations[0]),
        )
        kind = engine.loss.at(engine.found).family if isinstance(engine.loss, ProfiledTheta) else kind
    else:
        padded = np.zeros(x.shape[1])
        padded[solver.basis] = solver.coefficients
        eta, weights, iterations = x @ padded + response.shift, response.weights, 2 if fitted.loss else 1
    aliases = solver.inverse @ solver.rotated[: solver.rank, sorted(solver.aliased)]
    return Solution(
        fitted,
        kind,
        solver.basis,
        solver.coefficients,
        solver.inverse,
        solver.effects.copy(),
        aliases,
        eta,
        weights,
        iterations,
    )


def empty_deviance(response: Response, family: Family) -> float:
    """The deviance of the offset alone. As in R, it is infinite or NaN where that mean is out of range."""
    with np.errstate(all="ignore"):
        deviance = float(Deviance(response, family).value(response.shift + np.zeros(len(response.y))))
    if math.isfinite(deviance) or isinstance(family, Gaussian):
        return deviance
    return math.nan if family.has_dispersion else math.inf


def score_statistic(small: Solution, x: Floats, response: Response) -> float:
    """Rao's statistic, before scaling, for the step from the GLM `small` to the model with the columns `x`."""
    assert isinstance(small.kind, Family)
    link = small.kind.link
    mu = link.mean(small.eta)
    working = (response.y - mu) / link.slope(small.eta, mu)
    solver = LeastSquares(x, working, small.weights, tolerance=GLM_TOLERANCE).move_to(range(x.shape[1]))
    return float(solver.effects @ solver.effects)
