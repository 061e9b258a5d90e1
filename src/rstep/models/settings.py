"""What the owner of a statsmodels fit chose, apart from its columns: the class, the family and the options."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import OptionError
from rstep.fit.families import Family, NegativeBinomial
from rstep.fit.links import LINKS
from rstep.fit.solve import Huber, Kind
from rstep.models.families import read_family
from rstep.models.origin import Results
from rstep.models.recipe import OPTIMIZER_OPTIONS, Recipe
from rstep.models.reproduce import spans

_DISCRETE = {
    "Logit": "binomial",
    "Probit": "binomial(probit)",
    "Poisson": "poisson",
    "NegativeBinomial": "negative.binomial",
}
_ACCEPTED = ("OLS", "WLS", "GLM", *_DISCRETE, "RLM")
_MODEL_OPTIONS = ("family", "M", "loglike_method")
_COVARIANCE_OPTIONS = ("maxlags", "weights_func", "use_correction", "scale", "scaling_factor")


def model_class(fit: Results) -> type:
    """statsmodels' own class, also for our subclasses of it."""
    cls = type(fit.model)
    if cls.__module__.startswith("rstep."):
        cls = next(base for base in cls.__mro__ if base.__module__.startswith("statsmodels."))
    if not (cls.__module__.startswith("statsmodels.") and cls.__name__ in _ACCEPTED):
        raise OptionError(
            f"rstep cannot search {cls.__name__} models. It takes fits of {', '.join(_ACCEPTED)}."
        )
    penalised = type(fit).__name__.startswith(("L1", "Regularized")) or getattr(fit, "regularized", False)
    if penalised or hasattr(fit, "constraints"):
        raise OptionError("A regularized or constrained fit has no AIC to search on. Pass the plain .fit().")
    return cls


def with_dispersion(family: Family, fit: Results) -> Family:
    """A family whose dispersion is 1 by nature becomes a quasi family under any other scale."""
    return replace(family, quasi=not family.has_dispersion and bool(fit.scale != 1))


def read_kind(fit: Results, name: str) -> Kind:
    model = fit.model
    if name == "RLM":
        if type(model.M).__name__ != "HuberT":
            raise OptionError(
                f"RAIC uses Huber's loss, but this fit has {type(model.M).__name__}. Use M=HuberT()."
            )
        return Huber(math.nan, model.M.t)
    if name == "GLM":
        return with_dispersion(read_family(model.family), fit)
    method = getattr(model, "loglike_method", "nb2")
    if method == "nb1":
        raise OptionError("The nb1 negative binomial is not a GLM. Use loglike_method='nb2'.")
    if method == "geometric":
        return NegativeBinomial(LINKS["log"], theta=1.0, estimated=False)
    return read_family(_DISCRETE[name]) if name in _DISCRETE else None


def _spread(values: Any, rows: Bools) -> Any:
    """Values on the rows that were fitted, as values on all rows."""
    values = np.asarray(values)
    if rows.all():
        return values.copy()
    spread = np.full(
        (len(rows), *values.shape[1:]), np.nan if values.dtype.kind == "f" else values.flat[0], values.dtype
    )
    spread[rows] = values
    return spread


def _row_arguments(model: Any, name: str, rows: Bools) -> dict[str, Floats]:
    keys = () if name in ("OLS", "WLS", "RLM") else ("offset", "exposure")
    found: dict[str, Any] = {key: getattr(model, key, None) for key in keys}
    if found.get("exposure") is not None:
        found["exposure"] = np.exp(found["exposure"])
    if name == "WLS":
        found["weights"] = model.weights
    found |= {
        key: getattr(model, key)
        for key in ("freq_weights", "var_weights")
        if getattr(model, f"_has_{key}", False)
    }
    return {key: _spread(np.asarray(v, dtype=float), rows) for key, v in found.items() if v is not None}


def _scale_option(fit: Results) -> str | float | None:
    """Told from the scale itself, since ``model.scaletype`` is that of the model's latest fit."""
    if read_family(fit.model.family).has_dispersion:
        if not fit.df_resid or math.isclose(fit.scale, fit.pearson_chi2 / fit.df_resid, rel_tol=1e-6):
            return None
    elif fit.scale == 1:
        return None
    totals = {"X2": fit.pearson_chi2, "dev": fit.deviance}
    implied = float(fit.scale) * float(fit.df_resid)
    matches = (key for key, total in totals.items() if math.isclose(implied, total, rel_tol=1e-6))
    return next(matches, float(fit.scale))


def _uses_expected_information(fit: Results) -> bool:
    """A GLM fitted with ``cov_type="eim"`` calls itself nonrobust."""
    expected = -fit.model.hessian(fit.params, scale=1.0, observed=False)
    return bool(np.allclose(expected @ fit.normalized_cov_params, np.eye(len(expected)), atol=1e-6))


def _model_options(model: Any, name: str) -> dict[str, Any]:
    options = deepcopy({key: value for key in _MODEL_OPTIONS if (value := vars(model).get(key)) is not None})
    if name in ("OLS", "WLS") and model.data.const_idx is None:
        # ``hasconst`` is not kept, but it shows where it overruled the columns.
        has_constant = spans(model.exog, np.ones((len(model.exog), 1)))
        options |= {"hasconst": bool(model.k_constant)} if has_constant != bool(model.k_constant) else {}
    return options


def _fit_options(fit: Results, name: str) -> dict[str, Any]:
    if name == "RLM":
        return {key: fit.fit_options[key] for key in ("cov", "scale_est", "conv")}
    options = {"cov_type": fit.cov_type, "use_t": fit.use_t}
    if name == "GLM":
        options |= {"scale": _scale_option(fit), "method": fit.method}
        if fit.method != "IRLS" and fit.cov_type == "nonrobust" and _uses_expected_information(fit):
            options["cov_type"] = "eim"
    elif name in _DISCRETE:
        used = fit.mle_settings
        options |= {"method": used["optimizer"], "maxiter": used["maxiter"]}
        options |= {key: used[key] for key in OPTIMIZER_OPTIONS if key in used}
        options |= {"disp": False, "warn_convergence": False}
    return options


def read_recipe(fit: Results, cls: type, rows: Bools) -> Recipe:
    """`rows` marks the rows of the frame that were fitted."""
    name, given = cls.__name__, getattr(fit, "cov_kwds", None) or {}
    covariance = {key: given[key] for key in _COVARIANCE_OPTIONS if key in given}
    if covariance.get("scaling_factor", 1) is None:
        del covariance["scaling_factor"]
    by_row = {
        key: _spread(np.column_stack(values) if isinstance(values, tuple) else values, rows)
        for key in ("groups", "time")
        if (values := given.get(key)) is not None
    }
    if by_row and "adjust_df" in given:
        covariance["df_correction"] = given["adjust_df"]
    return Recipe(
        cls,
        _model_options(fit.model, name),
        _row_arguments(fit.model, name, rows),
        _fit_options(fit, name),
        covariance,
        by_row,
    )
