"""``cross_validate`` and its result."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstep.api import options
from rstep.api.findings import Findings
from rstep.api.fold_search import FoldSearch
from rstep.api.problem import Problem, read_problem
from rstep.api.repeats import repeat, tally
from rstep.api.subsets import Subsets
from rstep.errors import FitError, OptionError, gathered_warnings, warn
from rstep.fit.solve import Huber, estimates_theta, is_least_squares
from rstep.fit.splits import make_folds
from rstep.models.origin import Results
from rstep.report.grid import Grid
from rstep.report.table import Table
from rstep.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CrossValidation:
    """The prediction error of a subset search at each size.

    Attributes
    ----------
    best_size : int
        The size with the least error.
    one_se_size : int
        The smallest size whose error is within one standard error of the least.
    errors : DataFrame
        The error of each fold (a row) at each size (a column).
    measure : str
        What the errors are: mean squared error, mean deviance or mean Huber loss.
    subsets : Subsets
        The same search on all rows.
    """

    def __init__(self, problem: Problem, folds: Any, seed: Any, n_jobs: int | None) -> None:
        sample, search = problem.sample, problem.search
        splits = make_folds(folds, seed, sample)
        with gathered_warnings() as notes:
            self._found = found = Findings(problem, options.workers(n_jobs))
        self.subsets = Subsets(found)
        # The best subset of each size. The model of the forced columns alone may well predict best.
        self._columns = {found.smallest.rank - problem.intercept: search.forced} if search.forced else {}
        for size, row in zip(found.sizes, found.rows, strict=True):
            self._columns.setdefault(size, row.columns)
        sizes, kind = list(self._columns), found.kind
        job = FoldSearch(
            problem.columns.x,
            sample.response,
            sample.model.kind,
            found.solve(self._columns[sizes[-1]]).kind if estimates_theta(kind) else kind,
            search,
            problem.criterion,
            [size + problem.intercept for size in sizes],
            problem.time_limit,
        )
        results = repeat(job, splits, n_jobs, "Cross-validating")
        errors = np.array([result.errors for result in results])
        self.errors = pd.DataFrame(
            errors, pd.RangeIndex(1, len(errors) + 1, name="fold"), pd.Index(sizes, name="size")
        )
        loss = "Huber loss" if isinstance(kind, Huber) else "deviance"
        self.measure = "mean squared error" if is_least_squares(kind) else f"mean {loss}"
        self._mean = errors.mean(axis=0)
        with np.errstate(invalid="ignore", over="ignore"):
            self._se = np.sqrt(((errors - self._mean) ** 2).mean(axis=0) / (len(errors) - 1))
        if not np.isfinite(self._mean).any():
            raise FitError("At every size some predicted mean leaves the family's range. Use another link.")
        best = int(self._mean.argmin())
        self.best_size = sizes[best]
        self.one_se_size = sizes[
            int((self._mean <= self._mean[best] + np.nan_to_num(self._se[best])).argmax())
        ]
        notes += tally([result.notes for result in results], "folds")
        if search.is_cramped(self._columns[self.best_size], self.best_size + problem.intercept):
            notes.append(problem.edge_warning("The subset of the best size"))
        if notes:
            warn(" ".join(notes))

    def _variables(self, size: int) -> str:
        return ", ".join(self._found.variables(self._columns[size]))

    def table(self) -> Table:
        """By size: the mean ``error`` of the folds, its ``se``, and the ``variables`` chosen on all rows."""
        variables = list(map(self._variables, self._columns))
        columns = {"error": self._mean, "se": self._se, "variables": variables}
        table = Table.of(Grid(list(self._columns), columns, "subsets"), {"error": False})
        table.index.name = "size"
        return table

    def fit(self, size: int | None = None) -> Results:
        """The best subset of a size, by default `best_size`, as a statsmodels fit on all rows."""
        size = self.best_size if size is None else size
        if not isinstance(size, Integral) or size not in self._columns:
            raise OptionError(f"size must be one of {', '.join(map(str, self._columns))}, not {size!r}.")
        return self._found.fit(self._columns[size])

    def __repr__(self) -> str:
        errors = Grid(list(self._columns), {"error": self._mean, "se": self._se}, "subsets")
        lines = [f"Cross-validation, {len(self.errors)} folds: {self.measure} by size", str(errors)]
        for title, size in ("Best size", self.best_size), ("One-standard-error size", self.one_se_size):
            lines.append(f"{title}: {size} ({self._variables(size) or 'no variables'})")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the error against size, with bars of one standard error and the two chosen sizes."""
        from rstep.report.validation_plots import plot_errors

        return plot_errors(
            list(self._columns), self._mean, self._se, self.best_size, self.one_se_size, self.measure, ax
        )


@one_blas_thread
def cross_validate(
    formula: Any,
    data: Any = None,
    *,
    folds: Any = 10,
    seed: Any = None,
    n_jobs: int | None = None,
    nvmax: int | None = 8,
    nbest: int = 1,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    intercept: bool = True,
    really_big: bool = False,
    by: str = "column",
    family: Any = None,
    criterion: Any = None,
    time_limit: float | None = None,
) -> CrossValidation:
    """Choose a subset's size by prediction error, repeating the whole of `regsubsets` inside each fold.

    Parameters
    ----------
    formula, data
        A formula and its data, a matrix and its response, or a fit alone.
    folds
        A number of random folds, a label for each row or the name of a column of them, a scikit-learn
        splitter, or a list of (train, test) positions.
    seed
        Seeds the random folds.
    n_jobs
        The most cores to use, by default all. Processes start only if the work is long enough to repay them.
        Inside ``joblib.parallel_config(backend=...)`` the folds go to that backend.
    nvmax, nbest, method, force_in, force_out, weights, subset, offset, intercept, really_big, by, family
        As in `regsubsets`. Only the best subset of each size is judged.
    criterion
        ``"raic"`` makes the fits robust and the error Huber's loss. No other criterion changes the errors.
    time_limit
        Seconds for each fold's search.

    Examples
    --------
    >>> from rstep import datasets
    >>> result = cross_validate("y ~ .", datasets.load("cement"), folds=13)
    >>> result.best_size, result.fit(2).formula
    (3, 'y ~ x1 + x2')
    """
    options.workers(n_jobs)
    problem = read_problem(
        formula,
        data,
        nvmax=nvmax,
        nbest=nbest,
        method=method,
        force_in=force_in,
        force_out=force_out,
        weights=weights,
        subset=subset,
        offset=offset,
        intercept=intercept,
        really_big=really_big,
        by=by,
        family=family,
        criterion=criterion,
        time_limit=time_limit,
    )
    return CrossValidation(problem, folds, seed, n_jobs)
