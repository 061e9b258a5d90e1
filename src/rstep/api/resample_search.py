"""One resample of `stability`: the whole stepwise search, and the coefficients of the model where it ends."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rstep.api.stepping import Plan
from rstep.arrays import Floats, Ints
from rstep.criteria import CrossValidated
from rstep.errors import FitError, OptionError, gathered_warnings
from rstep.fit.bootstrap import resample
from rstep.fit.records import Response
from rstep.fit.solve import Kind, Solution, solve
from rstep.fit.splits import Settled, carried_over, make_folds
from rstep.formula.algebra import Key
from rstep.formula.terms import Formula, Term
from rstep.models.origin import Origin
from rstep.search.judge import suited


class Choice(NamedTuple):
    terms: tuple[int, ...]
    """Positions among the terms in scope."""
    coefficients: dict[str, float]


class Rerun(NamedTuple):
    choice: Choice | None
    """None if the search failed."""
    notes: list[str]


class ResampleSearch:
    """Terms and coefficients are spelt as in `largest`, whatever the order in which a search adds them."""

    def __init__(self, plan: Plan, origin: Origin) -> None:
        sample, upper = plan.sample, plan.scope.upper
        self.plan, self.origin = copy(plan), origin
        # Settled here, because a criterion that has been to a worker is no longer the object of that name.
        self.plan.criterion = rule = suited(plan.criterion, sample.model.kind, sample.response)
        self.folds = make_folds(rule.folds, rule.seed, sample) if isinstance(rule, CrossValidated) else None
        self.largest = sample.model.formula.with_terms(upper.terms, upper.variables)
        self._places = {Key(term): i for i, term in enumerate(self.largest.terms)}
        self._coding = sample.design.pieces(self.largest.terms, self.largest.intercept)
        columns = origin.columns(sample.with_formula(self.largest))
        self._x, self.names = columns.x, list(columns.names)
        self._owners = [self._places.get(Key(owner)) for owner in columns.owners]

    def __call__(self, seed: int, threads: int) -> Rerun:
        sample, rows = resample(self.plan.sample, seed)
        plan = copy(self.plan)
        if self.folds is not None:  # A row must not be predicted from its own copy.
            assert isinstance(plan.criterion, CrossValidated)
            plan.criterion = replace(plan.criterion, folds=Settled(carried_over(self.folds, rows)))
        try:
            with gathered_warnings():
                search = plan.search(sample)
                for _ in search:
                    pass
                end = search.path[-1]
                choice = self.choice(end.formula, rows, sample.response, search.survey.kind)
        except (FitError, OptionError) as error:
            return Rerun(None, [str(error)])
        if end.fitted.trouble:
            return Rerun(choice, [f"the chosen model has {end.fitted.trouble}."])
        return Rerun(choice, ["the search stopped at a perfect fit."] * (end.fitted.loss == 0))

    def terms(self, positions: tuple[int, ...]) -> list[Term]:
        return [self.largest.terms[i] for i in positions]

    def _columns(self, positions: tuple[int, ...]) -> tuple[Floats, list[str]]:
        sample, terms = self.plan.sample, self.terms(positions)
        if sample.design.pieces(terms, self.largest.intercept) == [self._coding[i] for i in positions]:
            wanted = {None, *positions}
            chosen = [j for j, owner in enumerate(self._owners) if owner in wanted]
            return self._x[:, chosen], [self.names[j] for j in chosen]
        columns = self.origin.columns(sample.with_formula(self.largest.with_terms(terms)))
        return columns.x, list(columns.names)

    def choice(self, formula: Formula, rows: Ints, response: Response, kind: Kind) -> Choice:
        """The model with the terms of `formula`, fitted to some `rows`."""
        positions = tuple(sorted(self._places[Key(term)] for term in formula.terms))
        x, names = self._columns(positions)
        values = _estimates(solve(x[rows], response, kind), x) if names else np.empty(0)
        return Choice(positions, dict(zip(names, values.tolist(), strict=True)))


def _estimates(solution: Solution, x: Floats) -> Floats:
    """NaN for a coefficient that is aliased, or that means something else than it does on all the rows of `x`.

    Without the first level of a factor, for one, the other levels are measured from the last.
    """
    values, kept = np.full(x.shape[1], np.nan), np.array(solution.kept, dtype=np.intp)
    values[kept] = solution.coefficients
    if len(aliased := np.flatnonzero(np.isnan(values))):
        norms = np.linalg.norm(x, axis=0)
        floor = 1e-6 * norms[aliased]
        by_chance = np.linalg.norm(x[:, aliased] - x[:, kept] @ solution.aliases, axis=0) > floor
        involved = abs(solution.aliases) * norms[kept, None] > floor
        values[kept[involved[:, by_chance].any(axis=1)]] = np.nan
    return values
