"""R's functions and operators, on the values of a formula."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from rstep.formula import factors
from rstep.formula.columns import days
from rstep.formula.factors import as_text, items
from rstep.formula.values import Days, Factor, Logical, Matrix, as_factor, level_label, numbers

CONSTANTS: dict[str, Any] = {
    "NA": np.nan,
    "NaN": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
    "NULL": None,
    "None": None,
}
CONSTANTS |= dict.fromkeys(["TRUE", "True", "T"], True) | dict.fromkeys(["FALSE", "False", "F"], False)


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*arguments: Any, **keywords: Any) -> Any:
        result = function(*map(numbers, arguments), **keywords)
        if np.ndim(result) == 2:
            return Matrix(result, next(each.suffixes for each in arguments if isinstance(each, Matrix)))
        return result if np.ndim(result) else float(result)

    return apply


def _of_one(function: Callable[..., Any]) -> Callable[..., Any]:
    """A ufunc would take a second argument as the place for its result."""
    return _numeric(lambda x: function(x))


def _pooled(function: Callable[..., Any]) -> Callable[..., Any]:
    """``min``, ``max`` or ``sum`` of all the values of all the arguments."""

    def apply(*parts: Any, na_rm: bool = False) -> Any:
        return _summary(function)(np.concatenate([numbers(part).ravel() for part in parts]), na_rm=na_rm)

    return apply


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, *, na_rm: bool = False) -> Any:
        x = numbers(x)
        x = x[~np.isnan(x)] if na_rm else x
        return function(x) if x.size > (function in (_sd, _var)) else np.nan

    return apply


def _var(x: Any) -> Any:
    return np.var(x, ddof=1)


def _sd(x: Any) -> Any:
    return np.std(x, ddof=1)


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False) -> Any:
    return _summary(lambda known: np.quantile(known, probs))(x, na_rm=na_rm)


def _as_date(x: Any, format: str = "ISO8601") -> Any:
    if isinstance(x, str):
        return float(days(pd.to_datetime([x], format=format))[0])
    return (
        days(pd.to_datetime(as_text(x), format=format))
        if isinstance(x, Factor)
        else np.floor(numbers(x)).view(Days)
    )


def _is_na(x: Any) -> Any:
    return x.codes < 0 if isinstance(x, Factor) else np.isnan(numbers(x))


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Logical]:
    def apply(a: Any, b: Any) -> Logical:
        if isinstance(a, Days) or isinstance(b, Days):
            a, b = (_as_date(side) if isinstance(side, str) else side for side in (a, b))
        if given := [side for side in (a, b) if isinstance(side, Factor)]:
            if compare not in (operator.eq, operator.ne):
                if not given[0].ordered:
                    numbers(given[0])
                if unknown := [s for s in (a, b) if np.isscalar(s) and level_label(s) not in given[0].labels]:
                    raise ValueError(f"{unknown[0]!r} is not one of its levels")
            sides = [Factor(np.zeros(1, np.intp), (s,)) if np.isscalar(s) else as_factor(s) for s in (a, b)]
            levels = list(dict.fromkeys(label for side in (given[0], *sides) for label in side.labels))
            a, b = (np.where(side.codes < 0, np.nan, side.recoded(levels).codes) for side in sides)
        a, b = numbers(a), numbers(b)
        return Logical(np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b)))

    return apply


def _connective(deciding: bool) -> Callable[[Any, Any], Logical]:
    """``&`` or ``|``: one side that is `deciding` settles it, even when the other is missing."""

    def apply(a: Any, b: Any) -> Logical:
        a, b = np.sign(abs(numbers(a))), np.sign(abs(numbers(b)))
        return Logical(np.where((a == deciding) | (b == deciding), float(deciding), a * b))

    return apply


def _among(x: Any, choices: Any) -> Logical:
    x = as_factor(x)
    wanted = set(map(level_label, items(choices)))
    return Logical(np.array([*(label in wanted for label in x.labels), False], dtype=float)[x.codes])


def _seq(start: float, to: float, by: float | None = None, length_out: int | None = None) -> Any:
    by = by or (1 if to >= start else -1)
    count = int(length_out or 0) or int((to - start) / by + 1e-10) + 1
    if count > 1_000_000:
        raise ValueError("the sequence is too long")
    return np.linspace(start, to, count) if length_out else start + by * np.arange(count, dtype=float)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = numbers(test)
    if isinstance(yes, str | Factor) or isinstance(no, str | Factor):
        yes, no = (np.array(as_text(side), dtype=object) for side in (yes, no))
        return np.where(np.isnan(test), np.array(None), np.where(test != 0, yes, no))
    return np.where(np.isnan(test), np.nan, np.where(test != 0, numbers(yes), numbers(no)))


def _as_numeric(x: Any) -> Any:
    if not isinstance(x, Factor):
        return numbers(x)
    values = [*map(float, x.levels)] if x.from_text else range(1, len(x.levels) + 1)
    return np.array([*values, np.nan])[x.codes]


def _offset(x: Any) -> Any:
    if (values := numbers(x)).ndim > 1:
        raise ValueError("an offset is one column")
    return values


def bind(names: list[str], parts: list[Any]) -> Matrix:
    """``cbind``. A part that has several columns keeps their names."""
    suffixes = (
        part.suffixes if isinstance(part, Matrix) else (name,)
        for name, part in zip(names, parts, strict=True)
    )
    values = np.column_stack([*map(numbers, parts)])
    named = tuple(suffix for each in suffixes for suffix in each)
    return Matrix(values, named) if len(named) == values.shape[1] else Matrix.numbered(values)


def _combine(*parts: Any) -> list[Any]:
    return [item for part in parts for item in items(part)]


UNARY: dict[str, Callable[[Any], Any]] = {
    "+": _numeric(np.positive),
    "-": lambda x: -x if type(x) is int else _numeric(np.negative)(x),
    **dict.fromkeys("!~", lambda x: _comparison(operator.eq)(x, 0)),
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%": np.mod, "%/%": np.floor_divide, "//": np.floor_divide}
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{symbol: _numeric(function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: _comparison(f) for symbol, f in (_ORDERINGS | {"==": operator.eq, "!=": operator.ne}).items()},
    **{symbol: _connective("|" in symbol) for symbol in ("&", "&&", "|", "||")},
    "%in%": _among,
    ":": _seq,
}
SUMMARIES = frozenset({"mean", "median", "min", "max", "sum", "sd", "var", "quantile"})
_SHARED_NAMES = "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh"
_RENAMED = {"ceiling": np.ceil, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(np, name)) for name in _SHARED_NAMES.split()},
    **{name: _of_one(function) for name, function in _RENAMED.items()},
    **{name: _pooled(getattr(np, name)) for name in ("min", "max", "sum")},
    **{name: _summary(getattr(np, name)) for name in ("mean", "median")},
    "sd": _summary(_sd),
    "var": _summary(_var),
    "quantile": _quantile,
    "pmin": _numeric(lambda *parts: reduce(np.minimum, parts)),
    "pmax": _numeric(lambda *parts: reduce(np.maximum, parts)),
    "log": _numeric(lambda x, base=np.e: np.log(x) / np.log(base)),
    "round": _numeric(lambda x, digits=0: np.round(x, int(digits))),
    "I": lambda x: x,
    "offset": _offset,
    "c": _combine,
    "seq": _seq,
    "ifelse": _ifelse,
    "is.na": lambda x: Logical(_is_na(x).astype(float)),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.character": as_text,
    "as.Date": _as_date,
    "factor": factors.factor,
    "as.factor": as_factor,
    "ordered": lambda x, levels=None, labels=None: factors.factor(x, levels, labels, True),
    "as.ordered": lambda x: factors.factor(x, ordered=True),
    "relevel": factors.relevel,
    "interaction": factors.interaction,
    "C": factors.categorical,
    "contr.treatment": factors.treatment,
}
