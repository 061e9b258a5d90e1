"""What a variable evaluates to: numbers, truth values or a factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats, Ints
from rstep.digits import format_number
from rstep.formula.collation import collated
from rstep.formula.limits import MAX_COLUMNS

TIMES = (date, timedelta, np.datetime64, np.timedelta64)


class WrongKind(Exception):
    """A value of the wrong kind. Whoever catches it knows which variable to name."""


class Days(np.ndarray[Any, np.dtype[np.float64]]):
    """Dates as days since 1970, marked so that they can be told from other numbers."""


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
    unsorted: bool = False
    """Whether text levels are still as they came. Sorting an identifier is slow and seldom needed."""

    @property
    def labels(self) -> list[str]:
        return [level_label(level) for level in self.levels]

    def recoded(self, levels: Sequence[Any]) -> "Factor":
        """The same values among other levels. A value that has no place there is missing."""
        place = {level_label(level): i for i, level in enumerate(levels)}
        lookup = np.array([*(place.get(label, -1) for label in self.labels), -1], dtype=np.intp)
        return replace(self, codes=lookup[self.codes], levels=tuple(levels), unsorted=False)

    def merged(self) -> "Factor":
        """Levels that print alike as one, as 0.1 + 0.2 and 0.3 are in R, and as 1 and "1" are."""
        distinct = dict(zip(self.labels, self.levels, strict=True))
        return self if len(distinct) == len(self.levels) else self.recoded(list(distinct.values()))

    def in_order(self) -> "Factor":
        return self.recoded(collated(self.levels)) if self.unsorted else self

    def without_unused(self) -> "Factor":
        used = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if used.all():
            return self
        lookup = np.append(np.cumsum(used) - 1, -1)
        return replace(self, codes=lookup[self.codes], levels=tuple(compress(self.levels, used.tolist())))


Value = Floats | Logical | Matrix | Factor


def level_label(level: Any) -> str:
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if isinstance(level, float | np.floating) or (
        isinstance(level, int | np.integer) and abs(int(level)) < 1e15
    ):
        number = float(level)
        return str(int(number)) if abs(number) < 1e5 and number.is_integer() else format_number(number, 15)
    return str(level).removesuffix(" 00:00:00")


def as_factor(value: Any) -> Factor:
    if isinstance(value, Factor):
        return replace(value.in_order(), from_text=False)
    if isinstance(value, Logical):
        return Factor(np.nan_to_num(value.values, nan=-1).astype(np.intp), (False, True))
    if numbers(value).ndim != 1:
        raise WrongKind("a factor is made from one column")
    codes, levels = pd.factorize(numbers(value), sort=True)
    if isinstance(value, Days):
        levels = np.round(levels * 86_400).astype("datetime64[s]")
    factor = Factor(codes, tuple(levels.tolist()))
    return factor if len(levels) > MAX_COLUMNS else factor.merged()


def numbers(value: Any) -> Floats:
    if type(value) is np.ndarray:
        return value.astype(float, copy=False)
    if isinstance(value, Factor):
        raise WrongKind("it holds text or categories where numbers are needed. Convert it with pd.to_numeric")
    if isinstance(value, TIMES):
        is_span = isinstance(value, timedelta | np.timedelta64)
        span = pd.Timedelta(value) if is_span else pd.to_datetime(value, utc=True) - pd.Timestamp(0, tz="UTC")
        return np.asarray(span / pd.Timedelta(days=1))
    if isinstance(value, Matrix) and len(value.suffixes) == 1:
        return value.values[:, 0]
    return np.asarray(value.values if isinstance(value, Logical | Matrix) else value, dtype=float)


def take(value: Value, rows: Ints) -> Value:
    if isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    return replace(value, values=value.values[rows])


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
