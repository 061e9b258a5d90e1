"""The best models found so far, and the tests of whether others could displace them."""

from bisect import insort
from collections.abc import Collection, Sequence
from functools import cmp_to_key

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.search.records import Subset

_RELATIVE_TIE = 1e-11


class Table:
    """Arrays are indexed by size, from 0. `least` is the least that each group adds to a size."""

    def __init__(self, max_size: int, nbest: int, resolution: float, least: Ints) -> None:
        self.nbest, self.resolution, self.least = nbest, resolution, least
        self.rows: list[list[Subset]] = [[] for _ in range(max_size + 1)]
        self.ceilings = np.full(max_size + 1, np.inf)
        """A loss above this cannot enter."""
        self.ceilings[0] = -np.inf
        self.filled = np.zeros(max_size + 1, dtype=bool)
        """Whether there is any row."""
        self._listed: set[tuple[int, ...]] = set()
        self._tied_from = self.ceilings.copy()
        self._last = np.zeros((max_size + 1, len(least)), dtype=bool)

    def subsets(self) -> list[Subset]:
        return [subset for rows in self.rows for subset in rows]

    def best(self, size: int) -> Bools:
        """The best model of a size, or else the empty one."""
        return self._model(self.rows[size][0].columns if self.rows[size] else ())

    def _model(self, groups: Collection[int]) -> Bools:
        model = np.zeros(len(self.least), dtype=bool)
        model[list(groups)] = True
        return model

    def _tie(self, loss: float) -> float:
        return self.resolution + _RELATIVE_TIE * abs(loss)

    def _compare(self, one: Subset, other: Subset) -> int:
        if abs(one.loss - other.loss) > self._tie(other.loss):
            return -1 if one.loss < other.loss else 1
        return -1 if one.columns < other.columns else 1

    def offer(self, models: Bools, sizes: Ints, losses: Floats) -> None:
        for i in np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]:
            if losses[i] <= self.ceilings[sizes[i]]:
                self._enter(sizes[i], Subset(tuple(np.flatnonzero(models[i]).tolist()), float(losses[i])))

    def _enter(self, size: int, subset: Subset) -> None:
        if subset.columns in self._listed:
            return
        rows = self.rows[size]
        insort(rows, subset, key=cmp_to_key(self._compare))
        self._listed.add(subset.columns)
        self.filled[size] = True
        if len(rows) > self.nbest:
            self._listed.remove(rows.pop().columns)
        if len(rows) == self.nbest:
            columns, loss = rows[-1]
            self._tied_from[size], self.ceilings[size] = loss - self._tie(loss), loss + self._tie(loss)
            self._last[size] = self._model(columns)

    def offer_twins(self, twins: Sequence[tuple[int, int]]) -> None:
        """Offer each row with a group swapped for its later twin. That ties with the row, and ranks after it."""
        for size, rows in enumerate(self.rows):
            for columns, loss in rows:  # The list changes as it is read, but only further on.
                for first, second in twins:
                    if first in columns:
                        self._enter(size, Subset(tuple(sorted({*columns, second} - {first})), loss))

    def open_sizes(self, inside: Bools, allowed: Bools, bounds: Floats, sizes: Bools) -> Bools:
        """Which of `sizes` could still gain from a model between `inside` and `allowed`, given its bounds.

        Perfect fits and separation tie vast numbers of models, so a tie is followed only if it could be won.
        """
        sizes = sizes & (bounds <= self.ceilings)
        rows, tied = np.nonzero(sizes & (bounds >= self._tied_from))
        if len(rows):
            sizes[rows, tied] = self._could_precede(inside[rows], allowed[rows], tied)
        return sizes

    def _could_precede(self, inside: Bools, allowed: Bools, sizes: Ints) -> Bools:
        """An earlier model agrees with the last one up to some group, which only the earlier one has."""
        last = self._last[sizes]
        agrees = np.logical_and.accumulate(np.where(last, allowed, ~inside), axis=1)
        agrees = np.concatenate([np.ones((len(last), 1), dtype=bool), agrees[:, :-1]], axis=1)
        extra = self.least * ~inside
        needed = (inside @ self.least)[:, None] + (extra * last).cumsum(axis=1) + extra
        return (agrees & allowed & ~last & (needed <= sizes[:, None])).any(axis=1)
