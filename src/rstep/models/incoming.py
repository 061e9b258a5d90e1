"""A statsmodels fit, read back into a model of ours."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Bools
from rstep.errors import DataError
from rstep.fit.families import Family
from rstep.fit.model import Model, draw
from rstep.fit.solve import Kind
from rstep.formula.environment import Environment, caller_names
from rstep.formula.frames import Frame, shape_of
from rstep.formula.source import Source
from rstep.formula.terms import Formula, read_formula
from rstep.formula.tokens import spell_name
from rstep.models import engines
from rstep.models.dialect import FUNCTIONS, OwnersDialect
from rstep.models.origin import Results, Subject
from rstep.models.outgoing import FromArrays, FromFormula
from rstep.models.recipe import Recipe
from rstep.models.reproduce import check_reproduces
from rstep.models.settings import model_class, read_kind, read_recipe, with_dispersion

_FORMULAIC_FUNCTIONS = ("log", "log2", "log10", "exp")


def _model(source: Source, formula: Formula, kind: Kind, recipe: Recipe, fitted: Bools) -> Model:
    given = recipe.row_arguments
    offset = given.get("offset")
    if "exposure" in given:
        offset = np.log(given["exposure"]) + (0 if offset is None else offset)
    weights = given.get("weights", given.get("var_weights"))
    # A smaller formula may have more complete rows, but the fit does not know their clusters.
    rows = fitted if recipe.row_covariance else np.ones_like(fitted)
    return Model(source, formula, kind, rows, weights, offset, given.get("freq_weights"), int(np.sum(~rows)))


def _frame(model: Any) -> tuple[Frame, Bools, dict[str, Any]]:
    """The owner's data, the rows that were fitted, and whatever a dict of data holds besides columns."""
    data, others = model.data.frame, {}
    lost = np.asarray(getattr(model.data, "missing_row_idx", []), dtype=np.intp)
    rows = np.ones(len(lost) + len(model.exog), dtype=bool)
    rows[lost] = False
    if isinstance(data, Mapping):
        others = {name: value for name, value in data.items() if shape_of(value) != rows.shape}
        data = {name: value for name, value in data.items() if name not in others}
    if len(frame := Frame(data)) != len(rows):
        raise DataError(
            "The frame has changed since the model was fitted: its rows are not the same. Fit it again."
        )
    return frame, rows, others


def _from_formula(fit: Results, cls: type, kind: Kind, spec: Any) -> Subject:
    text = fit.model.formula if isinstance(fit.model.formula, str) else fit.model.formula.describe()
    (frame, rows, others), by_patsy = _frame(fit.model), engines.is_patsy(spec)
    names = engines.names_at_fit(spec, caller_names(imported_too=True)) | others
    environment = Environment().extended(text, frame, names)
    defined = FUNCTIONS.keys() & {*environment, *caller_names(), *(() if by_patsy else _FORMULAIC_FUNCTIONS)}
    dialect = OwnersDialect(by_patsy, frozenset(frame.names), frozenset(defined))
    formula = read_formula(text, frame.names, dialect.spell)
    intercept = any(not variables for variables, _ in engines.term_columns(spec))
    if intercept != formula.intercept:
        formula = replace(formula, intercept=intercept).with_terms(formula.terms)
    source = Source(frame, environment, replace(dialect, response=formula.response_label))
    recipe = read_recipe(fit, cls, rows)
    model = _model(source, formula, kind, recipe, rows)
    check_reproduces(fit.model, model, rows, text, by_patsy)
    return Subject(model, FromFormula(recipe, int(np.sum(~rows))))


def _distinct_names(labels: Iterable[Any]) -> list[str]:
    """Text for each label, with a dot after one that is taken."""
    names: dict[str, None] = {}
    for name in map(str, labels):
        while name in names:
            name += "."
        names[name] = None
    return list(names)


def _from_arrays(fit: Results, cls: type, kind: Kind) -> Subject:
    data = fit.model.data
    x, y = np.asarray(fit.model.exog, dtype=float), np.asarray(data.endog, dtype=float)
    if y.ndim == 2 and not isinstance(kind, Family):
        raise DataError(f"The response has {y.shape[1]} columns. Fit one at a time.")
    count = x.shape[1]
    labels = [*data.xnames[:count], *(data.ynames if y.ndim == 2 else [data.ynames])]
    names = _distinct_names(labels)
    source = Source(Frame(pd.DataFrame(np.column_stack([x, y]), data.row_labels, names, copy=False)))
    constant = next(
        (name for name, column in zip(names[:count], x.T, strict=True) if column[0] and not np.ptp(column)),
        None,
    )
    left = ", ".join(map(spell_name, names[count:]))
    left = f"cbind({left})" if y.ndim == 2 else left
    right = " + ".join(spell_name(name) for name in names[:count] if name != constant) or "1"
    formula = source.read(f"{left} ~ {right}{' - 1' * (constant is None)}")
    rows = np.ones(len(x), dtype=bool)
    recipe = read_recipe(fit, cls, rows)
    origin = FromArrays(recipe, dict(zip(names, labels, strict=True)), constant, data.row_labels is not None)
    return Subject(_model(source, formula, kind, recipe, rows), origin)


def _refitted(fit: Results, cls: type, subject: Subject) -> Subject:
    """The owner has fitted a model of ours again, perhaps with other standard errors."""
    model = draw(subject.model).model
    if cls.__name__ == "GLM" and isinstance(model.kind, Family):
        model = replace(model, kind=with_dispersion(model.kind, fit))
    if cls.__name__ == "RLM":
        model = replace(model, kind=read_kind(fit, "RLM"))
    origin: Any = subject.origin
    return Subject(model, replace(origin, recipe=read_recipe(fit, cls, model.rows)))


def adopt(given: Results) -> Subject:
    """The subject of a fit that statsmodels made."""
    fit: Results = getattr(given, "_results", given)
    cls = model_class(fit)
    if fit.model.exog is None:
        raise DataError("This fit has no data: remove_data() was called on it. Fit it again.")
    if (subject := getattr(fit.model, "_rstep", None)) and subject.model.only is None:
        return _refitted(fit, cls, subject)
    kind, data = read_kind(fit, cls.__name__), vars(fit.model.data)
    spec = data.get("model_spec", data.get("design_info"))
    if spec is None or "frame" not in data:
        return _from_arrays(fit, cls, kind)
    return _from_formula(fit, cls, kind, spec)
