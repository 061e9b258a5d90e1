"""Gets a system ready for the search: scales it, and sets repeated columns aside."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.state import NOISE, Problem


@dataclass(frozen=True)
class Design:
    problem: Problem
    columns: Ints
    """Those to search: not aliased on their own, and the first of their twins."""
    next_twin: dict[int, int]
    """Twins are multiples of one another. Searching them all would double the work for every pair."""
    total: float
    """The sum of squares of y, which is 1 in the problem."""

    def twins_of(self, subset: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The subsets that swap one column for its next twin, and so tie with this one and follow it."""
        for j, column in enumerate(subset):
            if column in self.next_twin:
                yield (*subset[:j], self.next_twin[column], *subset[j + 1 :])


def prepare(system: Floats, norms: Floats) -> Design:
    # Dividing by the norms first keeps the squares from overflowing or vanishing.
    norms = np.where(norms > 0, norms, 1.0)
    scaled = np.divide(system, norms, dtype=float)
    lengths = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    usable = lengths >= LM_TOLERANCE
    usable[-1] = False
    lengths[lengths < 1e-100] = 1.0
    unit = np.ascontiguousarray(scaled / lengths)
    problem = Problem(unit, unit.T @ unit, 1 / lengths, np.zeros(1))
    next_twin = _twins(problem, usable)
    usable[list(next_twin.values())] = False
    return Design(problem, usable.nonzero()[0], next_twin, float(lengths[-1] * norms[-1]) ** 2)


def _twins(problem: Problem, usable: Bools) -> dict[int, int]:
    system, gram, norms, _ = problem
    close = (gram > 1 - 1e-12) | (gram < 1e-12 - 1)
    next_twin: dict[int, int] = {}
    if np.count_nonzero(close) > np.count_nonzero(close.diagonal()):
        waiting = usable.copy()
        for first in np.flatnonzero(close.sum(axis=1) > 1):
            if waiting[first]:
                others = np.flatnonzero(close[first] & waiting)
                gaps = np.linalg.norm(
                    system[:, others] * np.sign(gram[first, others]) - system[:, [first]], axis=0
                )
                twins = others[gaps <= NOISE * (norms[first] + norms[others])].tolist()
                waiting[twins] = False
                next_twin.update(pairwise(twins))
    return next_twin
