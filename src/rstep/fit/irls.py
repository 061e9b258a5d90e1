"""The one IRLS loop, for every family and for many models at once.

From a cold start it takes the same iterates as R's ``glm`` and stops at the same one, which matters wherever
the answer depends on the path: the last digits of a standard error, and every figure under separation.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rstep.arrays import Floats, Ints
from rstep.errors import FitError
from rstep.fit.families import Binomial, Family
from rstep.fit.leastsq import GLM_TOLERANCE
from rstep.fit.links import EPSILON
from rstep.fit.records import Fitted, Minimum, Response

MAX_ITERATIONS = 25
SEPARATION = "separation: some fitted values tend to the edge of their range, so coefficients are infinite"
BOUNDARY = "some fitted values are on the edge of their range, where IRLS can stall and tests do not hold"
NO_CONVERGENCE = f"no convergence in {MAX_ITERATIONS} iterations"
_EPSILON = 1e-8


def newton_step(bases: Floats, weights: Floats, pull: Floats) -> Floats:
    """For each model, the change in the linear predictor that solves its weighted normal equations."""
    hessian = (bases * weights[:, None]) @ bases.transpose(0, 2, 1)
    diagonal = np.einsum("bii->bi", hessian)
    diagonal += (diagonal == 0) + 1e-15 * diagonal
    gradient = bases @ pull[..., None]
    try:
        solved = np.linalg.solve(hessian, gradient)
    except np.linalg.LinAlgError:
        solved = np.linalg.pinv(np.nan_to_num(hessian), hermitian=True) @ gradient
    return (solved.transpose(0, 2, 1) @ bases)[:, 0]


@dataclass(frozen=True)
class Deviance:
    """The loss of a GLM."""

    response: Response
    family: Family
    tolerance: float = GLM_TOLERANCE
    profiled: bool = False

    @property
    def convex(self) -> bool:
        return self.family.link.name in self.family.convex_links

    @cached_property
    def _prior(self) -> Floats:
        return self.response.prior

    @cached_property
    def reach(self) -> float:
        """A change in the linear predictor that is far larger than any sound step."""
        return 100 * (1 + float(abs(self.family.link.forward(self.family.start(self.response))).max()))

    def _working(self, eta: Floats, mu: Floats, family: Family) -> tuple[Floats, Floats]:
        """The working weights and the score."""
        slope = family.link.slope(eta, mu)
        gain = (
            self._prior
            if family.link.name == family.canonical_link
            else self._prior * slope / family.variance(mu)
        )
        return gain * slope, gain * (self.response.y - mu)

    def _deviance(self, mu: Floats, family: Family) -> Floats:
        return family.deviance(self.response.y, mu) @ self._prior

    def first_weights(self) -> Floats:
        mu = self.family.start(self.response)
        return self._working(self.family.link.forward(mu), mu, self.family)[0]

    def score(self, eta: Floats) -> Floats:
        mu = self.family.link.mean(eta)
        if self.family.link.name != self.family.canonical_link:
            return self._working(eta, mu, self.family)[1]
        return self.response.y - mu if self.response.weights is None else self._prior * (self.response.y - mu)

    def value(self, eta: Floats) -> Floats:
        return self._deviance(self.family.link.mean(eta), self.family)

    def family_of(self, models: np.ndarray) -> Family:
        """The family of some of the models in a batch."""
        return self.family

    def minimise(self, bases: Floats, start: Floats | None = None) -> Minimum:
        """A warm `start` need not be in the span of `bases`. From one, no step may raise the deviance."""
        if start is not None:
            return self._iterate(bases, start, guarded=True)[0]
        start = np.tile(self.family.link.forward(self.family.start(self.response)), (len(bases), 1))
        found, lowest = self._iterate(bases, start, guarded=False)
        # R's iterates can overshoot and end far above a deviance that they had reached.
        if (astray := found.loss > lowest + 1e-6 * (abs(lowest) + 0.1)).any():
            again = self.minimise(bases[astray], start[astray])
            found.eta[astray], found.loss[astray], found.weights[astray], found.iterations[astray] = again[:4]
        return found

    def _iterate(self, bases: Floats, eta: Floats, *, guarded: bool) -> tuple[Minimum, Floats]:
        """Where each model ends, and the lowest deviance on its way."""
        count, link, shift = len(bases), self.family.link, self.response.shift
        lowest = np.full(count, np.inf)
        found = Minimum(
            np.empty_like(eta), np.empty(count), np.empty_like(eta), np.full(count, -MAX_ITERATIONS)
        )
        live: Ints = np.arange(count)
        mu = link.mean(eta)
        deviance = self._deviance(mu, self.family_of(live))
        for iteration in range(1, MAX_ITERATIONS + 1):
            family, before = self.family_of(live), deviance
            weights, score = self._working(eta, mu, family)
            if guarded:  # A row far out on the wrong side has no curvature, and would fling the fit away.
                weights = np.maximum(weights, abs(score) / self.reach)
            if iteration == 1:
                anchor, eta = None, shift + newton_step(bases, weights, score + weights * (eta - shift))
            else:
                anchor, eta = eta, eta + newton_step(bases, weights, score)
            ceiling = before + _EPSILON * (abs(before) + 0.1) if guarded and iteration > 1 else np.inf
            for halvings in range(60):
                mu = link.mean(eta)
                deviance = self._deviance(mu, family)
                if not (bad := ~(deviance < ceiling)).any():
                    break
                anchor = self._flat_start(bases) if anchor is None else anchor
                # Beside the edge of the range, rounding can leave the anchor as the only valid point.
                eta = np.where(bad[:, None], (eta + anchor) / 2 if halvings < 58 else anchor, eta)
            else:
                raise FitError(
                    f"No coefficients keep the mean of the {family.name} family in its range under the "
                    f"{link.name} link. Use another link, or add an intercept."
                )
            lowest[live] = np.minimum(lowest[live], deviance)
            done = abs(deviance - before) < _EPSILON * (abs(deviance) + 0.1)
            if done.any() or iteration == MAX_ITERATIONS:
                found.eta[live], found.loss[live], found.weights[live] = eta, deviance, weights
                found.iterations[live[done]] = iteration
                if done.all():
                    break
                live = live[~done]
                bases, eta, mu, deviance = (each[~done] for each in (bases, eta, mu, deviance))
        return found, lowest

    def _flat_start(self, bases: Floats) -> Floats:
        """The point nearest to a constant mean, to retreat to where R would ask for starting values."""
        mean = np.average(self.family.start(self.response), weights=self._prior)
        target = self.family.link.forward(np.full(bases.shape[::2], mean)) - self.response.shift
        return self.response.shift + newton_step(bases, np.ones_like(target), target)

    def trouble(self, found: Minimum) -> list[str]:
        """Under separation the last step still moves the linear predictor a long way, so the weights fall."""
        notes, link = np.where(found.iterations < 0, NO_CONVERGENCE, ""), self.family.link
        if self.family.has_dispersion:
            if link.name == "log":
                notes = np.where(found.eta.min(axis=1) < math.log(EPSILON), SEPARATION, notes)
            return notes.tolist()
        mu, is_binomial = link.mean(found.eta), isinstance(self.family, Binomial)
        room = np.minimum(mu, 1 - mu) if is_binomial else mu
        now = self._working(found.eta, mu, self.family_of(np.arange(len(mu))))[0]
        receding = ((room < 1e-4) & (now < 0.7 * found.weights) & (room > 1e-14)).any(axis=1)
        notes = np.where(receding, SEPARATION, notes)
        if link.name != self.family.canonical_link:  # Some links reach the edge with finite coefficients.
            for edge in filter(math.isfinite, link.forward(np.array([0.0, 1.0][: 1 + is_binomial]))):
                touching = abs(found.eta - edge).min(axis=1) < 1e-6 * abs(found.eta).mean(axis=1)
                notes = np.where(touching, BOUNDARY, notes)
        return notes.tolist()

    def describe(self, found: Minimum, rank: int) -> Fitted:
        family, response, eta, deviance = self.family, self.response, found.eta[0], float(found.loss[0])
        mu = family.link.mean(eta)
        dispersion = 1.0
        if not family.fixed_dispersion:
            pearson = found.weights[0] @ ((response.y - mu) / family.link.slope(eta, mu)) ** 2
            dispersion = float(pearson) / (response.n - rank) if response.n > rank else math.nan
        if family.has_dispersion and (response.n <= rank or np.allclose(mu, response.y, rtol=1e-12, atol=0)):
            return Fitted(rank, 0.0, -math.inf, dispersion)
        misfit = math.nan if family.quasi else family.misfit(response, mu, deviance)
        trouble = self.trouble(found)[0]
        is_saturated = response.n <= rank and not trouble
        return Fitted(rank, 0.0 if is_saturated else max(deviance, 0.0), misfit, dispersion, trouble)
