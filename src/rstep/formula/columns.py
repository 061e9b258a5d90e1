"""A column of any dtype as a value."""

from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats, Ints
from rstep.formula.limits import MAX_COLUMNS
from rstep.formula.values import Days, Factor, Logical, Matrix, Value, WrongKind, level_label

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_MIXED = ("mixed", "mixed-integer")
_DAY = np.timedelta64(1, "D")


def is_plain(column: Any) -> bool:
    """Whether a column is an ordinary vector of numbers, as most are."""
    return type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "fiu"


def from_column(column: Any) -> Value:
    """A Series, frame or array as a value. Dates and durations are numbers of days."""
    if is_plain(column):
        return column.astype(float, copy=False)
    if column.ndim != 1:
        return _from_matrix(column)
    if isinstance(column, Days):
        return column
    dtype = column.dtype
    if isinstance(column, np.ma.MaskedArray):
        column = pd.Series(column.tolist())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(dtype.categories.tolist())
        factor = Factor(getattr(column, "array", column).codes.astype(np.intp), levels, bool(dtype.ordered))
        return factor if set(map(type, levels)) in ({str}, {int}) else factor.merged()
    column = pd.Series(column, dtype=object if dtype is np.dtype(object) else None, copy=False)
    if column.dtype.kind in "fiub":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if column.dtype.kind == "b" else values
    if isinstance(column.array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return days(column.array) if dtype.kind == "M" else np.asarray(column.array / _DAY)
    # Everything else is converted by its distinct values, which are few for text.
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise WrongKind("its cells hold lists or other containers. Give each cell one value") from None
    return _from_distinct(codes, np.asarray(distinct, dtype=object))


def _from_matrix(matrix: Any) -> Matrix:
    try:
        values = np.ma.filled(np.ma.asarray(matrix).astype(float), np.nan)
    except (TypeError, ValueError):
        raise WrongKind("it has several columns, and not all hold numbers") from None
    if values.ndim != 2 or not values.shape[1]:
        raise WrongKind(f"it has shape {values.shape}, where rows and columns are needed")
    named = isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex)
    return Matrix(values, tuple(map(str, matrix.columns))) if named else Matrix.numbered(np.asarray(values))


def _from_distinct(codes: Ints, distinct: Any) -> Value:
    kind = pd.api.types.infer_dtype(distinct)
    if kind in (*_NUMBERS, "boolean") or (
        kind in _MIXED and all(isinstance(v, Real | Decimal) for v in distinct)
    ):
        try:
            values = np.append(distinct.astype(float), np.nan)[codes]
        except (OverflowError, ValueError):
            raise WrongKind("it holds numbers beyond the range of a float. Rescale it") from None
        return Logical(values) if kind == "boolean" else values
    if kind == "timedelta":
        return np.append(pd.to_timedelta(distinct) / _DAY, np.nan)[codes]
    if kind in ("date", "datetime", "datetime64", "period"):
        times = pd.PeriodIndex(distinct).to_timestamp() if kind == "period" else distinct
        return np.append(days(times), np.nan)[codes].view(Days)
    if kind == "bytes":
        distinct = [value.decode(errors="backslashreplace") for value in distinct]
    elif kind not in ("string", "interval", *_MIXED):
        raise WrongKind(f"it holds {kind} values. Convert it to numbers or to text")
    labels = tuple(distinct if kind == "string" else map(level_label, distinct))
    text = Factor(codes, labels, from_text=True, unsorted=True)
    if kind != "string":
        text = replace(text.merged(), unsorted=True)
    return text if len(labels) > MAX_COLUMNS else text.in_order()


def days(times: Any) -> Floats:
    """Dates and times as days since 1970. A time without a zone counts as UTC."""
    try:
        stamps = pd.to_datetime(times, utc=True).tz_localize(None).to_numpy()
    except pd.errors.OutOfBoundsDatetime:  # pandas 2 counts nanoseconds, which span only 1677 to 2262.
        stamps = np.array(times, dtype="datetime64[us]")
    return ((stamps - np.datetime64(0, "D")) / _DAY).view(Days)


def for_python(column: pd.Series) -> pd.Series:
    """A copy of a column for Python code, with small, nullable and boxed numbers as NumPy's widest."""
    if column.dtype.kind in "iu" and not column.hasnans and not (column >= 2.0**63).any():
        return column.astype(np.int64).copy()
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    if column.dtype.kind in "fiub" or kind in (*_NUMBERS, "boolean"):
        value = from_column(column)
        values = value.values if isinstance(value, Logical) else value
        whole = isinstance(value, Logical) and not column.hasnans
        return pd.Series(values, column.index, bool if whole else float, column.name, copy=True)
    return column.copy()
