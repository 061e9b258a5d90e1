"""R's stepwise search, as a stream of the models that it visits and the tables that it weighs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rstep import criteria
from rstep.arrays import Ints
from rstep.criteria import PValueRule
from rstep.errors import FitError, OptionError, warn
from rstep.formula.algebra import Key
from rstep.formula.scope import Scope
from rstep.formula.terms import Formula, Term
from rstep.search.judge import require_likelihood
from rstep.search.moves import Moves, Place, Survey

_TIE = 1e-11
_RISE = 1e-7


@dataclass
class Stepwise:
    """Iterate over it once. `path` then has the models taken."""

    survey: Survey
    scope: Scope
    backward: bool
    forward: bool
    steps: int = 1000
    nvmax: int | None = None
    path: list[Place] = field(default_factory=list)

    def __iter__(self) -> Iterator[Place | Moves]:
        survey, formula = self.survey, self.survey.sample.model.formula
        require_likelihood(survey.judge.criterion, survey.kind)
        if self.forward:
            survey.pool.preload(self.scope.upper.terms)
        place = survey.visit(formula)
        self._check_start(place)
        self.path.append(place)
        yield place
        for _ in range(self.steps):
            if self._is_perfect(place):
                break
            term, table = self._choose(place)
            if table is not None:
                yield table
            if not term:
                break
            before, change = place, f"{'-' if term in place.formula.terms else '+'} {':'.join(term)}"
            place = survey.visit(self._moved(before.formula, term))._replace(change=change)
            yield place
            if self._is_worse(place, before):
                break
            self.path.append(place)
        self._conclude(self.path[-1])

    def _moved(self, formula: Formula, term: Term) -> Formula:
        if term in formula.terms:
            return formula.with_terms(other for other in formula.terms if other != term)
        return formula.with_terms([*formula.terms, term], {v: self.scope.upper.variables[v] for v in term})

    def _size(self, place: Place) -> int:
        return place.fitted.rank - place.formula.intercept

    def _is_perfect(self, place: Place) -> bool:
        return self.survey.judge.is_perfect(place.fitted)

    def _must_shrink(self, place: Place) -> bool:
        """Whether the model is too large to be the answer."""
        undefined = math.isnan(place.value) and not isinstance(self.survey.judge.criterion, PValueRule)
        return undefined or (self.nvmax is not None and self._size(place) > self.nvmax)

    def _is_worse(self, place: Place, before: Place) -> bool:
        criterion = self.survey.judge.criterion
        if isinstance(criterion, PValueRule) or self._must_shrink(before):
            return False
        new, old = criterion.costs(np.array([place.value, before.value]))
        return bool(new >= old + (_RISE if criterion.needs == "likelihood" else _RISE * abs(old)))

    def _check_start(self, place: Place) -> None:
        judge, n = self.survey.judge, self.survey.judge.n
        if place.fitted.rank >= n and self._is_perfect(place):
            raise FitError(
                f"The starting model is saturated: it has as many coefficients as the {n:g} rows, so its "
                f"{judge.criterion.label} is not finite. Start from a smaller model, such as "
                f"'{place.formula.response_label} ~ 1', with this one as the scope."
            )
        if self._must_shrink(place) and not self.backward:
            raise OptionError(f"{self._too_large(place)} Start from a smaller model, or allow deletions.")
        if judge.criterion is criteria.AICF:
            pool = self.survey.pool
            if self.nvmax is None or self.nvmax >= sum(map(len, pool.groups(self.scope.upper.terms))):
                warn(
                    "AICF rises with every column, so it picks the largest model by construction. Set nvmax."
                )

    def _too_large(self, place: Place) -> str:
        undefined = f"too many for {self.survey.judge.criterion.label} on {self.survey.judge.n:g} rows"
        reason = undefined if math.isnan(place.value) else f"more than nvmax={self.nvmax}"
        return f"The model has {self._size(place)} columns, {reason}."

    def _conclude(self, place: Place) -> None:
        self.survey.troubles.report()
        if self._is_perfect(place):
            saturated = place.fitted.rank >= self.survey.judge.n
            reason = "is saturated, with a coefficient for each row" if saturated else "is a perfect fit"
            warn(
                f"The search stopped because {place.formula.text} {reason}, so no criterion can rank its neighbours."
            )
        elif self._must_shrink(place):
            raise OptionError(f"{self._too_large(place)} Make the lower scope smaller, or allow more steps.")

    def _choose(self, place: Place) -> tuple[Term, Moves | None]:
        """The term to move, or ``()`` to stop, and the table to show."""
        table, shrinking = None, self._must_shrink(place)
        if self.backward and (positions := self.scope.droppable(place.formula)):
            table = self.survey.drops(place, positions)
            if len(idle := np.flatnonzero(table.change == 0)) > 1:
                return table.terms[idle[-1]], None
        if self.forward and not shrinking and (terms := self.scope.addable(place.formula)):
            adds = self.survey.adds(place, terms)
            table = adds if table is None else table.followed_by(adds)
        if table is None:
            if len(self.path) == 1 and not shrinking:
                warn(
                    "The search has no terms to add or drop. To add terms, name them in scope: "
                    "there '.' means the current model, and not the other columns of the data."
                )
            return (), None
        shown = table.change != 0
        if self.nvmax is not None:
            shown &= (table.change < 0) | (self._size(place) + table.change <= self.nvmax)
        shown[0] = True
        table = table if shown.all() else table.take(np.flatnonzero(shown))
        order = self._by_value(table)
        if isinstance(rule := self.survey.judge.criterion, PValueRule):
            order = self._by_rule(table, order, rule, place)
        table = table.take(order)
        return table.terms[int(shrinking and not table.terms[0])], table

    def _by_value(self, table: Moves) -> Ints:
        """Best first. Rows that differ by rounding alone keep their order, so the earlier term wins."""
        cost = self.survey.judge.criterion.costs(table.value)
        order = np.lexsort((np.where(cost == np.inf, table.gain / np.maximum(abs(table.change), 1), 0), cost))
        loss, change, cost = table.loss[order], table.change[order], cost[order]
        tied = (abs(loss[1:] - loss[:-1]) <= _TIE * np.maximum(loss[1:], table.loss[0])) & (
            change[1:] == change[:-1]
        )
        if not tied.any():
            return order
        tied &= np.isclose(
            cost[1:], cost[:-1], rtol=1e-6, atol=1e-6 * (self.survey.judge.criterion.needs != "loss")
        )
        return order[np.lexsort((order, np.concatenate([[0], np.cumsum(~tied)])))]

    def _by_rule(self, table: Moves, order: Ints, rule: PValueRule, place: Place) -> Ints:
        """The removals that the rule allows, then the entries, then the model itself, then the rest."""
        visited = {frozenset(map(Key, each.formula.terms)) for each in self.path}
        here = frozenset(map(Key, place.formula.terms))

        def standing(row: int) -> tuple[int, float]:
            p, leaving = float(f"{table.p[row]:.9g}"), table.change[row] < 0
            if row == 0:
                return 2, 0.0
            due = p > rule.remove if leaving else p < rule.enter
            if due and here ^ {Key(table.terms[row])} not in visited:
                return (0, -p) if leaving else (1, p)
            return (3, -p) if leaving else (4, p)

        return np.array(sorted(order.tolist(), key=standing))
