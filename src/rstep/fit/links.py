"""Link functions, held back from the edge of their range as R's are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from rstep.arrays import Floats

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    """NaN where the linear predictor is not allowed."""
    slope: Callable[[Floats, Floats], Floats]
    """The derivative of the mean, given the linear predictor and the mean."""

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return (_named, (self.name,)) if LINKS.get(self.name) is self else (Link, tuple(vars(self).values()))


def _named(name: str) -> Link:
    return LINKS[name]


def _inside(mu: Floats) -> Floats:
    return np.clip(mu, EPSILON, 1 - EPSILON)


def _logistic(eta: Floats) -> Floats:
    if eta.size and not -30 <= eta.min() <= eta.max() <= 30:
        eta = np.where(abs(eta) > 30, np.copysign(np.log(EPSILON), eta), eta)
    odds = np.exp(eta)
    odds /= odds + 1
    return odds


def _positive(eta: Floats) -> Floats:
    return np.where(eta > 0, eta, np.nan)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta)),
        Link("log", np.log, lambda eta: np.maximum(np.exp(eta), EPSILON), lambda eta, mu: mu),
        Link("logit", special.logit, _logistic, lambda eta, mu: mu * (1 - mu)),
        Link(
            "probit",
            special.ndtri,
            lambda eta: _inside(special.ndtr(eta)),
            lambda eta, mu: np.maximum(np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi), EPSILON),
        ),
        Link(
            "cauchit",
            lambda mu: np.tan(np.pi * (mu - 0.5)),
            lambda eta: _inside(np.arctan2(1, -eta) / np.pi),
            lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta * eta)), EPSILON),
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: _inside(-np.expm1(-np.exp(np.minimum(eta, 700)))),
            lambda eta, mu: np.maximum(np.exp(eta - np.exp(np.minimum(eta, 700))), EPSILON),
        ),
        Link("sqrt", np.sqrt, lambda eta: _positive(eta) ** 2, lambda eta, mu: 2 * eta),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu),
        Link(
            "1/mu^2", lambda mu: mu**-2.0, lambda eta: 1 / np.sqrt(eta), lambda eta, mu: -0.5 * mu * mu * mu
        ),
    )
}
