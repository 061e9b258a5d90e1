"""The engine of GLMs and robust fits: one model is fitted, and its neighbours are scored together.

The current fit's directions are orthonormal under its own Hessian. Every neighbour starts from its one-step
update and climbs along its gradient in those coordinates, which is Newton's method on the current Hessian,
with the step length of Barzilai and Borwein (1988) to follow any change in curvature. An iteration for all
the neighbours is then two matrix products. Those that converge slowly finish by the loss's own method.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rstep.arrays import Floats, Ints
from rstep.errors import FitError
from rstep.fit.leastsq import LeastSquares, by_width
from rstep.fit.records import Fitted, Group, Loss, Minimum, Scores

_QUICK_ITERATIONS = 12
_COLD_WORK = 1_000_000
_CHEAP_WORK = 100_000
_BATCH_CELLS = 1 << 18
_STACK_CELLS = 1 << 21


class _Neighbours(NamedTuple):
    """Models that each lose or gain some directions; a row of zeros is no direction."""

    lost: Floats
    gained: Floats


class IterativeEngine:
    """`judge`, if given, replaces a model's loss by a function of its linear predictor."""

    cold = False
    """Whether small neighbours take R's own iterates. Under a link that is not canonical R stops about 1e-8
    short of the minimum, which shows in the last digits of a p-value."""

    def __init__(self, x: Floats, loss: Loss, judge: Callable[[Floats], Floats] | None = None) -> None:
        self.x, self.loss, self.judge = x, loss, judge
        with np.errstate(all="ignore"):
            self._first = LeastSquares(
                x, loss.response.y, loss.first_weights(), tolerance=loss.tolerance, expected=0
            )
        self._columns: list[int] | None = None
        self._local: LeastSquares | None = None

    def fit(self, columns: Sequence[int]) -> Fitted:
        if self._columns != list(columns):
            with np.errstate(all="ignore"):
                basis = self._first.move_to(columns).directions(self.x)
                self.found = self.loss.minimise(basis[None])
                self._fitted = self.loss.describe(self.found, len(basis))
            self._columns, self._local = list(columns), None
        if self.judge:
            return self._fitted._replace(loss=float(self.judge(self.found.eta)[0]))
        return self._fitted

    @property
    def solver(self) -> LeastSquares:
        """The weighted least-squares problem whose solution is the current fit."""
        if self._local is None:
            assert self._columns is not None
            target, weights = self.found.eta[0] - self.loss.response.shift, self.found.weights[0]
            solver = LeastSquares(self.x, target, weights, tolerance=0, expected=len(self._columns))
            solver.move_to(self._first.basis)
            solver.aliased = self._first.aliased
            solver.floors = np.maximum(self.loss.tolerance * solver.norms, solver.floors)
            self._local = solver
        return self._local

    def drops(self, groups: Sequence[Group]) -> Scores:
        return self._score(groups, adding=False)

    def adds(self, groups: Sequence[Group]) -> Scores:
        return self._score(groups, adding=True)

    def _score(self, groups: Sequence[Group], *, adding: bool) -> Scores:
        current, count = self.fit(self._columns or []), len(groups)
        misfit = np.full(count, current.misfit) if self.loss.profiled else None
        scores = Scores(np.full(count, current.rank), np.full(count, current.loss), misfit, {})
        basis = self.solver.directions(self.x)
        with np.errstate(all="ignore"):
            for chosen, models in self._batches(groups, basis, adding=adding):
                change = models.gained.any(axis=2).sum(axis=1) - models.lost.any(axis=2).sum(axis=1)
                scores.rank[chosen] += change
                self._finish(
                    basis, _Neighbours(*(each[change != 0] for each in models)), chosen[change != 0], scores
                )
        return scores

    def _batches(
        self, groups: Sequence[Group], basis: Floats, *, adding: bool
    ) -> Iterator[tuple[Ints, _Neighbours]]:
        rank, rows = basis.shape
        for chosen, columns in by_width(groups):
            parts = self.solver.entering(columns)[0] if adding else self.solver.leaving(columns)
            step = max(1, _BATCH_CELLS // (rows * (columns.shape[1] if adding else 1)))
            for start in range(0, len(chosen), step):
                part, batch = parts[start : start + step], slice(start, start + step)
                if adding:
                    gained = self.solver.added_directions(columns[batch], part, self.x, basis)
                    yield chosen[batch], _Neighbours(np.empty((len(part), 0, rank)), gained)
                else:
                    yield chosen[batch], _Neighbours(part, np.empty((len(part), 0, rows)))

    def _finish(self, basis: Floats, models: _Neighbours, chosen: Ints, scores: Scores) -> None:
        slow, work = np.arange(len(chosen)), basis.size * len(basis)
        cold = self.cold and work < _COLD_WORK
        if len(slow) and not (cold or self.loss.profiled or self._fitted.trouble):
            scores.loss[chosen] = losses = self._climb(basis, models)
            slow = np.flatnonzero(~np.isfinite(losses))
            if not (self.loss.convex or self.judge):
                # The climb ends in the nearest minimum. A cold start may find a lower one, most of all far away.
                doubtful = np.flatnonzero(losses >= (0 if work < _CHEAP_WORK else 2 * self._fitted.loss))
                with suppress(FitError):
                    for batch, found in self._in_turn(basis, models, doubtful):
                        scores.loss[chosen[batch]] = np.fmin(losses[batch], found.loss)
        for batch, found in self._in_turn(basis, models, slow):
            places = chosen[batch]
            scores.loss[places] = self.judge(found.eta) if self.judge else found.loss
            if scores.misfit is not None:
                scores.misfit[places] = found.misfit
            assert scores.trouble is not None
            scores.trouble.update(
                {i: note for i, note in zip(places, self.loss.trouble(found), strict=True) if note}
            )

    def _in_turn(self, basis: Floats, models: _Neighbours, some: Ints) -> Iterator[tuple[Ints, Minimum]]:
        step = max(1, _STACK_CELLS // (basis.size + models.gained[:1].size + 1))
        for batch in (some[start : start + step] for start in range(0, len(some), step)):
            yield batch, self._minimise(basis, _Neighbours(*(each[batch] for each in models)))

    def _minimise(self, basis: Floats, models: _Neighbours) -> Minimum:
        """From a cold start, so that a model with no finite optimum ends where it does in R.

        The search for theta takes its own path in any case, so it starts warm.
        """
        first = self._first.directions(self.x)
        bases = np.broadcast_to(first, (len(models.lost), *first.shape))
        if models.lost.shape[1]:
            # The same constraint in the coordinates of the first weights, which suit a cold start.
            lost = models.lost @ (self.solver.rotated[: len(basis), self._first.basis] @ self._first.inverse)
            _, lengths, turn = np.linalg.svd(lost)
            turn[:, : lengths.shape[1]] *= (
                np.arange(lengths.shape[1]) >= models.lost.any(axis=2).sum(axis=1)[:, None]
            )[..., None]
            bases = turn @ first
        start = np.repeat(self.found.eta, len(bases), axis=0) if self.loss.profiled else None
        return self.loss.minimise(np.concatenate([bases, models.gained], axis=1), start)

    def _climb(self, basis: Floats, models: _Neighbours) -> Floats:
        """Each model's loss, or NaN where it converges slowly."""
        lost, gained = models
        rank, result = len(basis), np.full(len(lost), np.nan)
        live, length = np.arange(len(lost)), np.ones(len(lost))
        eta = self.found.eta - np.einsum("gd,gdk->gk", lost @ self.solver.effects, lost) @ basis
        enough = (1e-16 if self.judge else 1e-11) * (self._fitted.loss + 0.1)
        last = None
        for _ in range(_QUICK_ITERATIONS):
            score = self.loss.score(eta)
            inside = score @ basis.T
            inside -= np.einsum("gd,gdk->gk", np.einsum("gdk,gk->gd", lost, inside), lost)
            gradient = np.concatenate([inside, (gained @ score[..., None])[..., 0]], axis=1)
            size = np.einsum("gk,gk->g", gradient, gradient)
            if last is not None:
                length *= np.einsum("gk,gk->g", last, last) / np.einsum("gk,gk->g", last, last - gradient)
            done = size * np.maximum(length, 1) < enough
            if done.any():
                ended = self.judge(eta[done]) if self.judge else self.loss.value(eta[done]) - size[done]
                result[live[done]] = ended
            going = ~done & np.isfinite(size) & (length > 0.05) & (length < 4)
            if not going.all():
                if not going.any():
                    break
                live, lost, gained, eta, gradient, length = (
                    each[going] for each in (live, lost, gained, eta, gradient, length)
                )
            last, step = gradient, gradient * length[:, None]
            eta += step[:, :rank] @ basis
            if gained.shape[1]:
                eta += np.einsum("gd,gdn->gn", step[:, rank:], gained)
        return result
