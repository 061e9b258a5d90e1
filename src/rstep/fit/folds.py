"""The engine of cross-validated error: one engine for each fold, judged on the rows that it did not see."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rstep.arrays import Floats, Ints
from rstep.fit.families import Family
from rstep.fit.irls import Deviance
from rstep.fit.iterative import IterativeEngine
from rstep.fit.leastsq import by_width
from rstep.fit.linear import LinearEngine
from rstep.fit.records import Engine, Fitted, Group, Minimum, Response, Scores
from rstep.fit.solve import is_least_squares

Fold = tuple[Ints, Ints]
"""Training rows and test rows."""


def mean_error(eta: Floats, test: Response, family: Family | None) -> Floats:
    """The weighted mean squared error, or mean deviance, of each row of `eta`."""
    with np.errstate(all="ignore"):
        errors = family.deviance(test.y, family.link.mean(eta)) if family else (test.y - eta) ** 2
    return errors @ test.prior / test.prior.sum()


class _LinearFold:
    """The errors of every neighbour follow from the training fit's directions on the test rows.

    A rotation of the test rows leaves their sum of squared errors alone, so they too shrink to a triangle.
    """

    def __init__(self, x: Floats, response: Response, fold: Fold, expected: int | None) -> None:
        train, test = fold
        self.solver = LinearEngine(x[train], response.take(train), None, expected).solver
        held_out = response.take(test)
        rows = LinearEngine(x[test], held_out, None, expected).solver.rotated / np.sqrt(held_out.prior.sum())
        self.x, self.y = rows[:, :-1], rows[:, -1]

    def fit(self, columns: Sequence[int]) -> Fitted:
        self.basis = self.solver.move_to(columns).directions(self.x)
        self.misses = self.y - self.solver.effects @ self.basis
        self.error = float(self.misses @ self.misses)
        return Fitted(self.solver.rank, self.error, self.error)

    def drops(self, groups: Sequence[Group]) -> Scores:
        errors = np.full(len(groups), self.error)
        for chosen, columns in by_width(groups):
            lost = self.solver.leaving(columns)
            misses = self.misses + np.einsum("gd,gdk->gk", lost @ self.solver.effects, lost) @ self.basis
            errors[chosen] = np.einsum("gn,gn->g", misses, misses)
        return Scores(np.empty(0, np.intp), errors)

    def adds(self, groups: Sequence[Group]) -> Scores:
        errors = np.full(len(groups), self.error)
        for chosen, columns in by_width(groups):
            mixing, effects = self.solver.entering(columns)
            gained = self.solver.added_directions(columns, mixing, self.x, self.basis)
            misses = self.misses - np.einsum("gd,gdn->gn", effects, gained)
            errors[chosen] = np.einsum("gn,gn->g", misses, misses)
        return Scores(np.empty(0, np.intp), errors)


def _glm_fold(x: Floats, response: Response, family: Family, fold: Fold) -> Engine:
    """Test rows stay in with no weight, so that every neighbour's linear predictor covers them."""
    train, test = fold
    weights = response.prior * np.bincount(train, minlength=len(x))
    held_out = response.take(test)
    loss = _Training(replace(response, weights=weights), family)
    return IterativeEngine(x, loss, lambda eta: mean_error(eta[:, test], held_out, family))


class _Training(Deviance):
    def describe(self, found: Minimum, rank: int) -> Fitted:
        return Fitted(rank, float(found.loss[0]), np.nan, trouble=self.trouble(found)[0])


class FoldEngine:
    """Ranks and losses are those of `whole`, the engine on all rows. The misfit is the mean error of the folds."""

    def __init__(
        self, whole: Engine, x: Floats, response: Response, family: Family | None, folds: Sequence[Fold]
    ) -> None:
        self.whole = whole
        # If reducing all the rows has paid, so does reducing those of a fold.
        expected = None if isinstance(whole, LinearEngine) and len(whole.solver.rotated) < len(x) else 0
        self.parts: list[Engine] = [
            _glm_fold(x, response, family, fold)
            if family and not is_least_squares(family)
            else _LinearFold(x, response, fold, expected)
            for fold in folds
        ]

    def fit(self, columns: Sequence[int]) -> Fitted:
        error = float(np.mean([part.fit(columns).loss for part in self.parts]))
        return self.whole.fit(columns)._replace(misfit=error)

    def drops(self, groups: Sequence[Group]) -> Scores:
        return self.whole.drops(groups)._replace(
            misfit=np.mean([p.drops(groups).loss for p in self.parts], axis=0)
        )

    def adds(self, groups: Sequence[Group]) -> Scores:
        return self.whole.adds(groups)._replace(
            misfit=np.mean([p.adds(groups).loss for p in self.parts], axis=0)
        )
