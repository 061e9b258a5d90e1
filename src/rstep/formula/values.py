"""What a variable evaluates to: numbers, truth values or a factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats, Ints
from rstep.digits import format_number
from rstep.formula.collation import collation_key

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DAY = np.timedelta64(1, "D")


class WrongKind(Exception):
    """A value of the wrong kind. Whoever catches it knows which variable to name."""


@dataclass(frozen=True)
class Logical:
    """Truth values as 0, 1 and NaN, since a comparison with a missing value is missing."""

    values: Floats


@dataclass(frozen=True)
class Matrix:
    """Several columns with the suffixes of their names, as from ``poly``."""

    values: Floats
    suffixes: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Floats) -> "Matrix":
        return cls(values, tuple(str(i + 1) for i in range(values.shape[1])))


@dataclass(frozen=True)
class Factor:
    codes: Ints
    """Positions in `levels`, with -1 for missing."""
    levels: tuple[Any, ...]
    ordered: bool = False
    contrast: Any = None
    from_text: bool = False
    """Whether nobody asked for a factor, and text was all there was to go on."""

    @property
    def labels(self) -> list[str]:
        return [level_label(level) for level in self.levels]

    def recoded(self, levels: Sequence[Any]) -> "Factor":
        """The same values among other levels. A value that has no place there is missing."""
        place = {level_label(level): i for i, level in enumerate(levels)}
        lookup = np.array([*(place.get(label, -1) for label in self.labels), -1], dtype=np.intp)
        return replace(self, codes=lookup[self.codes], levels=tuple(levels))

    def without_unused(self) -> "Factor":
        used = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        return (
            self
            if used.all()
            else self.recoded([v for v, keep in zip(self.levels, used, strict=True) if keep])
        )


Value = Floats | Logical | Matrix | Factor


def level_label(level: Any) -> str:
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if isinstance(level, float | np.floating):
        return format_number(float(level), 15)
    return str(level).removesuffix(" 00:00:00")


def as_factor(value: Any) -> Factor:
    if isinstance(value, Factor):
        return replace(value, from_text=False)
    if isinstance(value, Logical):
        return Factor(np.nan_to_num(value.values, nan=-1).astype(np.intp), (False, True))
    codes, levels = pd.factorize(numbers(value), sort=True)
    factor = Factor(codes, tuple(levels.tolist()))
    # Numbers that print alike are one level, as 0.1 + 0.2 and 0.3 are in R.
    distinct = dict(zip(factor.labels, factor.levels, strict=True))
    return factor if len(distinct) == len(levels) else factor.recoded(list(distinct.values()))


def numbers(value: Any) -> Floats:
    if isinstance(value, Factor):
        raise WrongKind("it holds text or categories where numbers are needed. Convert it with pd.to_numeric")
    if isinstance(value, Matrix) and len(value.suffixes) == 1:
        return value.values[:, 0]
    return np.asarray(value.values if isinstance(value, Logical | Matrix) else value, dtype=float)


def take(value: Value, rows: Ints) -> Value:
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    return replace(value, values=value.values[rows]) if isinstance(value, Logical | Matrix) else value[rows]


def from_column(column: Any) -> Value:
    """A Series or array of any dtype as a value. Dates and durations are numbers of days."""
    if column.ndim == 2:
        values = np.asarray(column, dtype=float)
        named = isinstance(column, pd.DataFrame)
        return Matrix(values, tuple(map(str, column.columns))) if named else Matrix.numbered(values)
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return np.asarray(column.values if isinstance(column, pd.Series) else column, dtype=float)
    column = pd.Series(column, copy=False)
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(
            column.array.codes.astype(np.intp), tuple(dtype.categories.tolist()), bool(dtype.ordered)
        )
    if dtype.kind in "fiub":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" else values
    # Everything else is converted by its distinct values, which are few for text.
    codes, distinct = pd.factorize(column)
    distinct = np.asarray(distinct, dtype=object)
    kind = pd.api.types.infer_dtype(distinct)
    if kind in _NUMBERS or kind == "boolean":
        values = np.append(distinct.astype(float), np.nan)[codes]
        return Logical(values) if kind == "boolean" else values
    if kind in ("date", "datetime", "datetime64", "period", "timedelta"):
        return np.append(_days(distinct, kind), np.nan)[codes]
    if kind not in ("string", "mixed", "mixed-integer", "interval"):
        raise WrongKind(f"it holds {kind} values. Convert it to numbers or to text")
    text = Factor(codes, tuple(map(level_label, distinct)), from_text=True)
    return text.recoded(sorted(set(text.levels), key=collation_key))


def _days(distinct: Any, kind: str) -> Floats:
    if kind == "timedelta":
        return np.asarray(pd.to_timedelta(distinct) / _DAY)
    times = pd.PeriodIndex(distinct).to_timestamp() if kind == "period" else distinct
    return (pd.to_datetime(times, utc=True).tz_localize(None).to_numpy() - np.datetime64(0, "D")) / _DAY


def to_pandas(value: Any, index: pd.Index) -> Any:
    """A value as the caller's own functions expect it."""
    if isinstance(value, Factor):
        column = pd.Series(pd.Categorical.from_codes(value.codes, list(value.levels), value.ordered), index)
        return column.astype(object) if value.from_text else column
    if isinstance(value, Logical):
        value = value.values if np.isnan(value.values).any() else value.values.astype(bool)
    if isinstance(value, Matrix):
        value = numbers(value)
    if isinstance(value, np.ndarray) and value.shape == (len(index),):
        return pd.Series(value, index, copy=True)
    return value
