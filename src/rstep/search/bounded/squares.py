"""Bounds on the residual sum of squares: the exact values, less their rounding error."""

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.leastsq import LeastSquares
from rstep.fit.records import Response
from rstep.search.bounded.bounds import Drops
from rstep.search.bounded.design import Design, Layout
from rstep.search.bounded.stacks import combine, dots, squares

_BATCH_CELLS = 1 << 19


class SquareBounds:
    def __init__(self, x: Floats, response: Response, layout: Layout, tolerance: float) -> None:
        solver = LeastSquares(x, response.y - response.shift, response.weights, tolerance=tolerance)
        self.design = design = Design(solver.rotated[:, :-1].T.copy(), layout, tolerance)
        self.y = design.beyond_forced(solver.rotated[:, -1])
        self.total = float(self.y @ self.y)
        self.products = design.columns @ self.y
        self.merits = np.bincount(design.owners, self.products**2)[:-1]
        self.first_start = np.empty(0)
        solver.move_to([*layout.forced, *(column for group in layout.groups for column in group)])
        self.noise = solver.noise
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

    def _lessened(self, sums: Floats) -> Floats:
        return np.maximum(np.sqrt(sums) - self.blur, 0) ** 2

    def drops(self, models: Bools, free: Bools, starts: Floats) -> Drops:
        design = self.design
        places, inverse, constraints = design.factor(design.places(models))
        effects = dots(inverse, self.products[places])
        coefficients = np.zeros((len(models), len(design.columns)))
        np.put_along_axis(coefficients, places, combine(effects, inverse), axis=1)
        # The inverse of a nearly singular factor is inexact, and more so the longer it is.
        error = 0 if design.regular else 1e-15 * np.sqrt(self.total) * squares(inverse).sum(axis=1)
        # Residuals give the RSS with an error of the second order, which a difference of sums would not.
        own = np.maximum(squares(self.y - coefficients @ design.columns) - (self.blur + error) ** 2, 0)
        costs = np.zeros(models.shape)
        rows, groups = np.nonzero(free)
        lost = np.sqrt(squares(design.lost(places, constraints, effects, rows, groups)))
        costs[rows, groups] = np.maximum(lost - (self.blur + error + 0 * own)[rows], 0) ** 2
        return Drops(own, own[:, None] + costs, costs, starts)

    def adds(self, models: Bools, free: Bools, starts: Floats) -> tuple[Floats, Floats]:
        design = self.design
        directions = design.directions(design.places(models), fine=True)[0]
        residuals = self.y - combine(directions @ self.y, directions)
        firsts = design.columns[design.widths.cumsum() - design.widths]
        shares = (directions.reshape(-1, len(self.y)) @ firsts.T).reshape(len(models), -1, design.count)
        left = 1 - 1e-13 - np.einsum("bkg,bkg->bg", shares, shares)
        gains = (abs(residuals @ firsts.T) + self.blur) ** 2 / np.maximum(left, 0)
        return np.fmax(squares(residuals)[:, None] * (1 - 1e-13) - gains, 0), starts

    def leading(self, turns: Ints, models: Bools) -> Floats:
        design = self.design
        places = design.places_by_turn(turns, models)
        if design.regular:
            # Bordering the Gram matrix with y puts the effects in the last row of its factor.
            gram = design.gram(np.pad(places, ((0, 0), (0, 1)), constant_values=design.padding))
            gram[:, -1, :-1], gram[:, -1, -1] = self.products[places], 2 * self.total + 1
            effects = np.linalg.cholesky(gram)[:, -1, :-1]
        else:
            effects = design.directions(places, fine=True)[0] @ self.y
        left = self.total * (1 - 10 * design.rounding) - (effects**2).cumsum(axis=1)
        bounds = np.zeros((len(models), design.count + 1))
        last = np.diff(design.owners, append=-1)[places] != 0
        np.put_along_axis(bounds, np.where(last, design.owners[places], design.count), left, axis=1)
        return bounds[:, :-1]
