"""The criteria of the subsets that a search found, and the choice among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rstep import criteria
from rstep.api.problem import Problem
from rstep.arrays import Floats
from rstep.criteria import Criterion
from rstep.errors import FitError, warn
from rstep.fit.families import Family
from rstep.fit.records import Fitted
from rstep.fit.solve import Huber, Kind, solve
from rstep.search.judge import Judge, require_likelihood
from rstep.search.subsets import Found
from rstep.threads import one_blas_thread

_LINEAR = [criteria.ADJR2, criteria.CP, criteria.BIC, criteria.AIC, criteria.AICC, criteria.AICF]
_GENERALIZED = [criteria.BIC, criteria.AIC, criteria.AICC]


class SubsetJudge:
    def __init__(self, problem: Problem, kind: Kind) -> None:
        self._problem, self._kind = problem, kind
        # There may be no variance for the criterion, which is better said before a long search.
        if problem.criterion.needs == "variance":
            replace(self._judge, criterion=problem.criterion).with_variance(lambda: self._largest)

    @cached_property
    def _judge(self) -> Judge:
        return Judge.of(criteria.AIC, self._kind, self._problem.sample.response, self._problem.intercept)

    @cached_property
    @one_blas_thread
    def _largest(self) -> Fitted:
        return solve(self._problem.columns.x, self._problem.sample.response, None).fitted

    @property
    def tss(self) -> float:
        """NaN unless the model is linear."""
        return self._judge.shared.tss

    def shown(self) -> list[Criterion]:
        """The usual criteria for this kind of model, and the search's own."""
        usual = _LINEAR if self._kind is None else _GENERALIZED
        if isinstance(self._kind, Huber) or (isinstance(self._kind, Family) and self._kind.quasi):
            usual = []
        own = self._problem.criterion
        return usual + [own] * (own not in (*usual, criteria.BIC))

    def values(self, criterion: Criterion, rows: Sequence[Found]) -> Floats:
        require_likelihood(criterion, self._kind)
        rank, loss, misfit = np.array([row.fitted[:3] for row in rows]).T
        judge = replace(self._judge, criterion=criterion)
        if criterion.needs == "variance":
            judge = replace(judge, shared=replace(judge.shared, variance=self._largest.dispersion or np.nan))
        values = judge.values(rank.astype(np.intp), loss, misfit)
        values[(rank >= judge.n) & (misfit == -np.inf)] = np.nan  # A saturated model fits any response.
        if criterion is criteria.BIC and self._kind is None:
            # leaps measures BIC from the total sum of squares.
            values -= judge.n * np.log(judge.shared.tss / judge.n)
        return values

    def best(self, criterion: Criterion, rows: Sequence[Found], smallest: Fitted) -> Found:
        """The winning row, with a warning where it misleads. `smallest` is the model of the forced columns."""
        values = self.values(criterion, [Found((), smallest), *rows])
        costs, search, label = criterion.costs(values), self._problem.search, criterion.label
        if np.isnan(values[1:]).all():
            raise FitError(
                f"{label} is undefined for every subset: there are too few rows. Use another criterion."
            )
        best = rows[int(costs[1:].argmin())]
        capped = search.max_rank < min(len(search.allowed), self._judge.n)
        if best.fitted.misfit == -np.inf:
            warn(f"The best subset is a perfect fit, so its {label} says nothing. It is the smallest such.")
        elif criterion is criteria.AICF:
            if not capped:
                warn(
                    "AICF rises with every column, so it picks the largest model by construction. Set nvmax."
                )
        elif capped and search.is_cramped(best.columns, best.fitted.rank):
            warn(self._problem.edge_warning(f"The best subset by {label}"))
        elif costs[0] < costs[1:].min():
            warn(f"By {label}, the model with none of the free columns is better than every subset.")
        return best
