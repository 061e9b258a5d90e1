"""A statsmodels fit, read back into a model of ours."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, OptionError
from rstep.fit.families import Family, NegativeBinomial
from rstep.fit.links import LINKS
from rstep.fit.model import Model
from rstep.fit.solve import Huber, Kind
from rstep.formula.environment import Environment, caller_names
from rstep.formula.frames import Frame
from rstep.formula.source import Source
from rstep.formula.terms import Formula, read_formula
from rstep.formula.tokens import spell_name
from rstep.models import engines
from rstep.models.dialect import FUNCTIONS, OwnersDialect
from rstep.models.families import read_family
from rstep.models.origin import Results, Subject
from rstep.models.outgoing import FromArrays, FromFormula
from rstep.models.recipe import Recipe
from rstep.models.reproduce import check_reproduces

_DISCRETE = {
    "Logit": "binomial",
    "Probit": "binomial(probit)",
    "Poisson": "poisson",
    "NegativeBinomial": "negative.binomial",
}
_ACCEPTED = "OLS, WLS, GLM, Logit, Probit, Poisson, NegativeBinomial or RLM"
_COVARIANCE_OPTIONS = ("maxlags", "weights_func", "use_correction", "scale", "scaling_factor")


def _model_class(fit: Results) -> type:
    """statsmodels' own class, also for the subclasses of our own results."""
    cls = type(fit.model)
    if cls.__module__.startswith("rstep."):
        cls = next(base for base in cls.__mro__ if base.__module__.startswith("statsmodels."))
    known = cls.__module__.startswith("statsmodels.") and cls.__name__ in (
        *_DISCRETE,
        "OLS",
        "WLS",
        "GLM",
        "RLM",
    )
    if not known:
        raise OptionError(f"rstep cannot search {cls.__name__} models. It takes fits of {_ACCEPTED}.")
    penalised = type(fit).__name__.startswith(("L1", "Regularized")) or getattr(fit, "regularized", False)
    if penalised or hasattr(fit, "constraints"):
        raise OptionError("A regularized or constrained fit has no AIC to search on. Pass the plain .fit().")
    return cls


def _kind(fit: Results, name: str) -> Kind:
    model = fit.model
    if name == "RLM":
        if type(model.M).__name__ != "HuberT":
            raise OptionError(
                f"RAIC uses Huber's loss, but this fit has {type(model.M).__name__}. Use M=HuberT()."
            )
        return Huber(math.nan, model.M.t)
    if name == "GLM":
        family = read_family(model.family)
        return replace(family, quasi=not family.has_dispersion and model.scaletype not in (None, 1))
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


def _recipe(fit: Results, cls: type, rows: Bools) -> Recipe:
    model, name = fit.model, cls.__name__
    arguments = {key: getattr(model, key) for key in ("family", "M", "loglike_method") if key in vars(model)}
    options: dict[str, Any] = {}
    covariance, by_row = {}, {}
    if name == "RLM":
        options = {key: fit.fit_options[key] for key in ("cov", "scale_est", "conv")}
    else:
        options = {"cov_type": fit.cov_type, "use_t": fit.use_t}
        given = {key: value for key, value in (fit.cov_kwds or {}).items() if value is not None}
        covariance = {key: given[key] for key in _COVARIANCE_OPTIONS if key in given}
        groups = {key: given[key] for key in ("groups", "time") if key in given}
        by_row = {
            k: _spread(np.column_stack(v) if isinstance(v, tuple) else v, rows) for k, v in groups.items()
        }
        covariance |= {"df_correction": given["adjust_df"]} if groups and "adjust_df" in given else {}
    if name == "GLM":
        options["scale"] = model.scaletype
    elif name in _DISCRETE:
        options |= {
            "method": fit.mle_settings["optimizer"],
            "maxiter": fit.mle_settings["maxiter"],
            "disp": False,
        }
    return Recipe(cls, arguments, _row_arguments(model, name, rows), options, covariance, by_row)


