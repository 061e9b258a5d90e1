"""What the caller passes as a model: a formula with its data, one of our fits, or one of statsmodels'."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Bools
from rstep.errors import DataError, OptionError
from rstep.fit.model import Model
from rstep.fit.solve import Kind
from rstep.formula.columns import from_column
from rstep.formula.environment import caller_names
from rstep.formula.frames import Frame, as_array
from rstep.formula.nodes import Node
from rstep.formula.parser import parse
from rstep.formula.source import Source
from rstep.formula.suspects import refuse_row_numbers
from rstep.formula.terms import Formula
from rstep.formula.values import Logical
from rstep.models.families import read_family
from rstep.models.native import Native
from rstep.models.origin import Subject


def _rows(subset: Any, source: Source) -> Bools:
    """As in R, a row whose condition is missing is left out."""
    frame = source.frame
    if isinstance(subset, str):
        left, node = parse(subset) if subset not in frame else (None, Node("name", subset))
        if left is not None:
            raise OptionError(f"subset is a condition such as 'x > 0', not the formula {subset!r}.")
        condition = source.seeing(subset, caller_names()).value(subset, node)
    elif not isinstance(subset, pd.Index) and len(shape := as_array(subset, "subset").shape) != 1:
        raise OptionError(
            "subset must be a condition such as 'x > 0', or a vector of truth values or row labels, "
            f"not {type(subset).__name__} of shape {shape}."
        )
    elif pd.api.types.infer_dtype(pd.Series(np.asarray(subset)).dropna()) == "boolean":
        condition = from_column(frame.aligned(subset, "subset"))
    else:
        labels = subset if isinstance(subset, pd.Index) else pd.Index(np.asarray(subset))
        alike = labels.nlevels == frame.index.nlevels and labels.is_unique
        if not (alike and labels.isin(frame.index).all()):
            raise DataError(
                "subset must be truth values, or labels of the data's index without repeats. "
                "For positions, pass data.iloc[...] as the data."
            )
        return np.asarray(frame.index.isin(labels))
    if not isinstance(condition, Logical):
        raise DataError(f"subset must give truth values, which {subset!r} does not. Write a comparison.")
    return np.asarray(condition.values == 1)


def from_text(
    formula: Any, data: Any, kind: Kind, weights: Any = None, subset: Any = None, offset: Any = None
) -> Subject:
    if not isinstance(formula, str):
        raise OptionError(
            f"The formula comes first, as text such as 'y ~ x + z', not {type(formula).__name__}."
        )
    source = Source(Frame(data)).seeing(formula, caller_names())
    frame, parsed = source.frame, source.read(formula)
    refuse_row_numbers(parsed, frame)
    rows = np.ones(len(frame), dtype=bool) if subset is None else _rows(subset, source)
    prior = None if weights is None else frame.vector(weights, "weights", rows)
    if prior is not None and (negative := (prior < 0) & rows).any():
        named = f" in column {weights!r}" if isinstance(weights, str) else ""
        raise DataError(
            f"The weights{named} are negative, first at row {frame.first(negative)}. Use 0 or more."
        )
    shift = (
        None
        if offset is None
        else frame.vector(offset, "offset", rows if prior is None else rows & (prior != 0))
    )
    return Subject(
        Model(source, parsed, kind, rows, prior, shift), Native(offset if isinstance(offset, str) else None)
    )


def is_fit(given: Any) -> bool:
    return (
        not isinstance(given, pd.DataFrame | pd.Series)
        and hasattr(given, "model")
        and hasattr(getattr(given, "_results", given), "params")
    )


def from_fit(fit: Any, *, whole_terms: bool = True) -> Subject:
    if not is_fit(fit):
        unfitted = hasattr(fit, "endog") and hasattr(fit, "fit")
        hint = " Call .fit() on it first." if unfitted else ""
        raise OptionError(f"Expected a fit from lm, glm or statsmodels, not {type(fit).__name__}.{hint}")
    subject = getattr(fit, "_rstep", None)
    if subject is None:
        from rstep.models.incoming import adopt

        return adopt(fit)
    if whole_terms and subject.model.only is not None:
        raise OptionError(
            "This fit has only some columns of a term, so it has no formula. Use regsubsets(by='term')."
        )
    return subject


def from_either(model: Any, data: Any, family: Any, **more: Any) -> Subject:
    """A formula with its data and options, or a fit, which has its own."""
    if isinstance(model, str):
        if data is None:
            raise OptionError("A formula needs data=.")
        return from_text(model, data, None if family is None else read_family(family), **more)
    subject = from_fit(model)
    if given := [
        name for name, value in {"data": data, "family": family, **more}.items() if value is not None
    ]:
        raise OptionError(f"{given[0]}= goes with a formula. A fit brings its own.")
    return subject


def updated(model: Model, change: Any) -> tuple[Model, Formula]:
    """`model`, able to evaluate `change`, and its formula as `change` updates it. `change` is text or a fit."""
    source, names = model.source, caller_names()
    if is_fit(change):
        other = from_fit(change).model
        source, names, change = source.joined(other.source), other.source.environment, other.formula.text
    source = source.seeing(change, names)
    return replace(model, source=source), source.update(model.formula, change)
