"""Huber's M-estimate at a fixed scale, and the estimate of that scale.

The loss is piecewise quadratic, so Newton's method with an exact line search ends in a few steps (Madsen and
Nielsen 1990). Reweighting would take hundreds when a model leaves out a strong predictor and most residuals
are far beyond the scale.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from rstep.arrays import Floats
from rstep.errors import FitError
from rstep.fit.irls import newton_step
from rstep.fit.leastsq import LM_TOLERANCE, LeastSquares
from rstep.fit.records import Fitted, Minimum, Response

_MAX_ITERATIONS = 500


def _exact_length(residuals: Floats, step: Floats, c: float) -> Floats:
    """How far to go along each `step`: to the root of a slope that is linear between the rows' corners."""
    moving = np.where(abs(step) > 1e-14 * abs(step).max(axis=1, keepdims=True), step, np.nan)
    reach = c / abs(moving)
    corners = np.concatenate([residuals / moving - reach, residuals / moving + reach], axis=1)
    corners = np.where(corners > 0, corners, 0.0)
    bend = np.nan_to_num(moving * moving)
    order, rows = corners.argsort(axis=1), np.arange(len(step))
    corners = corners[rows[:, None], order]
    curvature = np.concatenate([bend, -bend], axis=1)[rows[:, None], order].cumsum(axis=1)[:, :-1]
    fall = np.einsum("bn,bn->b", np.clip(residuals, -c, c), step)
    left = fall[:, None] - (curvature * np.diff(corners, axis=1)).cumsum(axis=1)
    last = (left <= 0).argmax(axis=1)
    return np.nan_to_num(
        corners[rows, last + 1] + left[rows, last] / curvature[rows, last], posinf=0, neginf=0
    )


@dataclass(frozen=True)
class HuberLoss:
    """Twice the sum of Huber's rho over the residuals, in units of `scale`."""

    response: Response
    scale: float
    c: float
    tolerance: float = LM_TOLERANCE
    profiled: bool = False
    convex: bool = True

    def first_weights(self) -> Floats:
        return np.full(len(self.response.y), self.scale**-2)

    def score(self, eta: Floats) -> Floats:
        return np.clip((self.response.y - eta) / self.scale, -self.c, self.c) / self.scale

    def value(self, eta: Floats) -> Floats:
        return self._loss((self.response.y - eta) / self.scale)

    def _loss(self, residuals: Floats) -> Floats:
        clipped = np.clip(residuals, -self.c, self.c)
        return np.einsum("bn,bn->b", clipped, 2 * residuals - clipped)

    def minimise(self, bases: Floats, start: Floats | None = None) -> Minimum:
        y, count, c = self.response.y, len(bases), self.c
        target = np.broadcast_to((y if start is None else start) - self.response.shift, (count, len(y)))
        residuals = (y - self.response.shift - newton_step(bases, np.ones_like(target), target)) / self.scale
        loss, iterations = self._loss(residuals), np.full(count, -_MAX_ITERATIONS)
        live = np.arange(count)
        for iteration in range(1, _MAX_ITERATIONS + 1):
            now = residuals[live]
            clipped = np.clip(now, -c, c)
            # A trace of curvature outside keeps the system regular when too few rows are inside.
            step = newton_step(
                bases, np.where(now == clipped, 1.0, 1e-6 * c / np.maximum(abs(now), c)), clipped
            )
            promised = np.einsum("bn,bn->b", clipped, step)
            done = promised <= 1e-13 * (loss[live] + 1)
            after = self._loss(now - step)
            if (short := ~done & (loss[live] - after < 0.5 * promised)).any():
                step[short] *= _exact_length(now[short], step[short], c)[:, None]
                after[short] = self._loss(now[short] - step[short])
            better = after <= loss[live] * (1 + 1e-15)
            done |= after >= loss[live]
            residuals[live[better]], loss[live[better]] = (now - step)[better], after[better]
            iterations[live[done]] = iteration
            if done.all():
                break
            if done.any():
                live, bases = live[~done], bases[~done]
        inside = np.maximum(np.mean(abs(residuals) <= c, axis=1, keepdims=True), 0.01)
        return Minimum(y - self.scale * residuals, loss, inside * self.first_weights(), iterations)

    def trouble(self, found: Minimum) -> list[str]:
        return ["no convergence of the robust fit" if count < 0 else "" for count in found.iterations]

    def describe(self, found: Minimum, rank: int) -> Fitted:
        return Fitted(rank, float(found.loss[0]), float(found.loss[0]), 1.0, self.trouble(found)[0])


def proposal_2(x: Floats, response: Response, c: float) -> float:
    """The scale that solves Huber's (1964) Proposal 2 jointly with the coefficients, as ``MASS::rlm`` defines it."""
    y = response.y - response.shift
    solver = LeastSquares(x, y).move_to(range(x.shape[1]))
    basis = solver.directions(x)
    residuals = y - solver.effects @ basis
    inside = 2 * ndtr(c) - 1
    expected = inside + c * c * (1 - inside) - 2 * c * math.exp(-c * c / 2) / math.sqrt(2 * math.pi)
    total = (len(y) - solver.rank) * expected
    scale = math.sqrt(solver.rss / total) if total > 0 else 0.0
    nil = max(1e-12 * scale, math.sqrt(solver.noise / len(y)))
    for _ in range(20_000):
        if scale <= nil:
            break
        if (solved := _solve_for_pattern(basis, residuals, scale, c, total)) > nil:
            return solved
        for _ in range(4):  # Huber's own iteration, which always descends.
            clipped = np.clip(residuals, -c * scale, c * scale)
            scale = math.sqrt(clipped @ clipped / total)
            residuals = residuals - (basis @ clipped) @ basis
    raise FitError(
        "The robust scale is zero: the largest model in scope fits most rows exactly. "
        "Use fewer columns, or give the scale with criteria.raic(scale=...)."
    )


def _solve_for_pattern(basis: Floats, residuals: Floats, scale: float, c: float, total: float) -> float:
    """The exact solution if the rows now beyond `c` are the right ones, else 0.

    With that pattern fixed the residuals are a - scale * b, and the scale has a closed form.
    """
    inside = abs(residuals) <= c * scale
    signs = np.where(inside, 0, c * np.sign(residuals))
    weights = np.broadcast_to(inside + 1e-14, (2, len(inside)))
    fitted, b = newton_step(np.stack([basis, basis]), weights, np.stack([residuals * inside, signs]))
    a = residuals - fitted
    room = total - signs @ signs - b[inside] @ b[inside]
    if room <= 0:
        return 0.0
    solved = math.sqrt(a[inside] @ a[inside] / room)
    final = a - solved * b
    agrees = np.where(
        inside, abs(final) <= c * solved * (1 + 1e-9), final * signs >= c * c * solved * (1 - 1e-9)
    )
    return solved if agrees.all() and solved > 1e-8 * scale else 0.0
