"""Fits that can be relied on, from starts that may be poor."""

from typing import NamedTuple

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import FitError
from rstep.fit.families import Binomial
from rstep.fit.irls import Deviance
from rstep.fit.records import Loss
from rstep.search.bounded.stacks import dots, squares

_EDGE = 1e-4


class Fits(NamedTuple):
    eta: Floats
    loss: Floats
    """Infinite for a model that cannot be fitted."""
    scores: Floats
    weights: Floats
    converged: Bools


class Fitter:
    def __init__(self, loss: Loss) -> None:
        self.loss, response = loss, loss.response
        self.cold = response.y
        self._limits = [-np.inf, np.inf]
        self.resolution = 1e-10
        self._runaway = 1e7 * loss.reach if isinstance(loss, Deviance) else np.inf
        if isinstance(loss, Deviance):
            family = loss.family
            mu = family.start(response)
            self.cold = family.link.forward(mu)
            self._flat = np.full(len(mu), family.link.forward(np.average(mu, weights=response.prior)))
            self.resolution = 1e-6
            if family.has_dispersion:
                self.resolution = min(
                    1e-6, 1e-12 * float(np.nan_to_num(loss.value(self._flat[None])[0])) + 1e-24
                )
            elif family.link.name != "inverse":
                # From a separated fit the weights are too small to lead anywhere.
                self._limits[0] = min(family.link.forward(np.array(_EDGE)), self.cold.min())
                if isinstance(family, Binomial):
                    self._limits[1] = max(family.link.forward(np.array(1 - _EDGE)), self.cold.max())
        else:
            self._flat = self.cold

    def fit(self, bases: Floats, starts: Floats) -> Fits:
        """A start with a NaN is no start. A fit that ends badly is tried from others, and the best is kept."""
        usable = np.isfinite(starts).all(axis=1, keepdims=True)
        best = self._attempt(bases, np.where(usable, np.clip(starts, *self._limits), self.cold))
        for start in (None, self._flat):
            if best.converged.all():
                break
            doubtful = np.flatnonzero(~best.converged)
            again = self._attempt(
                bases[doubtful], None if start is None else np.tile(start, (len(doubtful), 1))
            )
            better = again.loss <= best.loss[doubtful] + self.resolution * again.converged
            for kept, new in zip(best, again, strict=True):
                kept[doubtful[better]] = new[better]
        return best

    def _attempt(self, bases: Floats, starts: Floats | None) -> Fits:
        try:
            found = self.loss.minimise(bases, starts)
        except FitError:
            if len(bases) == 1:
                eta = np.full(bases.shape[::2], np.nan)
                return Fits(eta, np.full(1, np.inf), eta.copy(), eta.copy(), np.zeros(1, dtype=bool))
            halves = slice(len(bases) // 2), slice(len(bases) // 2, None)
            parts = [self._attempt(bases[half], None if starts is None else starts[half]) for half in halves]
            return Fits(*map(np.concatenate, zip(*parts, strict=True)))
        loss = np.maximum(found.loss if found.misfit is None else found.misfit, 0)
        # Once the linear predictor has run away, rounding takes it out of the model, and its loss means nothing.
        loss[np.isnan(loss) | (abs(found.eta).max(axis=1) > self._runaway)] = np.inf
        scores = np.zeros_like(found.eta) if self.loss.profiled else self.loss.score(found.eta)
        # IRLS also stops when it has run away to where the link is flat. The gradient tells that from a minimum.
        level = squares(dots(bases, scores)) <= 1e-6 * loss + self.resolution
        converged = level & np.isfinite(loss) & ((found.iterations > 0) | (loss < self.resolution))
        return Fits(found.eta, loss, scores, found.weights, converged)
