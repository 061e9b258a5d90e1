"""Bounds on a loss that has to be minimised by iteration: a GLM's deviance, or Huber's loss.

Each model is fitted from its parent's fit. The quadratic approximation there estimates what every neighbour
would cost, and `duals` turns each estimate into a true bound for the price of one pass over the rows. A loss
without a dual passes the model's own bound to its neighbours, until they are fitted in their turn.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.records import Loss
from rstep.search.bounded.bounds import Drops
from rstep.search.bounded.design import Design, Layout
from rstep.search.bounded.duals import dual_of
from rstep.search.bounded.fitter import Fits, Fitter
from rstep.search.bounded.stacks import combine, dots, independent, squares, whiten

_BATCH_CELLS = 1 << 19
# Under separation a coefficient's variance is this many times too large, and its estimated cost is nil. Such
# groups often stand in for one another too, so they are branched on as early as a clearly significant term.
_LOOSE = 1e4
_SEPARATION_COST = 5.0


class _Quadratic(NamedTuple):
    """A batch of fits, each with the approximation of the loss around it."""

    fits: Fits
    own: Floats
    """A lower bound on each loss."""
    bases: Floats
    whitener: Floats
    """Turns the model's directions into ones that are orthonormal under `weights`."""
    weights: Floats
    scores: Floats
    """Orthogonal to the model's directions."""

    def on_rows(self, models: Ints, vectors: Floats) -> Floats:
        """Turn vectors in the whitened coordinates of `models`, which rise, into changes of linear predictor."""
        slots = np.arange(len(models)) - np.searchsorted(models, models)
        stacked = np.zeros((len(self.own), slots.max() + 1, vectors.shape[1]))
        stacked[models, slots] = vectors
        return (stacked @ self.whitener @ self.bases)[models, slots]


