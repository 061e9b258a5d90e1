"""How the owner of a statsmodels fit would fit other columns, and what to do where that would go wrong.

statsmodels solves by a pseudo-inverse or by the Hessian, and so loses columns that are merely badly scaled.
Such a design is fitted, by the same class and options, on an orthonormal basis of its span, and the estimates
are then turned back. Aliased columns share their effect as they do under the pseudo-inverse.

Its iterations also take whole steps, and so may leave the range of the mean and end anywhere. Such a fit is
started again from our solution, and if need be is held there.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, FitError
from rstep.fit.families import Family, NegativeBinomial
from rstep.fit.leastsq import LeastSquares
from rstep.fit.solve import Huber, Kind, Solution
from rstep.models.origin import Results
from rstep.models.results import robust_result

OPTIMIZER_OPTIONS = ("tol", "gtol", "pgtol", "xtol", "ftol", "factr", "maxfun", "min_method")
_BREAKDOWNS = (ValueError, np.linalg.LinAlgError)
_WELL_CONDITIONED = 1e6
_SET_BY_FIT = ("rank", "df_model", "df_resid", "mu", "weights", "scale", "scaletype", "cov", "_transparams")
_FILTERS_LOCK = threading.Lock()


@contextmanager
def _without_repeats() -> Iterator[None]:
    """Silence statsmodels on a trouble that we report ourselves. The filters belong to the whole process."""
    from statsmodels.tools import sm_exceptions

    with _FILTERS_LOCK, warnings.catch_warnings():
        for name in ("PerfectSeparationWarning", "HessianInversionWarning", "ConvergenceWarning"):
            warnings.simplefilter("ignore", getattr(sm_exceptions, name))
        yield


@dataclass(frozen=True)
class Recipe:
    """The arrays in `row_arguments` and `row_covariance` have an entry for each row of the frame."""

    cls: type
    arguments: dict[str, Any]
    row_arguments: dict[str, Floats]
    options: dict[str, Any]
    covariance: dict[str, Any]
    row_covariance: dict[str, Any]

    def for_solution(self, solution: Solution) -> "Recipe":
        """A robust search returns an RLM: the owner's kind if they had one, and else one at the search's scale."""
        if not isinstance(solution.kind, Huber):
            return self
        from statsmodels.robust import norms
        from statsmodels.robust.robust_linear_model import RLM

        options = self.options if self.cls is RLM else {"scale_est": "fixed"}
        return Recipe(RLM, {"M": norms.HuberT(solution.kind.c)}, {}, options, {}, {})

    def model(self, endog: Any, exog: Any, rows: Bools, **more: Any) -> Any:
        if np.shape(endog)[1:] == (2,) and "family" not in self.arguments:
            raise DataError(
                f"{self.cls.__name__} needs a response that is one column of numbers, such as 0 and 1."
            )
        # A binomial family holds the trials of the last model that was made with it, so each gets a copy.
        arguments = deepcopy(self.arguments) | {
            key: values[rows] for key, values in self.row_arguments.items()
        }
        return self.cls(endog, exog, **arguments | more)

    def fit_as_is(self, model: Any, rows: Bools, **more: Any) -> Results:
        if covariance := self.covariance | {key: values[rows] for key, values in self.row_covariance.items()}:
            more["cov_kwds"] = covariance
        return model.fit(**self.options | more)

    def _fit_from(self, start: Floats, model: Any, rows: Bools, kind: Kind, *, held: bool) -> Results:
        if not isinstance(kind, Family):
            return self._fit_plainly(start, model, rows, kind)
        if isinstance(kind, NegativeBinomial) and kind.estimated:
            start = np.append(start, 1 / kind.theta)
        options = self.options | {"start_params": start}
        if held or "family" not in self.arguments:
            # Unlike Newton's method, BFGS survives a singular Hessian. It does not take the others' tolerances.
            options = {key: value for key, value in options.items() if key not in OPTIMIZER_OPTIONS}
            options |= {"method": "bfgs"} | ({"maxiter": 0, "warn_convergence": False} if held else {})
        return replace(self, options=options).fit_as_is(model, rows)

    def _fit_plainly(self, known: Floats, model: Any, rows: Bools, kind: Kind) -> Results:
        if isinstance(kind, Huber) and self.options.get("scale_est") == "fixed":
            return robust_result(model, known, kind)
        return self.fit_as_is(model, rows)

    def fit(self, model: Any, rows: Bools, solution: Solution) -> Results:
        """The owner's own fit of `model`, unless that is not the model of `solution`."""
        with _without_repeats() if solution.fitted.trouble or not solution.fitted.loss else nullcontext():
            return self._fit_same(model, rows, solution)

    def _fit_same(self, model: Any, rows: Bools, solution: Solution) -> Results:
        x, kind = np.asarray(model.exog, dtype=float), solution.kind
        solver = LeastSquares(x, np.zeros(len(x)), tolerance=0).move_to(solution.kept)
        if len(solution.kept) == x.shape[1] and np.linalg.cond(solver.inverse) < _WELL_CONDITIONED:
            with suppress(*_BREAKDOWNS), np.errstate(all="ignore"):
                found = self._fit_plainly(solution.coefficients, model, rows, kind)
                converged = (getattr(found, "mle_retvals", None) or {}).get("converged", True)
                if (converged or solution.fitted.trouble) and _agrees(found, solution):
                    return found
        turn = _turn(solver.inverse * np.sqrt(len(x)), x.shape[1], solution)
        basis = x @ turn
        start = x[:, solution.kept] @ solution.coefficients @ basis / len(x)
        for held in (False, True):
            inner = self.model(model.data.endog, basis, rows, hasconst=bool(model.k_constant))
            with suppress(*_BREAKDOWNS), np.errstate(all="ignore"):
                if _agrees(found := self._fit_from(start, inner, rows, kind, held=held), solution):
                    return _turned_back(found, model, turn)
        raise FitError(f"statsmodels' {self.cls.__name__} cannot fit this model. Use rstep.lm or rstep.glm.")


