"""The GLM families, with R's starting values and likelihood conventions.

A family is one subclass, entered in `FAMILIES`. A mean outside its range makes `deviance` NaN.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from rstep.arrays import Bools, Floats
from rstep.digits import format_number
from rstep.fit.links import Link
from rstep.fit.records import Response


@dataclass(frozen=True)
class Family:
    link: Link
    quasi: bool = False

    title: ClassVar[str]
    default_link: ClassVar[str]
    canonical_link: ClassVar[str] = ""
    """The link, if any, whose slope is the variance."""
    convex_links: ClassVar[tuple[str, ...]] = ()
    """Those under which the deviance has a single minimum."""
    has_dispersion: ClassVar[bool] = True
    domain: ClassVar[str] = "positive"

    @property
    def name(self) -> str:
        return "quasi" * self.quasi + self.title

    @property
    def fixed_dispersion(self) -> bool:
        return not (self.has_dispersion or self.quasi)

    def allows(self, y: Floats) -> Bools:
        return y > 0

    def start(self, response: Response) -> Floats:
        return response.y

    def variance(self, mu: Floats) -> Floats:
        raise NotImplementedError

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        """The unit deviance of each row."""
        raise NotImplementedError

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        """Minus twice the log-likelihood, plus 2 for an estimated dispersion."""
        raise NotImplementedError


def _ratio_term(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), which is 0 at y = 0 and NaN for a negative mean."""
    return y * np.log(np.where(y > 0, y, 1) / mu)


def _is_yes_or_no(y: Floats) -> bool:
    return not np.any(y * (1 - y))


class Gaussian(Family):
    title, default_link, canonical_link, domain = "gaussian", "identity", "identity", "finite"
    convex_links = ("identity",)

    def allows(self, y: Floats) -> Bools:
        return np.isfinite(y)

    def start(self, response: Response) -> Floats:
        y = response.y
        if self.link.name == "identity" or y.min() > 0 or (self.link.name == "inverse" and y.all()):
            return y
        return np.maximum(y, abs(y).mean() / 10)  # R asks for starting values here.

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        counts = 1.0 if response.counts is None else response.counts
        log_weights = np.sum(counts * np.log(response.prior / counts))
        return response.n * (math.log(2 * math.pi * deviance / response.n) + 1) + 2 - float(log_weights)


class Binomial(Family):
    title, default_link, canonical_link, has_dispersion = "binomial", "logit", "logit", False
    convex_links = ("logit", "probit", "cloglog", "log", "identity")
    domain = "between 0 and 1, two levels of a factor, or cbind(successes, failures)"

    def allows(self, y: Floats) -> Bools:
        return (y >= 0) & (y <= 1)

    def start(self, response: Response) -> Floats:
        size = response.prior if response.trials is None else response.trials
        return (size * response.y + 0.5) / (size + 1)

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        if self.link.name in ("logit", "probit", "cloglog", "cauchit") and _is_yes_or_no(y):
            return -2 * np.log(abs(mu - (1 - y)))  # Plain yes or no needs only one logarithm.
        return 2 * (_ratio_term(y, mu) + _ratio_term(1 - y, 1 - mu))

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        trials, weights = response.trials, response.prior
        if trials is None and response.weights is None and _is_yes_or_no(response.y):
            return deviance  # For plain yes or no, the saturated model has a likelihood of 1.
        if trials is None or trials.max() <= 1:
            trials = weights if response.counts is None else weights / response.counts
        size, wins = np.round(trials), np.round(trials * response.y)
        choices = gammaln(size + 1) - gammaln(wins + 1) - gammaln(size - wins + 1)
        return -2 * float((weights / trials) @ (choices + xlogy(wins, mu) + xlog1py(size - wins, -mu)))


class Poisson(Family):
    title, default_link, canonical_link, has_dispersion, domain = "poisson", "log", "log", False, "counts"
    convex_links = ("log", "sqrt", "identity")

    def allows(self, y: Floats) -> Bools:
        return (y >= 0) & (self.quasi | (abs(y - np.round(y)) <= 1e-7 * np.maximum(y, 1)))

    def start(self, response: Response) -> Floats:
        return response.y + 0.1

    def variance(self, mu: Floats) -> Floats:
        return mu

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (_ratio_term(y, mu) - (y - mu))

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        y = response.y
        return -2 * float(response.prior @ (y * np.log(mu) - mu - gammaln(y + 1)))


class Gamma(Family):
    title, default_link = "Gamma", "inverse"
    convex_links = ("inverse", "log")

    def variance(self, mu: Floats) -> Floats:
        return mu * mu

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        y, shape = response.y, response.prior.sum() / deviance
        density = shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - gammaln(shape)
        return 2 - 2 * float(response.prior @ density)


class InverseGaussian(Family):
    title, default_link = "inverse.gaussian", "1/mu^2"
    convex_links = ("1/mu^2", "inverse")

    def variance(self, mu: Floats) -> Floats:
        return mu * mu * mu

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.where(mu > 0, (y - mu) ** 2 / (y * mu * mu), np.nan)

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        total = response.prior.sum()
        return float(
            total * (1 + np.log(2 * np.pi * deviance / total)) + 3 * response.prior @ np.log(response.y) + 2
        )


@dataclass(frozen=True)
class NegativeBinomial(Family):
    theta: Any = None
    """None until it is estimated. For a batch of models, a column with one value for each."""
    estimated: bool = True

    title, default_link, has_dispersion, domain = "Negative Binomial", "log", False, "counts"
    convex_links = ("log",)

    @property
    def name(self) -> str:
        return (
            self.title if self.theta is None else f"{self.title}({format_number(round(self.theta, 4), 15)})"
        )

    def allows(self, y: Floats) -> Bools:
        return y >= 0

    def start(self, response: Response) -> Floats:
        return response.y + (response.y == 0) / 6

    def variance(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (_ratio_term(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def log_density(self, y: Floats, mu: Floats) -> Floats:
        values, places = np.unique(y, return_inverse=True)
        constant = (gammaln(self.theta + values) - gammaln(self.theta) - gammaln(values + 1))[..., places]
        return constant + y * np.log(mu / self.theta) - (self.theta + y) * np.log1p(mu / self.theta)

    def misfit(self, response: Response, mu: Floats, deviance: float) -> float:
        return -2 * float(self.log_density(response.y, mu) @ response.prior)


FAMILIES: dict[str, type[Family]] = {
    family.title.lower(): family for family in (Gaussian, Binomial, Poisson, Gamma, InverseGaussian)
}
