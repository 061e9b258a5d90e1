"""The table of a model's neighbours: R's ``drop1`` and ``add1``.

A row deletes or adds columns and does not recode the other terms. Additions are coded as in the formula that
has all of them, and are measured from the model's own terms under that coding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rstep.arrays import Floats, Ints
from rstep.criteria import Criterion, CrossValidated, Robust
from rstep.errors import OptionError
from rstep.fit.families import Family, Gaussian, NegativeBinomial
from rstep.fit.folds import FoldEngine
from rstep.fit.iterative import IterativeEngine
from rstep.fit.model import Sample
from rstep.fit.records import Engine, Fitted, Group, Scores
from rstep.fit.solve import HeldTheta, Huber, estimates_theta, make_engine, score_statistic, solve
from rstep.fit.splits import make_folds
from rstep.fit.trouble import Troubles, culprits
from rstep.formula.terms import Formula, Term
from rstep.search.judge import Judge, robust_kind, suited
from rstep.search.pool import Pool
from rstep.search.significance import chi_square_test, f_test

_STEPS_EXPECTED = 12


class Place(NamedTuple):
    """A model that has been fitted."""

    formula: Formula
    fitted: Fitted
    value: float
    change: str = ""
    """The move that led here."""


@dataclass(frozen=True)
class Moves:
    """A row for each move. The row of the model itself has the term ``()``."""

    terms: list[Term]
    change: Ints
    """Of the rank: negative for a deletion."""
    gain: Floats
    """How far the loss is from that of the model itself."""
    loss: Floats
    value: Floats
    statistic: Floats
    p: Floats
    dispersion: float

    def _combined(self, terms: list[Term], arrays: Any) -> "Moves":
        names = ("change", "gain", "loss", "value", "statistic", "p")
        return replace(self, terms=terms, **{name: arrays(name) for name in names})

    def take(self, rows: Ints) -> "Moves":
        return self._combined([self.terms[i] for i in rows.tolist()], lambda name: getattr(self, name)[rows])

    def followed_by(self, other: "Moves") -> "Moves":
        """Both tables, without the first row of `other`."""
        return self._combined(
            self.terms + other.terms[1:],
            lambda name: np.concatenate([getattr(self, name), getattr(other, name)[1:]]),
        )


class Survey:
    """Fits the models of one scope on one sample, and scores their neighbours.

    `test` is None, ``"F"``, ``"Chisq"`` or ``"Rao"``. `refit_theta` is MASS's way with a negative binomial.
    """

    def __init__(
        self,
        sample: Sample,
        upper: Formula,
        criterion: Criterion,
        *,
        k: float = 2,
        scale: float = 0,
        test: str | None = None,
        refit_theta: bool = False,
    ) -> None:
        formula, kind, response = sample.model.formula, sample.model.kind, sample.response
        criterion = suited(criterion, kind, response)
        self.test, self.response, self.troubles = test, response, Troubles()
        self.refit_theta = refit_theta and estimates_theta(kind)
        self.pool = pool = Pool(sample.design, formula.intercept, self._make_engine)
        self._expected = len(pool.columns(pool.groups(formula.terms))) + _STEPS_EXPECTED
        self._folds = None
        self._at: tuple[Engine, list[int], Fitted] | None = None
        if isinstance(criterion, CrossValidated):
            self._folds = make_folds(criterion.folds, criterion.seed, sample)
        # A fit from an earlier search keeps that search's scale, unless the scope goes beyond it.
        keeps_scale = isinstance(kind, Huber) and kind.scale > 0 and len(upper.terms) == len(formula.terms)
        if isinstance(criterion, Robust):
            if test:
                raise OptionError("RAIC's robust fits have no F or chi-square test. Leave out test.")
            if isinstance(kind, Huber) and keeps_scale and not criterion.scale and kind.c == criterion.c:
                criterion = replace(criterion, scale=kind.scale)
            kind = robust_kind(criterion, response, lambda: self._matrix(upper))
        self.kind = kind
        self.sample = replace(sample, model=replace(sample.model, kind=kind))
        judge = Judge.of(criterion, kind, response, formula.intercept, k, scale)
        self.judge = judge.with_variance(lambda: solve(self._matrix(upper), response, None).fitted)

    def _matrix(self, formula: Formula) -> Floats:
        columns = self.pool.columns(self.pool.groups(formula.terms))
        return self.pool.matrix()[:, columns]

    def _make_engine(self, x: Floats) -> Engine:
        kind = self.kind
        if isinstance(kind, NegativeBinomial) and estimates_theta(kind) and not self.refit_theta:
            engine: Engine = HeldTheta(x, self.response, kind)
        else:
            engine = make_engine(x, self.response, kind, self._expected)
        if isinstance(engine, IterativeEngine) and isinstance(kind, Family):
            engine.cold = bool(self.test) and kind.link.name != kind.canonical_link
        if self._folds is None:
            return engine
        if estimates_theta(kind):  # Deviances compare only under one theta.
            kind = solve(self._matrix(self.sample.model.formula), self.response, kind).kind
        return FoldEngine(engine, x, self.response, kind if isinstance(kind, Family) else None, self._folds)

    def _fit(self, groups: Sequence[Group]) -> Fitted:
        engine, columns = self.pool.engine, self.pool.columns(groups)
        if self._at is None or self._at[0] is not engine or self._at[1] != columns:
            self._at = engine, columns, engine.fit(columns)
        return self._at[2]

    def visit(self, formula: Formula) -> Place:
        groups = self.pool.groups(formula.terms)
        fitted = self._fit(groups)
        if fitted.trouble and fitted.trouble not in self.troubles.terms:
            x = self._matrix(formula)
            owners = [""] * len(self.pool.constant)
            owners += [label for label, group in zip(formula.labels, groups, strict=True) for _ in group]
            blamed = culprits(x, self.response, solve(x, self.response, self.kind), owners)
            self.troubles.note(fitted.trouble, blamed)
        return Place(formula, fitted, self.judge.value(fitted))

    def drops(self, place: Place, positions: Sequence[int]) -> Moves:
        """The deletions of the terms at `positions` in the model."""
        groups = self.pool.groups(place.formula.terms)
        base, leaving = self._fit(groups), [groups[i] for i in positions]
        terms = [place.formula.terms[i] for i in positions]
        return self._table(place, base, terms, leaving, self.pool.engine.drops(leaving), adding=False)

    def adds(self, place: Place, terms: list[Term]) -> Moves:
        combined = sorted([*place.formula.terms, *terms], key=len)
        groups = dict(zip(combined, self.pool.groups(combined), strict=True))
        base, entering = self._fit([groups[term] for term in place.formula.terms]), [groups[t] for t in terms]
        return self._table(place, base, terms, entering, self.pool.engine.adds(entering), adding=True)

    def _table(
        self,
        place: Place,
        base: Fitted,
        terms: list[Term],
        groups: list[Group],
        scores: Scores,
        *,
        adding: bool,
    ) -> Moves:
        for i, trouble in (scores.trouble or {}).items():
            if trouble != base.trouble:
                self.troubles.note(trouble, [":".join(terms[i])])
        judge = self.judge
        rank, loss = np.concatenate([[base.rank], scores.rank]), np.concatenate([[base.loss], scores.loss])
        change = rank - base.rank
        sign = -1 if adding else 1
        gain = np.maximum(sign * (loss - base.loss), 0)
        dispersion = judge.scale or place.fitted.dispersion
        with np.errstate(all="ignore"):
            if isinstance(self.kind, Huber):
                fit = loss
            elif self.refit_theta and self._folds is None:
                fit = np.concatenate([[base.misfit], np.asarray(scores.misfit)])
            elif (self.kind is None or isinstance(self.kind, Gaussian)) and not judge.scale:
                fit = judge.n * np.log(loss / judge.n)
            else:
                fit = loss / dispersion
            if self._folds is not None:
                misfit = np.concatenate([[base.misfit], np.asarray(scores.misfit)])
            elif isinstance(self.kind, Family):
                # R anchors a GLM's table at the AIC of the model itself, whatever the coding did to its rank.
                misfit = fit - fit[0] + place.fitted.misfit
                rank = change + place.fitted.rank
            else:
                misfit = fit
            statistic = p = np.full(len(rank), math.nan)
            df = abs(change).astype(float)
            if self.test == "F":
                left = judge.n - np.maximum(rank, rank[0])
                statistic, p = f_test(gain, df, np.minimum(loss, base.loss) / left, left)
            elif self.test:
                statistic = np.maximum(sign * (fit - fit[0]), 0)
                if self.test == "Rao":
                    statistic = np.array([0, *self._rao(groups, adding=adding)]) / dispersion
                statistic[0] = math.nan
                p = chi_square_test(statistic, df)
        return Moves(
            [(), *terms], change, gain, loss, judge.values(rank, loss, misfit), statistic, p, dispersion
        )

    def _rao(self, groups: list[Group], *, adding: bool) -> list[float]:
        assert self._at is not None
        # R starts these fits from proportions and weights, and the statistic shows where they stop.
        x, columns, response = self.pool.matrix(), self._at[1], replace(self.response, trials=None)
        own = solve(x[:, columns], response, self.kind)
        if adding:
            return [score_statistic(own, x[:, [*columns, *group]], response) for group in groups]
        smaller = (
            solve(x[:, [j for j in columns if j not in group]], response, own.kind) for group in groups
        )
        return [score_statistic(small, x[:, columns], response) for small in smaller]