def _model(source: Source, formula: Formula, kind: Kind, recipe: Recipe) -> Model:
    given = recipe.row_arguments
    offsets = [
        np.log(given[key]) if key == "exposure" else given[key]
        for key in ("offset", "exposure")
        if key in given
    ]
    weights, offset = (
        given.get("weights", given.get("var_weights")),
        np.sum(offsets, axis=0) if offsets else None,
    )
    return Model(
        source, formula, kind, np.ones(len(source.frame), bool), weights, offset, given.get("freq_weights")
    )


def _from_formula(fit: Results, cls: type, kind: Kind, spec: Any) -> Subject:
    data = fit.model.data
    text = fit.model.formula if isinstance(fit.model.formula, str) else fit.model.formula.describe()
    frame, by_patsy = Frame(data.frame), engines.is_patsy(spec)
    rows = np.ones(len(frame), dtype=bool)
    lost = np.asarray(getattr(data, "missing_row_idx", []), dtype=np.intp)
    if len(frame) != len(lost) + len(fit.model.exog):
        raise DataError(
            "The frame has changed since the model was fitted: its rows are not the same. Fit it again."
        )
    rows[lost] = False
    names = {
        **caller_names(imported_too=True),
        **getattr(data, "environment", {}),
        **engines.captured_names(spec),
    }
    environment = Environment().extended(text, frame, names)
    defined = FUNCTIONS.keys() & {
        *environment,
        *caller_names(),
        *([] if by_patsy else ["log", "log2", "log10", "exp"]),
    }
    dialect = OwnersDialect(by_patsy, frozenset(frame.names), frozenset(defined))
    formula = read_formula(text, frame.names, dialect.spell)
    intercept = any(not variables for variables, _ in engines.term_columns(spec))
    if intercept != formula.intercept:
        formula = replace(formula, intercept=intercept).with_terms(formula.terms)
    source = Source(frame, environment, replace(dialect, response=formula.response_label))
    recipe = _recipe(fit, cls, rows)
    model = _model(source, formula, kind, recipe)
    check_reproduces(fit.model, model, rows, text, by_patsy)
    return Subject(model, FromFormula(recipe))


def _from_arrays(fit: Results, cls: type, kind: Kind) -> Subject:
    theirs, data = fit.model, fit.model.data
    x, y = np.array(theirs.exog, dtype=float), np.array(data.endog, dtype=float)
    labels = list(data.xnames[: x.shape[1]])
    names = list(map(str, labels))
    responses = [str(name) for name in np.atleast_1d(data.ynames)]
    responses = [name + "." * (name in names) for name in responses]
    if y.ndim == 2 and not isinstance(kind, Family):
        raise DataError(f"The response has {y.shape[1]} columns. Fit one at a time.")
    frame = Frame(pd.DataFrame(np.column_stack([y, x]), data.row_labels, responses + names))
    constant = names[data.const_idx] if data.const_idx is not None else None
    left = ", ".join(map(spell_name, responses)).join(("cbind(", ")") if y.ndim == 2 else ("", ""))
    right = " + ".join(spell_name(name) for name in names if name != constant) or "1"
    source, recipe = Source(frame), _recipe(fit, cls, np.ones(len(x), dtype=bool))
    formula = source.read(f"{left} ~ {right}{' - 1' * (constant is None)}")
    origin = FromArrays(
        recipe, dict(zip(names, labels, strict=True)), constant, responses, data.row_labels is not None
    )
    return Subject(_model(source, formula, kind, recipe), origin)


def adopt(given: Results) -> Subject:
    """The subject of a fit that statsmodels made."""
    fit: Results = getattr(given, "_results", given)
    cls = _model_class(fit)
    if fit.model.exog is None:
        raise DataError("This fit has no data: remove_data() was called on it. Fit it again.")
    kind, data = _kind(fit, cls.__name__), fit.model.data
    spec = vars(data).get("model_spec", vars(data).get("design_info"))
    if spec is None or not hasattr(data, "frame"):
        return _from_arrays(fit, cls, kind)
    return _from_formula(fit, cls, kind, spec)
