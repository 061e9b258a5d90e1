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
from rstep.fit.records import Engine, Fitted, Group, Response, Scores

Fold = tuple[Ints, Ints]
"""Training rows and test rows."""


def mean_error(eta: Floats, test: Response, family: Family | None) -> Floats:
    """The weighted mean squared error, or mean deviance, of each row of `eta`."""
    with np.errstate(all="ignore"):
        errors = family.deviance(test.y, family.link.mean(eta)) if family else (test.y - eta) ** 2
    return errors @ test.prior / test.prior.sum()


class _LinearFold:
    """The predictions of every neighbour follow from the training fit's directions on the test rows."""

    def __init__(self, x: Floats, response: Response, fold: Fold) -> None:
        self.solver = LinearEngine(x[fold[0]], response.take(fold[0]), None, expected=0).solver
        self.x, self.test = x[fold[1]], response.take(fold[1])

    def fit(self, columns: Sequence[int]) -> Fitted:
        self.basis = self.solver.move_to(columns).directions(self.x)
        self.eta = self.test.shift + self.solver.effects @ self.basis
        self.error = float(mean_error(self.eta, self.test, None))
        return Fitted(self.solver.rank, self.error, self.error)

    def drops(self, groups: Sequence[Group]) -> Scores:
        errors = np.full(len(groups), self.error)
        for chosen, columns in by_width(groups):
            lost = self.solver.leaving(columns)
            change = np.einsum("gd,gdk->gk", lost @ self.solver.effects, lost) @ self.basis
            errors[chosen] = mean_error(self.eta - change, self.test, None)
        return Scores(np.empty(0, np.intp), errors)

    def adds(self, groups: Sequence[Group]) -> Scores:
        errors = np.full(len(groups), self.error)
        for chosen, columns in by_width(groups):
            mixing, effects = self.solver.entering(columns)
            gained = self.solver.added_directions(columns, mixing, self.x, self.basis)
            errors[chosen] = mean_error(self.eta + np.einsum("gd,gdn->gn", effects, gained), self.test, None)
        return Scores(np.empty(0, np.intp), errors)


def _glm_fold(x: Floats, response: Response, family: Family, fold: Fold) -> Engine:
    """Test rows stay in with no weight, so that every neighbour's linear predictor covers them."""
    train, test = fold
    weights = response.prior * np.bincount(train, minlength=len(x))
    held_out = response.take(test)
    loss = _Training(replace(response, weights=weights), family)
    return IterativeEngine(x, loss, lambda eta: mean_error(eta[:, test], held_out, family))


class _Training(Deviance):
    def describe(self, found, rank: int) -> Fitted:  # type: ignore[no-untyped-def]
        return Fitted(rank, float(found.loss[0]), np.nan, trouble=self.trouble(found)[0])


class FoldEngine:
    """Ranks and losses are those of `whole`, the engine on all rows. The misfit is the mean error of the folds."""

    def __init__(
        self, whole: Engine, x: Floats, response: Response, family: Family | None, folds: Sequence[Fold]
    ) -> None:
        self.whole = whole
        self.parts: list[Engine] = [
            _glm_fold(x, response, family, fold) if family else _LinearFold(x, response, fold)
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
