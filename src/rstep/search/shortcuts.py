"""Many greedy moves at once, for least squares on single columns. The `solver` has no aliased column."""

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.fit.leastsq import LeastSquares

# A variance may cancel down to this share before the updates are no longer trusted.
_CANCELLED = 1e-4
_MARGIN = 1e-9


def _lost_directions(solver: LeastSquares, columns: list[int]) -> Floats:
    return solver.leaving(np.array(columns)[:, None])[:, 0]


def swappable(solver: LeastSquares, inside: list[int], outside: list[int]) -> Bools:
    """Whether swapping each column `inside` the model for one `outside` it may leave the RSS no higher.

    A column that leaves adds one direction to the residuals, so one matrix product scores every pair.
    """
    lost, below = _lost_directions(solver, inside), solver.residuals
    effects, shares = lost @ solver.effects, lost @ solver.rotated[: solver.rank, outside]
    squares = np.einsum("ij,ij->j", below, below)[outside] + shares**2
    products = (below[:, -1] @ below)[outside] + effects[:, None] * shares
    legal = np.sqrt(squares) > solver.floors[outside] / 2
    gains = (products / np.sqrt(np.where(legal, squares, np.inf))) ** 2
    return gains.max(axis=1, initial=0) >= effects**2 - _MARGIN * (effects**2 + solver.rss) - solver.noise


def eliminated(solver: LeastSquares, columns: list[int], most: int, tie: float) -> list[int]:
    """The places of the first `columns` that backward elimination drops: `most`, or until digits are lost.

    Elimination is a Cholesky factorisation of the coefficients' correlations, with the cheapest drop as pivot.
    """
    lost = _lost_directions(solver, columns)
    correlations, effects, rss = lost @ lost.T, lost @ solver.effects, solver.rss
    factor, variances, gone = np.empty((most, len(columns))), np.ones(len(columns)), np.zeros(len(columns))
    order: list[int] = []
    while len(order) < most and variances.min() > _CANCELLED:
        costs, step = effects**2 / variances + gone, len(order)
        j = int(np.flatnonzero(costs <= costs.min() + tie * rss)[-1])
        length = np.sqrt(variances[j])
        factor[step] = (correlations[j] - factor[:step, j] @ factor[:step]) / length
        effects -= factor[step] * (effects[j] / length)
        variances -= factor[step] ** 2
        order.append(j)
        rss, gone[j], variances[order] = rss + costs[j], np.inf, 1.0
    return order
