"""How the owner of a statsmodels fit would fit other columns, and what to do where that would go wrong.

statsmodels solves by a pseudo-inverse or by the Hessian, and so loses columns that are merely badly scaled.
Such a design is fitted, by the same class and options, on an orthonormal basis of its span, and the estimates
are then turned back. Aliased columns share their effect as they do under the pseudo-inverse.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from rstep.arrays import Bools, Floats
from rstep.errors import DataError
from rstep.fit.families import NegativeBinomial
from rstep.fit.leastsq import LeastSquares
from rstep.fit.solve import Huber, Kind, Solution
from rstep.models.origin import Results
from rstep.models.results import robust_result

OPTIMIZER_OPTIONS = ("tol", "gtol", "pgtol", "xtol", "ftol", "factr", "maxfun", "min_method")
_WELL_CONDITIONED = 1e6
_SET_BY_FIT = ("rank", "df_model", "df_resid", "mu", "weights", "scale", "scaletype", "cov", "_transparams")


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

    def _fit(self, model: Any, rows: Bools, kind: Kind, start: Floats, *, warm: bool = False) -> Results:
        if self.options.get("scale_est") == "fixed":
            assert isinstance(kind, Huber)
            return robust_result(model, start, kind)
        if not (warm and "disp" in self.options):
            return self.fit_as_is(model, rows)
        if isinstance(kind, NegativeBinomial) and kind.estimated:
            start = np.append(start, 1 / kind.theta)
        # Unlike Newton's method, BFGS survives a singular Hessian. It does not take the other's tolerances.
        plain = {key: value for key, value in self.options.items() if key not in OPTIMIZER_OPTIONS}
        return replace(self, options=plain).fit_as_is(model, rows, start_params=start, method="bfgs")

    def fit(self, model: Any, rows: Bools, solution: Solution) -> Results:
        x = np.asarray(model.exog, dtype=float)
        solver = LeastSquares(x, np.zeros(len(x)), tolerance=0).move_to(solution.kept)
        if len(solution.kept) == x.shape[1] and np.linalg.cond(solver.inverse) < _WELL_CONDITIONED:
            try:
                found = self._fit(model, rows, solution.kind, solution.coefficients)
                if _converged(found) or solution.fitted.trouble:
                    return found
            except np.linalg.LinAlgError:  # Newton's method meets a singular Hessian under separation.
                pass
        turn = np.zeros((x.shape[1], solver.rank))
        turn[solution.kept] = solver.inverse * np.sqrt(len(x))
        basis = x @ turn
        if aliased := sorted(set(range(x.shape[1])) - set(solution.kept)):
            null = np.zeros((x.shape[1], len(aliased)))
            null[solution.kept], null[aliased] = solution.aliases, -np.eye(len(aliased))
            null = np.linalg.qr(null)[0]
            turn -= null @ (null.T @ turn)
        start = x[:, solution.kept] @ solution.coefficients @ basis / len(x)
        inner = self.model(model.data.endog, basis, rows, hasconst=bool(model.k_constant))
        return _turned_back(self._fit(inner, rows, solution.kind, start, warm=True), model, turn)


def _converged(found: Results) -> bool:
    return bool((getattr(found, "mle_retvals", None) or {}).get("converged", True))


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
