"""Forward selection, backward elimination and sequential replacement among groups of columns."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import compress

import numpy as np

from rstep.fit.leastsq import LeastSquares
from rstep.fit.linear import LinearEngine
from rstep.fit.records import Engine, Group
from rstep.search.records import Subset
from rstep.search.shortcuts import eliminated, swappable
from rstep.search.watch import Watch

_TIE = 1e-11
_WORTH_SKIPPING = 16
Chosen = frozenset[int]


def are_single(groups: Sequence[Group], margins: Sequence[Sequence[int]]) -> bool:
    """Whether each group is one column that needs no other."""
    return all(len(group) == 1 for group in groups) and not any(margins)


class Greedy:
    """A model's size is the rank that it adds to the `forced` columns. `margins` has the groups that each needs."""

    def __init__(
        self,
        engine: Engine,
        forced: Sequence[int],
        groups: Sequence[Group],
        margins: Sequence[Sequence[int]],
        *,
        max_size: int,
        nbest: int,
        by_misfit: bool = False,
    ) -> None:
        self.engine, self.forced, self.groups, self.margins = engine, forced, groups, margins
        self.max_size, self.nbest, self.by_misfit = max_size, nbest, by_misfit
        self.single = are_single(groups, margins)
        self.floor = engine.fit(forced).rank
        self.found: dict[int, dict[Chosen, float]] = defaultdict(dict)

    def run(self, method: str, watch: Watch) -> list[Subset]:
        for done in {"forward": self._forward, "backward": self._backward, "seqrep": self._seqrep}[method]():
            if not watch.tick(done):
                break
        best = (sorted(self.found[size].items(), key=_order)[: self.nbest] for size in sorted(self.found))
        return [Subset(tuple(sorted(chosen)), loss) for rows in best for chosen, loss in rows]

    def _fit(self, chosen: Chosen) -> tuple[int, float]:
        fitted = self.engine.fit([*self.forced, *(j for i in sorted(chosen) for j in self.groups[i])])
        return fitted.rank - self.floor, fitted.misfit if self.by_misfit else fitted.loss

    def _record(self, chosen: Chosen, size: int, loss: float) -> None:
        if 1 <= size <= self.max_size:
            self.found[size].setdefault(chosen, loss)

    def _move(
        self, chosen: Chosen, candidates: list[int], exactly: int | None = None
    ) -> tuple[Chosen, float] | None:
        """The best move for each column moved, or to `exactly` one size. The `nbest` best are recorded."""
        if not candidates:
            return None
        size, now = self._fit(chosen)
        adding = candidates[0] not in chosen
        scores = (self.engine.adds if adding else self.engine.drops)([self.groups[i] for i in candidates])
        sizes, losses = scores.rank - self.floor, np.asarray(scores.misfit if self.by_misfit else scores.loss)
        legal = (sizes > size) & (sizes <= self.max_size) if adding else np.ones(len(sizes), dtype=bool)
        legal &= exactly is None or sizes == exactly
        cost = np.where(legal, (losses - now) / np.maximum(abs(sizes - size), 1), np.inf)
        best = None
        for _ in range(min(self.nbest, int(legal.sum()))):
            # Of equal models, the one with the earlier columns wins.
            i = np.flatnonzero(cost <= cost.min() + _TIE * abs(now))[0 if adding else -1]
            self._record(moved := chosen ^ {candidates[i]}, int(sizes[i]), float(losses[i]))
            best, cost[i] = best or (moved, float(losses[i])), np.inf
        return best

    def _outside(self, chosen: Chosen) -> list[int]:
        return [
            i
            for i, needs in enumerate(self.margins)
            if i not in chosen and (not needs or chosen.issuperset(needs))
        ]

    def _inside(self, chosen: Chosen) -> list[int]:
        return sorted(chosen.difference(*(self.margins[i] for i in chosen)))

    def _path(self) -> Iterator[tuple[Chosen, float]]:
        chosen = Chosen()
        while moved := self._move(chosen, self._outside(chosen)):
            yield moved
            chosen = moved[0]

    def _forward(self) -> Iterator[float]:
        return (len(chosen) / self.max_size for chosen, _ in self._path())

    def _solver(self, chosen: Chosen) -> LeastSquares | None:
        """The factorisation of a model, if the shortcuts apply to it."""
        if not (self.single and isinstance(self.engine, LinearEngine)):
            return None
        self._fit(chosen)
        return None if self.engine.solver.aliased else self.engine.solver

    def _columns(self, groups: list[int]) -> list[int]:
        return [self.groups[i][0] for i in groups]

    def _backward(self) -> Iterator[float]:
        chosen = yield from self._independent()
        self._record(chosen, *self._fit(chosen))
        skip_from = len(chosen)
        while len(chosen) > 1 and (moved := self._move(chosen, self._inside(chosen))):
            chosen = moved[0]
            # The models above the largest size are not recorded, so it is enough to know which columns go.
            spare = len(chosen) - self.max_size - 1
            if spare >= _WORTH_SKIPPING and len(chosen) <= skip_from and (solver := self._solver(chosen)):
                # Collinear columns cut a run short, and then single moves are cheaper for a while.
                inside, skip_from = sorted(chosen), len(chosen) * 7 // 8
                if solver.rss:
                    chosen -= {inside[j] for j in eliminated(solver, self._columns(inside), spare, _TIE)}
            yield 1 - len(chosen) / len(self.groups)

    def _independent(self) -> Generator[float, None, Chosen]:
        """All groups but those that add nothing to the ones before them."""
        everything = Chosen(range(len(self.groups)))
        full = self._fit(everything)[0]
        if full == sum(map(len, self.groups)):
            return everything
        chosen, size = Chosen(), 0
        for i, needs in enumerate(self.margins):
            if size < full and (larger := self._fit(trial := chosen.union([i], needs))[0]) > size:
                chosen, size = trial, larger
                yield 0.0
        return chosen

    def _seqrep(self) -> Iterator[float]:
        """Each size starts from the better of the forward path's model and an addition to the last size."""
        path = []
        for forward in self._path():
            path.append((self._fit(forward[0])[0], forward))
            yield 0.0
        chosen = Chosen()
        for step, (size, forward) in enumerate(path):
            grown = self._move(chosen, self._outside(chosen), size) or forward
            chosen, loss = min(forward, grown, key=lambda model: model[1])
            untried = self._replaceable(chosen)
            while untried:
                rest = chosen - {untried.pop(0)}
                swapped = self._move(rest, self._outside(rest), size)
                if swapped and swapped[1] < loss - _TIE * abs(loss):
                    chosen, loss = swapped
                    untried = [i for i in self._replaceable(chosen) if i in rest]
                yield step / len(path)
            yield step / len(path)

    def _replaceable(self, chosen: Chosen) -> list[int]:
        """With `nbest` above 1, a swap that does not help may still be a runner-up."""
        inside = self._inside(chosen)
        if self.nbest > 1 or not (solver := self._solver(chosen)):
            return inside
        hopeful = swappable(solver, self._columns(inside), self._columns(self._outside(chosen)))
        return list(compress(inside, hopeful))


def _order(model: tuple[Chosen, float]) -> tuple[float, list[int]]:
    return float(f"{model[1]:.11g}"), sorted(model[0])
