"""Bounds on a loss that has to be minimised by iteration: a GLM's deviance, or Huber's loss.

Each model is fitted from its parent's fit. The quadratic approximation there estimates what every neighbour
would cost, and `duals` turns each estimate into a true bound for the price of one pass over the rows. A loss
without a dual passes the model's own bound to its neighbours, until they are fitted in their turn.
"""

from typing import NamedTuple

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.records import Loss
from rstep.search.bounded.bounds import Drops
from rstep.search.bounded.design import Design, Layout
from rstep.search.bounded.duals import dual_of
from rstep.search.bounded.fitter import Fits, Fitter
from rstep.search.bounded.stacks import combine, dots, invert_lower, squares

_BATCH_CELLS = 1 << 19


class _Quadratic(NamedTuple):
    """A batch of fits, each with the approximation of the loss around it."""

    fits: Fits
    own: Floats
    """A lower bound on each loss."""
    whitener: Floats
    """Turns the model's directions into ones that are orthonormal under `weights`."""
    weights: Floats
    scores: Floats
    """Orthogonal to the model's directions."""


class CurvedBounds:
    def __init__(self, x: Floats, loss: Loss, layout: Layout) -> None:
        first = loss.first_weights()
        root = np.sqrt(first)[:, None]
        axes, triangle = np.linalg.qr(x * root)
        self.design = design = Design(triangle.T.copy(), layout, loss.tolerance)
        self.axes = (axes / root).T.copy()
        """What each of the design's coordinates is on the rows."""
        self.loss, self.dual, self.fitter = loss, dual_of(loss), Fitter(loss)
        self._reader = self.axes.T * first[:, None]
        self._forced = design.forced @ self.axes
        self.first_start = np.full(len(self.axes), np.nan)
        self.resolution = self.fitter.resolution
        pull = self.axes @ (first * (self.fitter.cold - loss.response.shift))
        self.merits = np.bincount(design.owners, (design.columns @ pull) ** 2)[:-1]

    def batch(self, width: int) -> int:
        return int(np.clip(_BATCH_CELLS // ((width + len(self._forced) + 4) * self.axes.shape[1]), 1, 256))

    def _bases(self, directions: Floats) -> Floats:
        """The forced directions and then each model's own, on the rows."""
        forced = np.broadcast_to(self.design.forced, (len(directions), *self.design.forced.shape))
        every = np.concatenate([forced, directions], axis=1)
        return (every.reshape(-1, len(self.axes)) @ self.axes).reshape(*every.shape[:2], -1)

    def _fit(self, bases: Floats, starts: Floats) -> Fits:
        return self.fitter.fit(bases, starts @ self.axes + self.loss.response.shift)

    def _starts(self, fits: Fits) -> Floats:
        return (fits.eta - self.loss.response.shift) @ self._reader

    def losses(self, models: Bools, starts: Floats) -> Floats:
        return self._fit(self._bases(self.design.directions(self.design.places(models))[0]), starts).loss

    def _approximate(self, bases: Floats, starts: Floats) -> _Quadratic:
        fits = self._fit(bases, starts)
        scores, weights = self.dual.centre(fits.eta) if self.dual else (fits.scores, fits.weights)
        failed = ~np.isfinite(fits.loss + weights.sum(axis=1) + scores.sum(axis=1))
        scores[failed], weights[failed] = 0, 0
        hessian = (bases * weights[:, None]) @ bases.swapaxes(1, 2)
        diagonal = np.einsum("bii->bi", hessian)
        diagonal += 1e-13 * diagonal.sum(axis=1, keepdims=True) + 1e-30
        whitener = invert_lower(np.linalg.cholesky(hessian))
        step = dots(whitener, dots(bases, scores))
        scores = scores - weights * combine(combine(step, whitener), bases)
        if self.dual:
            own = self.dual.bound(scores)
        else:
            # Near a minimum the loss has about as far to fall as Newton's step promises.
            promised = squares(step)
            own = np.where(fits.converged & (promised < 1e-6 * fits.loss), fits.loss - 100 * promised, 0.0)
        return _Quadratic(fits, np.where(failed, 0.0, own), whitener, weights, scores)

    def drops(self, models: Bools, free: Bools, starts: Floats) -> Drops:
        design = self.design
        places = design.places(models)
        factor = design.factor(places)
        directions = (
            factor.inverse @ design.columns[places]
            if design.regular
            else design.directions(places, fine=True)[0]
        )
        bases = self._bases(directions)
        fits, own, whitener, weights, scores = self._approximate(bases, starts)
        effects = dots(whitener, dots(bases, weights * (fits.eta - self.loss.response.shift)))
        constraints = factor.constraints @ whitener[:, :, len(self._forced) :].swapaxes(1, 2)
        rows, groups = np.nonzero(free)
        lost = design.lost(places, constraints, effects, rows, groups)
        costs, without = np.zeros(models.shape), np.zeros(models.shape)
        costs[rows, groups] = np.nan_to_num(squares(lost))
        if self.dual:
            slots = (free.cumsum(axis=1) - 1)[rows, groups]
            steps = np.zeros((len(models), slots.max() + 1, lost.shape[1]))
            steps[rows, slots] = lost
            moves = (steps @ whitener @ bases)[rows, slots] * weights[rows]
            without[rows, groups] = self.dual.bound_along(scores[rows], moves) * (own > 0)[rows]
        return Drops(own, without, costs, self._starts(fits))

    def adds(self, models: Bools, free: Bools, starts: Floats) -> tuple[Floats, Floats]:
        design, bounds = self.design, np.zeros(models.shape)
        if not self.dual:
            return bounds, starts
        bases = self._bases(design.directions(design.places(models), fine=True)[0])
        fits, _, whitener, weights, scores = self._approximate(bases, starts)
        firsts = design.widths.cumsum() - design.widths
        for i, white in enumerate(whitener @ bases):
            left = design.columns[firsts[free[i]]] @ self.axes
            left -= left @ (white * weights[i]).T @ white
            weighted = left * weights[i]
            lengths = np.einsum("gn,gn->g", left, weighted)
            moved = scores[i] - (left @ scores[i] / lengths)[:, None] * weighted
            bounds[i, free[i]] = self.dual.bound(moved) * (lengths > 1e-6)
        return bounds, self._starts(fits)

    def leading(self, turns: Ints, models: Bools) -> Floats:
        return np.zeros(models.shape)
