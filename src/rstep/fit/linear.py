"""The engine of linear models, and of Gaussian GLMs with the identity link."""

import math
from collections.abc import Sequence

import numpy as np

from rstep.arrays import Floats
from rstep.errors import DataError
from rstep.fit.families import Family
from rstep.fit.leastsq import GLM_TOLERANCE, LM_TOLERANCE, LeastSquares
from rstep.fit.records import Fitted, Group, Response, Scores


class LinearEngine:
    def __init__(
        self, x: Floats, response: Response, family: Family | None, expected: int | None = None
    ) -> None:
        self.response, self.family = response, family
        y = response.y if response.offset is None else response.y - response.offset
        tolerance = GLM_TOLERANCE if family else LM_TOLERANCE
        self.solver = LeastSquares(x, y, response.weights, tolerance=tolerance, expected=expected)
        if not math.isfinite(self.solver.norms.max()):
            raise DataError("The data are too large to square. Rescale the largest columns.")

    def fit(self, columns: Sequence[int]) -> Fitted:
        return self.describe(self.solver.move_to(columns).rank, self.solver.rss)

    def describe(self, rank: int, rss: float) -> Fitted:
        n = self.response.n
        if not rss:
            misfit = -math.inf
        elif self.family:
            misfit = self.family.misfit(self.response, np.empty(0), rss)
        else:
            misfit = n * math.log(rss / n)
        return Fitted(rank, rss, misfit, rss / (n - rank) if n > rank else math.nan)

    def drops(self, groups: Sequence[Group]) -> Scores:
        return self.solver.drops(groups)

    def adds(self, groups: Sequence[Group]) -> Scores:
        return self.solver.adds(groups)
