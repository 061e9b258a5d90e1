"""The result of ``regsubsets``."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstep import criteria
from rstep.api.problem import Problem, subset_criterion
from rstep.arrays import Floats
from rstep.criteria import Criterion, Robust
from rstep.errors import FitError, OptionError, warn
from rstep.fit.families import Family
from rstep.fit.records import Fitted
from rstep.fit.solve import Huber, Solution, solve
from rstep.fit.trouble import Troubles, culprits
from rstep.formula.algebra import Key
from rstep.models.origin import Results, fit_sample
from rstep.report.grid import Grid
from rstep.report.leaps import Header, SubsetsSummary
from rstep.report.table import Table
from rstep.search.judge import Judge, require_likelihood, robust_kind
from rstep.search.watch import Watch
from rstep.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINEAR = (criteria.ADJR2, criteria.CP, criteria.BIC, criteria.AIC, criteria.AICC, criteria.AICF)
_GENERALIZED = (criteria.BIC, criteria.AIC, criteria.AICC)


class Subsets:
    """The best subsets of each size. An `id` counts the rows of `summary` from 1, as in R.

    Attributes
    ----------
    proven : bool
        False if the time limit stopped the search, so that the rows are only the best that were found.
    """

    def __init__(self, problem: Problem, n_jobs: int) -> None:
        self._problem, self._n_jobs = problem, n_jobs
        sample, search, x = problem.sample, problem.search, problem.columns.x
        self._kind = sample.model.kind
        if isinstance(problem.criterion, Robust):
            allowed = [*search.forced, *(j for group in search.groups for j in group)]
            self._kind = robust_kind(problem.criterion, sample.response, lambda: x[:, allowed])
        # There may be no variance for the criterion, which is better said before a long search.
        if problem.criterion.needs == "variance":
            replace(self._judge, criterion=problem.criterion).with_variance(lambda: self._largest)
        with Watch(problem.time_limit) as watch:
            self._rows, self._smallest = search.run(x, sample.response, self._kind, watch, n_jobs)
        self.proven = not watch.expired
        if not self._rows:
            raise OptionError(
                f"No subset fits in nvmax={search.max_rank - problem.intercept}, which counts the "
                f"{self._smallest.rank - problem.intercept} forced columns, or the other columns add nothing to those."
            )
        self._sizes = [row.fitted.rank - problem.intercept for row in self._rows]
        if not self.proven:
            warn(f"At time_limit={problem.time_limit:g} the subsets are the best found, not proven best.")
        if troubled := [i for i, row in enumerate(self._rows) if row.fitted.trouble]:
            columns = problem.columns.take(self._rows[troubled[0]].columns)
            solution = self._solve(troubled[0] + 1)
            terms = culprits(
                columns.x, sample.response, solution, [":".join(term) for term in columns.owners]
            )
            Troubles().note(solution.fitted.trouble, terms).report()

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return str(self._header)

    @cached_property
    def _order(self) -> list[int]:
        """leaps lists the forced-in columns first and the forced-out ones last."""
        problem = self._problem
        free = sorted(j for group in problem.search.groups for j in group)
        return [*problem.search.forced[problem.intercept :], *free, *problem.forced_out]

    @cached_property
    def _header(self) -> Header:
        problem, search = self._problem, self._problem.search
        return Header(
            problem.call,
            [problem.columns.names[j] for j in self._order],
            len(search.forced) - problem.intercept,
            len(problem.forced_out),
            problem.intercept,
            search.nbest,
            self._sizes[-1],
            search.method,
            self.proven,
        )

    @cached_property
    def _judge(self) -> Judge:
        return Judge.of(criteria.AIC, self._kind, self._problem.sample.response, self._problem.intercept)

    @cached_property
    @one_blas_thread
    def _largest(self) -> Fitted:
        return solve(self._problem.columns.x, self._problem.sample.response, None).fitted

    def _values(self, criterion: Criterion, fits: list[Fitted] | None = None) -> Floats:
        rank, loss, misfit = np.array([fitted[:3] for fitted in fits or (row.fitted for row in self._rows)]).T
        judge = replace(self._judge, criterion=criterion)
        if criterion.needs == "variance":
            judge = replace(judge, shared=replace(judge.shared, variance=self._largest.dispersion or np.nan))
        values = judge.values(rank.astype(np.intp), loss, misfit)
        values[(rank >= judge.n) & (misfit == -np.inf)] = np.nan  # A saturated model fits any response.
        if criterion is criteria.BIC and self._kind is None:
            # leaps measures BIC from the total sum of squares.
            values -= judge.n * np.log(judge.shared.tss / judge.n)
        return values

    def _criteria(self) -> list[Criterion]:
        usual = _LINEAR if self._kind is None else _GENERALIZED
        if isinstance(self._kind, Huber) or (isinstance(self._kind, Family) and self._kind.quasi):
            usual = ()  # type: ignore[assignment]
        own = self._problem.criterion
        return [*usual, *[own] * (own not in (*usual, criteria.BIC))]

    def summary(self) -> SubsetsSummary:
        """leaps' summary: ``which``, ``rsq``, ``rss``, ``adjr2``, ``cp``, ``bic`` and ``outmat``."""
        chosen = np.zeros((len(self), len(self._problem.columns.names)), dtype=bool)
        for i, row in enumerate(self._rows):
            chosen[i, list(row.columns)] = True
        loss, defined = np.array([row.fitted.loss for row in self._rows]), self._criteria()
        values = (
            self._values(each) if each in defined else np.full(len(self), np.nan) for each in _LINEAR[:3]
        )
        rsq = 1 - loss / self._judge.shared.tss
        return SubsetsSummary(self._header, chosen[:, self._order], self._sizes, loss, rsq, *values)

    def _variables(self, row: int) -> list[str]:
        columns, by_term = self._problem.columns, self._problem.by_term
        present = (j for j in sorted(self._rows[row].columns) if columns.owners[j])
        return list(
            dict.fromkeys(":".join(columns.owners[j]) if by_term else columns.names[j] for j in present)
        )

    def table(self) -> Table:
        """Each subset's size, variables and criteria, indexed by id. In print, a star marks each column's winner."""
        columns: dict[str, Any] = {
            "size": self._sizes,
            "variables": [", ".join(self._variables(i)) for i in range(len(self))],
        }
        if self._kind is not None:
            columns["loss" if isinstance(self._kind, Huber) else "deviance"] = [
                row.fitted.loss for row in self._rows
            ]
        shown = {each.label.lower(): each for each in self._criteria()}
        columns |= {name: self._values(each) for name, each in shown.items()}
        heading = "" if self.proven else "The best subsets found in the time limit, not proven best\n"
        grid = Grid(range(1, len(self) + 1), columns, "subsets", heading)
        return Table.of(grid, {name: each.maximize for name, each in shown.items()})

    def _columns(self, id: Any) -> list[int]:
        if not isinstance(id, Integral) or not 1 <= int(id) <= len(self):
            raise OptionError(
                f"id counts the rows of the summary from 1 to {len(self)}, so it cannot be {id!r}."
            )
        return list(self._rows[int(id) - 1].columns)

    @one_blas_thread
    def _solve(self, id: int) -> Solution:
        return solve(self._problem.columns.x[:, self._columns(id)], self._problem.sample.response, self._kind)

    def _names(self, id: int, solution: Solution) -> list[str]:
        columns = self._columns(id)
        return [self._problem.columns.names[columns[j]] for j in solution.kept]

    def coef(self, id: Any) -> Any:
        """A subset's coefficients as a Series, or a list of them for several ids."""
        if pd.api.types.is_list_like(id):
            return [self.coef(each) for each in id]
        solution = self._solve(id)
        return pd.Series(solution.coefficients, self._names(id, solution))

    def vcov(self, id: int) -> pd.DataFrame:
        """The covariance of a subset's coefficients, at that subset's own variance."""
        solution = self._solve(id)
        names = self._names(id, solution)
        if isinstance(self._kind, Huber):
            return pd.DataFrame(self.fit(id).cov_params()).loc[names, names]
        return pd.DataFrame(solution.unscaled * solution.fitted.dispersion, names, names)

    @one_blas_thread
    def fit(self, id: int) -> Results:
        """A subset as a statsmodels fit. It has a real formula unless it splits a term."""
        return self._fit_columns(self._columns(id))

    def _fit_columns(self, columns: list[int]) -> Results:
        problem, chosen = self._problem, sorted(columns)
        sample, owners = problem.sample, problem.columns.owners
        formula, design = sample.model.formula, sample.design
        present = {Key(owners[j]) for j in chosen}
        terms = [term for term in formula.terms if Key(term) in present]
        coded = dict(zip(formula.terms, design.pieces(formula.terms, formula.intercept), strict=True))
        is_whole = len(chosen) == sum(Key(owner) in present for owner in owners)
        if is_whole and design.pieces(terms, formula.intercept) == [coded[term] for term in terms]:
            model = replace(sample.model, kind=self._kind, formula=formula.with_terms(terms))
        else:
            model = replace(sample.model, kind=self._kind, only=tuple(chosen))
        return fit_sample(replace(sample, model=model), problem.origin, quiet=True)

    def predict(self, new: Any, id: int, **options: Any) -> Any:
        """A subset's predictions for new data. `options`, such as ``offset``, go to its fit's ``predict``."""
        return self.fit(id).predict(new, **options)

    @one_blas_thread
    def _under(self, given: Any) -> tuple["Subsets", Criterion]:
        """The search whose rows a criterion may rank: least squares and Huber's loss have different winners."""
        own = self._problem.criterion
        if given is None or (isinstance(own, Robust) and criteria.resolve(given) is criteria.RAIC):
            return self, own
        criterion = subset_criterion(given, self._problem.sample)
        if criterion != own and (isinstance(criterion, Robust) or isinstance(own, Robust)):
            return Subsets(replace(self._problem, criterion=criterion), self._n_jobs), criterion
        return self, criterion

    def _best_id(self, criterion: Criterion) -> int:
        require_likelihood(criterion, self._kind)
        values = self._values(criterion, [self._smallest, *(row.fitted for row in self._rows)])
        costs = criterion.costs(values)
        if np.isnan(values[1:]).all():
            raise FitError(
                f"{criterion.label} is undefined for every subset: there are too few rows. Use another criterion."
            )
        best = int(costs[1:].argmin()) + 1
        search, size = self._problem.search, self._sizes[best - 1]
        capped = search.max_rank < min(len(search.forced) + sum(map(len, search.groups)), self._judge.n)
        if self._rows[best - 1].fitted.misfit == -np.inf:
            warn(
                f"The best subset is a perfect fit, so its {criterion.label} says nothing. It is the smallest such."
            )
        elif criterion is criteria.AICF:
            if not capped:
                warn(
                    "AICF rises with every column, so it picks the largest model by construction. Set nvmax."
                )
        elif capped and size + self._problem.intercept == search.max_rank:
            warn(
                f"The best subset by {criterion.label} has nvmax={size} columns, so a larger one may be better."
            )
        elif costs[0] < costs[best]:
            warn(
                f"By {criterion.label}, the model with none of the free columns is better than every subset."
            )
        return best

    def best(self, criterion: Any = None) -> Results:
        """The fit of the subset that is best by a criterion: by default the search's own, or else BIC."""
        subsets, chosen = self._under(criterion)
        return subsets.fit(subsets._best_id(chosen))

    def _scale(self, given: Any) -> tuple["Subsets", str, Floats, bool]:
        if isinstance(given, str) and given.lower() in ("r2", "rsq", "rss"):
            summary, is_rss = self.summary(), given.lower() == "rss"
            return self, given, summary.rss if is_rss else summary.rsq, not is_rss
        subsets, criterion = self._under(given)
        require_likelihood(criterion, self._kind)
        return subsets, criterion.label, subsets._values(criterion), criterion.maximize

    def plot(self, scale: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw leaps' grid of the subsets, best at the top. `scale` is a criterion, ``"r2"`` or ``"rss"``."""
        from rstep.report.plots import plot_grid

        subsets, label, values, maximize = self._scale(scale)
        return plot_grid(subsets.summary().which, values, label, maximize, ax)

    def plot_criterion(self, criterion: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a criterion against size, with each subset labelled."""
        from rstep.report.plots import plot_by_size

        subsets, label, values, maximize = self._scale(criterion)
        variables = [subsets._variables(i) for i in range(len(subsets))]
        return plot_by_size(subsets._sizes, values, variables, label, maximize, ax)
