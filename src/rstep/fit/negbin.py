"""The negative binomial with theta estimated, by alternating IRLS with Newton's method on theta."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, zeta

from rstep.arrays import Floats
from rstep.fit.families import Family, NegativeBinomial, Poisson
from rstep.fit.irls import MAX_ITERATIONS, Deviance
from rstep.fit.records import Fitted, Minimum, Response

NO_OVERDISPERSION = "theta grows without limit: the counts are not overdispersed, so use the poisson family"


def theta_slopes(response: Response, mu: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """The score and the observed information of each model's theta."""
    y, weights, t = response.y, response.prior, theta[:, None]
    values, places = np.unique(y, return_inverse=True)
    totals = np.bincount(places, weights)
    ratio = (y - mu) / (mu + t)
    score = (digamma(values + t) - digamma(t)) @ totals - (np.log1p(mu / t) + ratio) @ weights
    information = (zeta(2, t) - zeta(2, values + t)) @ totals - ((mu / t + ratio) / (mu + t)) @ weights
    return score, information


def _estimate_theta(response: Response, mu: Floats, start: Floats | None) -> tuple[Floats, np.ndarray]:
    """Each model's theta, and whether it settled. Without a usable `start` it begins at the moment estimate."""
    theta = response.prior.sum() / ((response.y / mu - 1) ** 2 @ response.prior)
    theta = theta if start is None else np.where(np.isnan(start), theta, start)
    live = np.ones(len(theta), dtype=bool)
    for _ in range(MAX_ITERATIONS - 1):
        score, information = theta_slopes(response, mu[live], theta[live])
        step = np.nan_to_num(score / information, posinf=0, neginf=0)
        theta[live] = np.clip(abs(theta[live] + step), 1e-8, 1e10)
        live[live] = abs(step) > 1e-4 * np.minimum(theta[live], 1.2)
        if not live.any():
            break
    return theta, ~live


class _Batch(Deviance):
    def family_of(self, models: np.ndarray) -> Family:
        assert isinstance(self.family, NegativeBinomial)
        return replace(self.family, theta=self.family.theta[models])


@dataclass(frozen=True)
class ProfiledTheta(Deviance):
    """Each model has its own theta, so models compare by `Minimum.misfit` and not by deviance."""

    profiled: bool = True

    def first_weights(self) -> Floats:
        return Deviance(self.response, Poisson(self.family.link)).first_weights()

    def minimise(self, bases: Floats, start: Floats | None = None) -> Minimum:
        response, link = self.response, self.family.link
        found = Deviance(response, Poisson(link)).minimise(bases, start)
        theta, settled = _estimate_theta(response, link.mean(found.eta), None)
        for _ in range(MAX_ITERATIONS):
            before = theta
            found = _Batch(response, NegativeBinomial(link, theta=theta[:, None])).minimise(bases, found.eta)
            theta, settled = _estimate_theta(response, link.mean(found.eta), np.where(settled, theta, np.nan))
            if np.all(abs(theta - before) < np.where(settled, 1e-8, 1e-4) * theta):
                break
        density = NegativeBinomial(link, theta=theta[:, None]).log_density(response.y, link.mean(found.eta))
        return found._replace(misfit=-2 * density @ response.prior)

    def at(self, found: Minimum) -> Deviance:
        """The plain loss at the first model's theta."""
        theta = _estimate_theta(self.response, self.family.link.mean(found.eta[:1]), None)[0]
        return Deviance(self.response, NegativeBinomial(self.family.link, theta=float(theta[0])))

    def trouble(self, found: Minimum) -> list[str]:
        theta, settled = _estimate_theta(self.response, self.family.link.mean(found.eta), None)
        notes = _Batch(self.response, NegativeBinomial(self.family.link, theta=theta[:, None])).trouble(found)
        return [note if fine or note else NO_OVERDISPERSION for note, fine in zip(notes, settled, strict=True)]

    def describe(self, found: Minimum, rank: int) -> Fitted:
        return self.at(found).describe(found, rank)._replace(trouble=self.trouble(found)[0])
