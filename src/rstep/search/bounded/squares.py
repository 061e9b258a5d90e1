"""Bounds on the residual sum of squares: the exact values, less their rounding error."""

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.leastsq import LeastSquares
from rstep.fit.records import Response
from rstep.search.bounded.bounds import Drops
from rstep.search.bounded.design import Design, Layout
from rstep.search.bounded.stacks import combine, dots, largest_eigenvalue, packed, squares

_BATCH_CELLS = 1 << 19


class SquareBounds:
    def __init__(self, x: Floats, response: Response, layout: Layout, tolerance: float) -> None:
        solver = LeastSquares(x, response.y - response.shift, response.weights, tolerance=tolerance)
        self.design = design = Design(solver.rotated[:, :-1].T.copy(), layout, tolerance)
        self.y = design.beyond_forced(solver.rotated[:, -1])
        self.total = float(self.y @ self.y)
        self.products = design.columns @ self.y
        self.merits = design.merits(self.y)
        self.first_start = np.empty(0)
        solver.move_to([*layout.forced, *(column for group in layout.groups for column in group)])
        # The largest model's rounding error stands for all, within limits: a smaller one may have more or less.
        self.noise = float(np.clip(solver.noise, 1e-22 * self.total, 1e-18 * solver.norms[-1] ** 2))
        """An RSS below this is a perfect fit."""
        self.resolution = self.noise + 1e-13 * np.sqrt(self.total * solver.rss)
        self.blur = design.rounding * np.sqrt(self.total)
        """The error in the length of any part of y."""

    def batch(self, width: int) -> int:
        rows = width if self.design.regular else len(self.y)
        return int(np.clip(_BATCH_CELLS // (width * rows + 8 * self.design.count), 1, 1024))

    def losses(self, models: Bools, starts: Floats) -> Floats:
        directions = self.design.directions(self.design.places(models))[0]
        rss = squares(self.y - combine(directions @ self.y, directions))
        return np.where(rss > self.noise, rss, 0.0)

    def drops(self, models: Bools, free: Bools, starts: Floats) -> Drops:
        design = self.design
        places, inverse, constraints, directions = design.factor(design.places(models))
        blur = np.full(len(models), self.blur)
        if directions is None:  # The RSS comes from residuals, since a difference of sums would cancel.
            effects = dots(inverse, self.products[places])
            coefficients = np.zeros((len(models), len(design.columns)))
            np.put_along_axis(coefficients, places, combine(effects, inverse), axis=1)
            fitted = coefficients @ design.columns
        else:
            effects = directions @ self.y
            fitted = combine(effects, directions)
            blur *= 1 + 0.1 * np.sqrt(squares(inverse).sum(axis=1))
        own = self._least_rss(squares(self.y - fitted), blur)
        costs = np.zeros(models.shape)
        rows, groups = np.nonzero(free)
        lost = np.sqrt(squares(design.lost(places, constraints, effects, rows, groups)))
        costs[rows, groups] = np.fmax(lost - blur[rows], 0) ** 2
        tolls = self._tolls(places, constraints, effects, free) if design.regular else None
        return Drops(own, own[:, None] + costs, costs, starts, self._leading, tolls)

    def _tolls(self, places: Ints, constraints: Floats, effects: Floats, free: Bools) -> Floats:
        """The columns' single costs, over the largest eigenvalue of the free coefficients' correlations.

        Dropping a set costs t'(C^-1)t, for its t statistics and their correlations C. That is at least t't
        over C's largest eigenvalue, which is at most that of all the free columns.
        """
        design, rows = self.design, np.arange(len(places))[:, None]
        owners = design.owners[places]
        chosen = packed(np.pad(free, ((0, 0), (0, 1)))[rows, owners], -1)
        lost = constraints[rows, chosen]
        lost *= ((chosen >= 0) / np.sqrt(squares(lost)))[..., None]
        singles = np.maximum(abs(dots(lost, effects)) - self.blur, 0) ** 2
        singles /= largest_eigenvalue(lost @ lost.swapaxes(1, 2))[:, None] * (1 + design.rounding)
        tolls = np.zeros((len(places), design.count + 1))
        np.add.at(tolls, (rows, owners[rows, chosen]), singles)
        return tolls[:, :-1]

    def _least_rss(self, rss: Floats, blur: Floats) -> Floats:
        """Inexact coefficients raise the RSS by the square of the error, but inexact directions in proportion."""
        return np.fmax(rss - blur**2, 0) if self.design.regular else np.fmax(np.sqrt(rss) - blur, 0) ** 2

    def adds(self, models: Bools, free: Bools, starts: Floats) -> tuple[Floats, Floats]:
        design = self.design
        directions = design.directions(design.places(models), fine=True)[0]
        residuals = self.y - combine(directions @ self.y, directions)
        firsts = design.columns[design.firsts]
        shares = (directions.reshape(-1, len(self.y)) @ firsts.T).reshape(len(models), -1, design.count)
        left = 1 - 1e-13 - np.einsum("bkg,bkg->bg", shares, shares)
        gains = (abs(residuals @ firsts.T) + self.blur) ** 2 / np.maximum(left, 0)
        return np.fmax(squares(residuals)[:, None] * (1 - 1e-13) - gains, 0), starts

    def _leading(self, turns: Ints, models: Ints, last: Ints) -> Floats:
        design, (distinct, models) = self.design, np.unique(models, return_inverse=True)
        turns, latest = turns[distinct], np.zeros(len(distinct), dtype=int)
        np.maximum.at(latest, models, last)
        places = design.places_by_turn(turns, turns <= latest[:, None])
        if design.regular:
            # Bordering the Gram matrix with y puts the effects in the last row of its factor.
            gram = design.gram(np.pad(places, ((0, 0), (0, 1)), constant_values=design.padding))
            gram[:, -1, :-1], gram[:, -1, -1] = self.products[places], 2 * self.total + 1
            effects = np.linalg.cholesky(gram)[:, -1, :-1]
        else:
            effects = design.directions(places, fine=True)[0] @ self.y
        explained = np.pad((effects**2).cumsum(axis=1), ((0, 0), (1, 0)))
        counts = (turns[models] <= last[:, None]) @ design.widths
        return self.total * (1 - 10 * design.rounding) - explained[models, counts]
