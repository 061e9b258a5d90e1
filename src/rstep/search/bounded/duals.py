"""Lower bounds on a convex loss that need no converged fit.

A convex loss lies above each of its tangent planes. If a plane's slope, which has an entry for each row, is
orthogonal to a model's columns, then the plane is level over that whole model, and its height is a lower
bound (weak duality). The slope at a fit is orthogonal to the fit's columns. A Newton step to another model
changes it, to the first order, into one that is exactly orthogonal to that model's columns, and the bound that
this gives is short of the truth only by terms of the fourth order in the step.

Slopes are written as scores: minus half the derivative of the loss. Each row's score has a limited range, and
outside it there is no tangent plane.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rstep.arrays import Floats
from rstep.fit.huber import HuberLoss
from rstep.fit.irls import Deviance
from rstep.fit.records import Loss, Response
from rstep.search.bounded.fitter import Fits

_SETTLED = 1e-5


class Dual(NamedTuple):
    lowest: Floats | float
    highest: Floats | float
    centre: Callable[[Fits], tuple[Floats, Floats]]
    """The scores of fits, and weights that shrink as a score nears the end of its range."""
    height: Callable[[Floats], Floats]
    """The bound given by scores in range."""

    def bound(self, scores: Floats) -> Floats:
        """The bound given by any scores, which is 0 for those out of range."""
        sound = ((scores >= self.lowest) & (scores <= self.highest)).all(axis=1)
        return np.where(sound, np.fmax(self.height(scores), 0), 0.0)

    def bound_along(self, scores: Floats, moves: Floats) -> Floats:
        """The bound at the end of each move from scores in range, or as far along it as the range allows."""
        down, up = moves / (self.lowest - scores - 1e-300), moves / (self.highest - scores + 1e-300)
        excess = np.maximum(down.max(axis=1), up.max(axis=1))
        return np.fmax(self.height(scores + moves / np.maximum(1.001 * excess, 1)[:, None]), 0)


def _x_log_x(values: Floats) -> Floats:
    return values * np.log(values + 1e-300)


class _Canonical(NamedTuple):
    conjugate: Callable[[Floats], Floats]
    """The convex conjugate of the cumulant function, as a function of the mean."""
    natural: float
    """The natural parameter over the linear predictor."""
    largest_mean: float = np.inf


_CANONICAL = {
    ("binomial", "logit"): _Canonical(lambda mu: _x_log_x(mu) + _x_log_x(1 - mu), 1.0, 1.0),
    ("poisson", "log"): _Canonical(lambda mu: _x_log_x(mu) - mu, 1.0),
    ("Gamma", "inverse"): _Canonical(lambda mu: -np.log(mu), -1.0),
    ("inverse.gaussian", "1/mu^2"): _Canonical(lambda mu: 0.5 / mu, -0.5),
}


def _canonical_dual(loss: Deviance, form: _Canonical) -> Dual:
    y, prior, offset, family = loss.response.y, loss.response.prior, loss.response.offset, loss.family
    gain = form.natural * prior
    saturated = form.conjugate(y) @ prior - 1e-12 * abs(form.conjugate(y)) @ prior
    at_edge = (y == 0) | (y == form.largest_mean)

    def centre(fits: Fits) -> tuple[Floats, Floats]:
        mu = family.link.mean(fits.eta)
        weights, room = form.natural * gain * family.variance(mu), abs(y - mu)
        # A separated row has no room to move. Leaving it out costs the bound only that row's deviance.
        receding = (room < 0.01) & (weights < 0.7 * fits.weights)
        counted = ~(at_edge & (receding | (room * np.maximum(prior, 1) < _SETTLED)))
        return counted * gain * (y - mu), counted * weights

    def height(scores: Floats) -> Floats:
        level = saturated - form.conjugate(y - scores / gain) @ prior
        return 2 * (level if offset is None else level - scores @ offset)

    ends = gain * y, gain * (y - form.largest_mean)
    return Dual(np.minimum(*ends), np.maximum(*ends), centre, height)


def _log_gamma_dual(response: Response) -> Dual:
    y, prior = response.y, response.prior
    target = np.log(y) - response.shift

    def centre(fits: Fits) -> tuple[Floats, Floats]:
        weights = prior * y * np.exp(-fits.eta)
        return weights - prior, weights

    def height(scores: Floats) -> Floats:
        return 2 * (scores @ (1 + target) - _x_log_x(1 + scores / prior) @ prior) - 1e-12 * prior @ abs(
            target
        )

    return Dual(-prior, np.inf, centre, height)


def _huber_dual(loss: HuberLoss) -> Dual:
    target, limit = loss.response.y - loss.response.shift, loss.c / loss.scale
    rounding = 1e-11 * np.sum(abs(target) * limit)

    def centre(fits: Fits) -> tuple[Floats, Floats]:
        # Outliers need a little room. It costs the bound in proportion to their size, so gross ones get less.
        sizes = abs(loss.response.y - fits.eta) / loss.scale
        scores = fits.scores * (1 - 1e-6 / np.sqrt(1 + sizes))
        return scores, np.minimum(3 * (1 - abs(scores) / limit), 1) / loss.scale**2

    def height(scores: Floats) -> Floats:
        return 2 * scores @ target - loss.scale**2 * np.einsum("bn,bn->b", scores, scores) - rounding

    return Dual(-limit, limit, centre, height)


def dual_of(loss: Loss) -> Dual | None:
    """The dual of a loss that has one in closed form."""
    if isinstance(loss, HuberLoss):
        return _huber_dual(loss)
    assert isinstance(loss, Deviance)
    names = loss.family.title, loss.family.link.name
    if names in _CANONICAL:
        return _canonical_dual(loss, _CANONICAL[names])
    return _log_gamma_dual(loss.response) if names == ("Gamma", "log") else None
