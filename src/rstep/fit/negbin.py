"""The negative binomial with theta estimated, by alternating IRLS with Newton's method on theta."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, zeta

from rstep.arrays import Bools, Floats
from rstep.fit.families import Family, NegativeBinomial, Poisson
from rstep.fit.irls import Deviance
from rstep.fit.records import Fitted, Minimum, Response

NO_OVERDISPERSION = "theta grows without limit: the counts are not overdispersed, so use the poisson family"
_LEAST_THETA = 1e-8
_THETA_ITERATIONS = 80
_ALTERNATIONS = 200


def _digamma_rise(theta: Floats, counts: Floats) -> Floats:
    """digamma(theta + counts) - digamma(theta), by Stirling's series where the difference would cancel."""
    total = theta + counts
    series = np.log1p(counts / theta) + counts / (theta * total) * (0.5 + (1 / theta + 1 / total) / 12)
    return np.where(theta > 1e4, series, digamma(total) - digamma(theta))


def theta_slopes(response: Response, mu: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """The score and the observed information of each model's theta."""
    y, weights, t = response.y, response.prior, theta[:, None]
    values, places = np.unique(y, return_inverse=True)
    totals = np.bincount(places, weights)
    ratio = (y - mu) / (mu + t)
    score = _digamma_rise(t, values) @ totals - (np.log1p(mu / t) + ratio) @ weights
    information = (zeta(2, t) - zeta(2, values + t)) @ totals - ((mu / t + ratio) / (mu + t)) @ weights
    return score, information


def _typical_count(response: Response) -> float:
    return max(float(np.average(response.y, weights=response.prior)), 1.0)


def _estimate_theta(response: Response, mu: Floats, start: Floats | None = None) -> tuple[Floats, Bools]:
    """Each model's theta, and whether it is short of the limit that stands for infinity.

    The limit is the same for all models of one response, so that their likelihoods stay comparable. Newton's
    method works on the logarithm and inside a bracket: left to itself, it runs off wherever the likelihood is
    not concave.
    """
    least, most = np.log([_LEAST_THETA, min(1e5 * _typical_count(response), 1e10)])
    # The moment estimate. The tiny term keeps it finite for a perfect fit.
    place = -np.log((response.y / mu - 1) ** 2 @ response.prior / response.prior.sum() + 1e-300)
    if start is not None:
        # The limit can be a false summit, so from there begin again at the moment estimate.
        place = np.where(np.log(start) < most - 1e-9, np.log(start), place)
    place = np.clip(np.nan_to_num(place), least, most)
    low, high = np.full(len(place), -np.inf), np.full(len(place), np.inf)
    live = np.arange(len(place))
    for _ in range(_THETA_ITERATIONS):
        now, theta = place[live], np.exp(place[live])
        score, information = theta_slopes(response, mu[live], theta)
        low[live], high[live] = np.where(score > 0, now, low[live]), np.where(score < 0, now, high[live])
        bend = theta * information - score
        after = now + np.clip(np.where(bend > 0, score / bend, 2 * np.sign(score)), -2, 2)
        after = np.where((after < low[live]) | (after > high[live]), (low[live] + high[live]) / 2, after)
        place[live] = np.clip(after, least, most)
        live = live[abs(place[live] - now) > 1e-7]
        if not len(live):
            break
    return np.exp(place), place < most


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
        eta = Deviance(response, Poisson(link)).minimise(bases).eta if start is None else start.copy()
        theta, live = _estimate_theta(response, link.mean(eta))[0], np.arange(len(eta))
        found = Minimum(eta, np.empty(len(eta)), np.empty_like(eta), np.empty(len(eta), dtype=np.intp))
        for _ in range(_ALTERNATIONS):
            before = theta[live]
            now = _Batch(response, NegativeBinomial(link, theta=before[:, None])).minimise(bases, eta[live])
            eta[live], found.loss[live], found.weights[live], found.iterations[live] = now[:4]
            theta[live] = _estimate_theta(response, link.mean(now.eta), before)[0]
            # The variance of a typical count is what must settle, since a large theta is hardly determined.
            moving = abs(1 / theta[live] - 1 / before) > 1e-8 * (1 / before + 1 / _typical_count(response))
            moving |= now.iterations < 0
            live, bases = live[moving], bases[moving]
            if not len(live):
                break
        density = NegativeBinomial(link, theta=theta[:, None]).log_density(response.y, link.mean(found.eta))
        return found._replace(misfit=-2 * density @ response.prior)

    def at(self, found: Minimum) -> Deviance:
        """The plain loss at the first model's theta."""
        theta = _estimate_theta(self.response, self.family.link.mean(found.eta[:1]))[0]
        return Deviance(self.response, NegativeBinomial(self.family.link, theta=float(theta[0])))

    def trouble(self, found: Minimum) -> list[str]:
        theta, settled = _estimate_theta(self.response, self.family.link.mean(found.eta))
        notes = _Batch(self.response, NegativeBinomial(self.family.link, theta=theta[:, None])).trouble(found)
        return [
            note if fine or note else NO_OVERDISPERSION for note, fine in zip(notes, settled, strict=True)
        ]

    def describe(self, found: Minimum, rank: int) -> Fitted:
        return self.at(found).describe(found, rank)._replace(trouble=self.trouble(found)[0])