class CurvedBounds:
    def __init__(self, x: Floats, loss: Loss, layout: Layout) -> None:
        self._first_weights = first = loss.first_weights()
        root = np.sqrt(first)[:, None]
        axes, triangle = np.linalg.qr(x * root)
        self.design = design = Design(triangle.T.copy(), layout, loss.tolerance)
        self.axes = (axes / root).T.copy()
        """What each of the design's coordinates is on the rows."""
        self.loss, self.dual, self.fitter = loss, dual_of(loss), Fitter(loss)
        self.first_start = np.full(len(self.axes), np.nan)
        self.resolution = self.fitter.resolution
        pull = self.axes @ (first * (self.fitter.cold - loss.response.shift))
        self.merits = design.merits(pull)
        self._bonus = _SEPARATION_COST * np.append(1 + self.merits / (self.merits.max() + 1), 0)

    def batch(self, width: int) -> int:
        cells = (width + len(self.design.forced) + 4) * self.axes.shape[1]
        return int(np.clip(_BATCH_CELLS // cells, 1, 256))

    def _bases(self, directions: Floats) -> Floats:
        """The forced directions and then each model's own, on the rows."""
        forced = np.broadcast_to(self.design.forced, (len(directions), *self.design.forced.shape))
        every = np.concatenate([forced, directions], axis=1)
        return (every.reshape(-1, len(self.axes)) @ self.axes).reshape(*every.shape[:2], -1)

    def _fit(self, bases: Floats, starts: Floats) -> Fits:
        return self.fitter.fit(bases, starts @ self.axes + self.loss.response.shift)

    def _starts(self, fits: Fits) -> Floats:
        """Fits in the design's coordinates, so that a waiting node holds nothing as long as the data."""
        return ((fits.eta - self.loss.response.shift) * self._first_weights) @ self.axes.T

    def losses(self, models: Bools, starts: Floats) -> Floats:
        return self._fit(self._bases(self.design.directions(self.design.places(models))[0]), starts).loss

    def _approximate(self, bases: Floats, starts: Floats) -> _Quadratic:
        fits = self._fit(bases, starts)
        scores, weights = self.dual.centre(fits) if self.dual else (fits.scores, fits.weights)
        failed = ~np.isfinite(fits.loss + weights.sum(axis=1) + scores.sum(axis=1))
        scores[failed], weights[failed] = 0, 0
        hessian = (bases * weights[:, None]) @ bases.swapaxes(1, 2)
        diagonal = np.einsum("bii->bi", hessian)
        # Padding, and directions that only separated rows support, have no curvature of their own.
        diagonal += 1e-13 * diagonal.sum(axis=1, keepdims=True) + 1e-30
        whitener = whiten(hessian)
        step = dots(whitener, dots(bases, scores))
        scores = scores - weights * combine(combine(step, whitener), bases)
        if self.dual:
            own = self.dual.bound(scores)
        else:
            # Near a minimum the loss has about as far to fall as Newton's step promises.
            promised = squares(step)
            own = np.where(fits.converged & (promised < 1e-6 * fits.loss), fits.loss - 100 * promised, 0.0)
        return _Quadratic(fits, np.where(failed, 0.0, own), bases, whitener, weights, scores)

    def drops(self, models: Bools, free: Bools, starts: Floats) -> Drops:
        design = self.design
        factor = design.factor(design.places(models))
        directions = factor.directions
        if directions is None:
            directions = factor.inverse @ design.columns[factor.places]
        near = self._approximate(self._bases(directions), starts)
        fitted = near.fits.eta - self.loss.response.shift
        effects = dots(near.whitener, dots(near.bases, near.weights * fitted))
        constraints = factor.constraints @ near.whitener[:, :, len(design.forced) :].swapaxes(1, 2)
        rows, groups = np.nonzero(free)
        lost = design.lost(factor.places, constraints, effects, rows, groups)
        costs, without = np.zeros((len(models), design.count + 1)), np.zeros(models.shape)
        costs[rows, groups] = np.nan_to_num(squares(lost))
        without[rows, groups] = self._bound_after(near, rows, lost)
        owners = design.owners[factor.places]
        rows, columns = np.nonzero(squares(constraints) > _LOOSE * squares(factor.constraints))
        costs[rows, owners[rows, columns]] += self._bonus[owners[rows, columns]]
        leading = partial(self._leading, near, owners, constraints, effects)
        return Drops(near.own, without, costs[:, :-1], self._starts(near.fits), leading)

    def _leading(
        self,
        near: _Quadratic,
        owners: Ints,
        constraints: Floats,
        effects: Floats,
        turns: Ints,
        models: Ints,
        last: Ints,
    ) -> Floats:
        if not self.dual:
            return np.zeros(len(models))
        column_turns = np.take_along_axis(np.pad(turns, ((0, 0), (0, 1)), constant_values=-1), owners, axis=1)
        counts = (column_turns[models] > last[:, None]).sum(axis=1)
        backwards = (-column_turns).argsort(axis=1, kind="stable")[:, : counts.max() + 1]
        directions = independent(np.take_along_axis(constraints, backwards[..., None], axis=1))
        lost = (dots(directions, effects)[..., None] * directions).cumsum(axis=1)
        return self._bound_after(near, models, lost[models, counts - 1] * (counts > 0)[:, None])

    def _bound_after(self, near: _Quadratic, models: Ints, lost: Floats) -> Floats:
        """Bounds on the smaller models that are left when each of `models` has `lost` part of its effects."""
        if not self.dual:
            return np.zeros(len(models))
        moves = near.on_rows(models, lost) * near.weights[models]
        return self.dual.bound_along(near.scores[models], moves) * (near.own > 0)[models]

    def adds(self, models: Bools, free: Bools, starts: Floats) -> tuple[Floats, Floats]:
        design, bounds, starts = self.design, np.zeros(models.shape), starts.copy()
        some = np.flatnonzero(free.sum(axis=1) > 1)  # A bound on one addition costs as much as its fit.
        if not (self.dual and len(some)):
            return bounds, starts
        directions = design.directions(design.places(models[some]), fine=True)[0]
        near = self._approximate(self._bases(directions), starts[some])
        bases = near.whitener @ near.bases
        for i, basis, weights, scores in zip(some, bases, near.weights, near.scores, strict=True):
            left = design.columns[design.firsts[free[i]]] @ self.axes
            left -= left @ (basis * weights).T @ basis
            weighted = left * weights
            lengths = np.einsum("gn,gn->g", left, weighted)
            moved = scores - (left @ scores / lengths)[:, None] * weighted
            bounds[i, free[i]] = self.dual.bound(moved) * (lengths > 1e-6)
        starts[some] = self._starts(near.fits)
        return bounds, starts
