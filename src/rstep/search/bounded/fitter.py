"""Fits that can be relied on, from starts that may be poor.

A search compares thousands of models, so it meets every way in which IRLS can fail: no valid first step, too
few iterations, or running away to where the link is flat and stopping there. What it wants is the minimum
itself, and not wherever R's path would end. So each fit is checked, and a doubtful one is tried again.
"""

from typing import NamedTuple

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.errors import FitError
from rstep.fit.families import Binomial
from rstep.fit.irls import Deviance
from rstep.fit.records import Loss
from rstep.search.bounded.stacks import dots, squares

_EDGE = 1e-4
_EXTRA_ROUNDS = 3


class Fits(NamedTuple):
    eta: Floats
    loss: Floats
    """Infinite for a model that cannot be fitted."""
    scores: Floats
    weights: Floats
    """Those of the last iteration, from before its step."""
    unfinished: Bools
    """Out of iterations."""
    converged: Bools


class Fitter:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.resolution = 1e-10
        """Losses closer than this cannot be told apart."""
        self.cold = self._flat = loss.response.y
        """The linear predictor that the data suggest without any model."""
        self._lowest, self._highest, self._runaway = -np.inf, np.inf, np.inf
        if isinstance(loss, Deviance):
            self._adapt(loss)

    def _adapt(self, loss: Deviance) -> None:
        family, link = loss.family, loss.family.link
        mu = family.start(loss.response)
        self.cold = link.forward(mu)
        self._flat = link.forward(np.full(len(mu), np.average(mu, weights=loss.response.prior)))
        self._runaway = 1e7 * loss.reach
        self.resolution = 1e-6
        if family.has_dispersion:  # The deviance may be on any scale.
            self.resolution = float(np.fmin(1e-6, 1e-12 * abs(loss.value(self._flat[None])[0]) + 1e-24))
            return
        # From a separated fit the weights are too small to lead anywhere, so a start is held back from the edge.
        edges = np.array([_EDGE, 1 - _EDGE if isinstance(family, Binomial) else np.inf])
        ends = np.concatenate([link.forward(edges), self.cold])
        self._lowest, self._highest = ends.min(), ends.max()

    def fit(self, bases: Floats, starts: Floats) -> Fits:
        """A start with a NaN is no start."""
        usable = np.isfinite(starts).all(axis=1, keepdims=True)
        best = self._attempt(bases, np.where(usable, np.clip(starts, self._lowest, self._highest), self.cold))
        for _ in range(_EXTRA_ROUNDS):
            some = np.flatnonzero(best.unfinished)
            self._retry(best, bases, some, best.eta[some])
        self._retry(best, bases, np.flatnonzero(~(best.converged & self.loss.convex)), None)
        some = np.flatnonzero(~best.converged)
        self._retry(best, bases, some, np.tile(self._flat, (len(some), 1)))
        return best

    def _retry(self, best: Fits, bases: Floats, some: Ints, starts: Floats | None) -> None:
        if len(some):
            again = self._attempt(bases[some], starts)
            better = again.loss <= best.loss[some] + self.resolution * again.converged
            best.unfinished[some] = False
            for kept, new in zip(best, again, strict=True):
                kept[some[better]] = new[better]

    def _attempt(self, bases: Floats, starts: Floats | None) -> Fits:
        try:
            found = self.loss.minimise(bases, starts)
        except FitError:
            return self._attempt_apart(bases, starts)
        loss = np.maximum(found.loss if found.misfit is None else found.misfit, 0)
        # Once the linear predictor has run away, rounding takes it out of the model, and its loss means nothing.
        loss[np.isnan(loss) | (abs(found.eta).max(axis=1) > self._runaway)] = np.inf
        scores = np.zeros_like(found.eta) if self.loss.profiled else self.loss.score(found.eta)
        level = squares(dots(bases, scores)) <= 1e-6 * loss + self.resolution
        unfinished = (found.iterations < 0) & np.isfinite(loss)
        return Fits(
            found.eta, loss, scores, found.weights, unfinished, level & np.isfinite(loss) & ~unfinished
        )

    def _attempt_apart(self, bases: Floats, starts: Floats | None) -> Fits:
        """One model with no valid coefficients fails its whole batch, so find it by halving."""
        if len(bases) == 1:
            eta, no = np.full(bases.shape[::2], np.nan), np.zeros(1, dtype=bool)
            return Fits(eta, np.full(1, np.inf), eta.copy(), eta.copy(), no, no.copy())
        halves = slice(len(bases) // 2), slice(len(bases) // 2, None)
        parts = [self._attempt(bases[half], None if starts is None else starts[half]) for half in halves]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))
