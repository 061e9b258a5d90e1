"""The result of ``regsubsets``."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstep import criteria
from rstep.api.findings import Findings
from rstep.api.problem import subset_criterion
from rstep.arrays import Floats
from rstep.criteria import Criterion, Robust
from rstep.errors import OptionError
from rstep.fit.solve import Huber, Solution
from rstep.models.origin import Results
from rstep.report.grid import Grid
from rstep.report.leaps import Header, SubsetsSummary
from rstep.report.table import Table
from rstep.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Subsets:
    """The best subsets of each size. An `id` counts the rows of `summary` from 1, as in R.

    Attributes
    ----------
    proven : bool
        False if the time limit stopped the search, so that the rows are only the best that were found.
    """

    def __init__(self, found: Findings) -> None:
        self._found, self.proven = found, found.proven

    def __len__(self) -> int:
        return len(self._found.rows)

    def __repr__(self) -> str:
        return str(self._header)

    @cached_property
    def _order(self) -> list[int]:
        """leaps lists the forced-in columns first and the forced-out ones last."""
        problem = self._found.problem
        free = sorted(j for group in problem.search.groups for j in group)
        return [*problem.search.forced[problem.intercept :], *free, *problem.forced_out]

    @cached_property
    def _header(self) -> Header:
        problem, search = self._found.problem, self._found.problem.search
        return Header(
            problem.call,
            [problem.columns.names[j] for j in self._order],
            len(search.forced) - problem.intercept,
            len(problem.forced_out),
            problem.intercept,
            search.nbest,
            self._found.sizes[-1],
            search.method,
            self.proven,
        )

    @property
    def _losses(self) -> Floats:
        return np.array([row.fitted.loss for row in self._found.rows])

    @property
    def _loss_name(self) -> str:
        kind = self._found.kind
        return "rss" if kind is None else "loss" if isinstance(kind, Huber) else "deviance"

    def _variables(self) -> list[list[str]]:
        return [self._found.variables(row.columns) for row in self._found.rows]

    def summary(self) -> SubsetsSummary:
        """leaps' summary: ``which``, ``rsq``, ``rss``, ``adjr2``, ``cp``, ``bic`` and ``outmat``."""
        found, judge = self._found, self._found.judge
        chosen = np.zeros((len(self), len(found.problem.columns.names)), dtype=bool)
        for i, row in enumerate(found.rows):
            chosen[i, list(row.columns)] = True
        loss, defined = self._losses, judge.shown()
        values = (
            judge.values(each, found.rows) if each in defined else np.full(len(self), np.nan)
            for each in (criteria.ADJR2, criteria.CP, criteria.BIC)
        )
        rsq = 1 - loss / judge.tss
        return SubsetsSummary(self._header, chosen[:, self._order], found.sizes, loss, rsq, *values)

    def table(self) -> Table:
        """Each subset's size, variables and criteria, indexed by id. In print, a star marks each column's winner."""
        found = self._found
        columns: dict[str, Any] = {"size": found.sizes, "variables": list(map(", ".join, self._variables()))}
        if found.kind is not None:
            columns[self._loss_name] = self._losses
        shown = {each.label.lower(): each for each in found.judge.shown()}
        columns |= {name: found.judge.values(each, found.rows) for name, each in shown.items()}
        heading = "" if self.proven else "The best subsets found in the time limit, not proven best\n"
        grid = Grid(range(1, len(self) + 1), columns, "subsets", heading)
        return Table.of(grid, {name: each.maximize for name, each in shown.items()})

    def _columns(self, id: Any) -> tuple[int, ...]:
        if not isinstance(id, Integral) or not 1 <= int(id) <= len(self):
            raise OptionError(
                f"id counts the rows of the summary from 1 to {len(self)}, so it cannot be {id!r}."
            )
        return self._found.rows[int(id) - 1].columns

    def _solve(self, id: int) -> tuple[Solution, list[str]]:
        columns = self._columns(id)
        solution = self._found.solve(columns)
        return solution, [self._found.problem.columns.names[columns[j]] for j in solution.kept]

    def coef(self, id: Any) -> Any:
        """A subset's coefficients as a Series, or a list of them for several ids."""
        if pd.api.types.is_list_like(id):
            return [self.coef(each) for each in id]
        solution, names = self._solve(id)
        return pd.Series(solution.coefficients, names)

    def vcov(self, id: int) -> pd.DataFrame:
        """The covariance of a subset's coefficients, at that subset's own variance."""
        solution, names = self._solve(id)
        if isinstance(self._found.kind, Huber):
            fit = self._found.fit(self._columns(id), keep_names=True)
            return pd.DataFrame(fit.cov_params()).loc[names, names]
        return pd.DataFrame(solution.unscaled * solution.fitted.dispersion, names, names)

    def fit(self, id: int) -> Results:
        """A subset as a statsmodels fit. It has a real formula unless it splits a term."""
        return self._found.fit(self._columns(id))

    def predict(self, new: Any, id: int, **options: Any) -> Any:
        """A subset's predictions for new data. `options`, such as ``offset``, go to its fit's ``predict``."""
        return self.fit(id).predict(new, **options)

    @one_blas_thread
    def _under(self, given: Any) -> tuple["Subsets", Criterion]:
        """The search whose rows a criterion may rank: least squares and Huber's loss have different winners."""
        problem = self._found.problem
        own = problem.criterion
        if given is None or (isinstance(own, Robust) and criteria.resolve(given) is criteria.RAIC):
            return self, own
        criterion = subset_criterion(given, problem.sample)
        if criterion != own and (isinstance(criterion, Robust) or isinstance(own, Robust)):
            return Subsets(Findings(replace(problem, criterion=criterion), self._found.n_jobs)), criterion
        return self, criterion

    def best(self, criterion: Any = None) -> Results:
        """The fit of the subset that is best by a criterion: by default the search's own, or else BIC."""
        subsets, chosen = self._under(criterion)
        found = subsets._found
        return found.fit(found.judge.best(chosen, found.rows, found.smallest).columns)

    def _scale(self, given: Any) -> tuple["Subsets", str, Floats, bool]:
        """The search to draw, the label, the values, and whether more is better."""
        name, found = given.lower() if isinstance(given, str) else None, self._found
        if name in ("rss", self._loss_name) or (given is None and not found.judge.shown()):
            return self, self._loss_name, self._losses, False
        if name in ("r2", "rsq"):
            if found.kind is not None:
                raise OptionError(f"{given} is defined for linear models only. Use {self._loss_name!r}.")
            return self, given, self.summary().rsq, True
        subsets, criterion = self._under(given)
        found = subsets._found
        return subsets, criterion.label, found.judge.values(criterion, found.rows), criterion.maximize

    def plot(self, scale: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw leaps' grid of the subsets, best at the top. `scale` is a criterion, ``"r2"`` or ``"rss"``."""
        from rstep.report.plots import plot_grid

        subsets, label, values, maximize = self._scale(scale)
        return plot_grid(subsets.summary().which, values, label, maximize, ax)

    def plot_criterion(self, criterion: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a criterion against size, with each subset labelled."""
        from rstep.report.plots import plot_by_size

        subsets, label, values, maximize = self._scale(criterion)
        return plot_by_size(subsets._found.sizes, values, subsets._variables(), label, maximize, ax)