def _agrees(found: Results, solution: Solution) -> bool:
    """Loosely, since the owner may have chosen a rough optimizer."""
    if not isinstance(solution.kind, Family):
        return True
    mean = solution.kind.link.mean(solution.eta)
    return bool(np.allclose(found.predict(), mean, rtol=0.01, atol=0.01 * np.mean(abs(mean))))


def _turn(inverse: Floats, count: int, solution: Solution) -> Floats:
    """From coefficients on the orthonormal basis to the shortest ones on all `count` columns."""
    turn = np.zeros((count, len(solution.kept)))
    turn[solution.kept] = inverse
    if aliased := sorted(set(range(count)) - set(solution.kept)):
        null = np.zeros((count, len(aliased)))
        null[solution.kept], null[aliased] = solution.aliases, -np.eye(len(aliased))
        null = np.linalg.qr(null)[0]
        turn -= null @ (null.T @ turn)
    return turn


def _turned_back(found: Results, model: Any, turn: Floats) -> Results:
    results, inner = found._results, found._results.model
    for name in _SET_BY_FIT:
        if hasattr(inner, name):
            setattr(model, name, getattr(inner, name))
    if getattr(inner, "pinv_wexog", None) is not None:
        model.pinv_wexog = turn @ inner.pinv_wexog
        model.normalized_cov_params = turn @ inner.normalized_cov_params @ turn.T
    turn = block_diag(turn, np.eye(len(results.params) - turn.shape[1]))
    results.model, results.params, results._cache = model, turn @ results.params, {}
    results._wexog_singular_values = None
    vars(results).pop("bse", None)
    for name in ("normalized_cov_params", "cov_params_default"):
        if getattr(results, name, None) is not None:
            setattr(results, name, turn @ getattr(results, name) @ turn.T)
    return found
