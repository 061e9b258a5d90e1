"""R's functions and operators, on the values of a formula."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rstep.formula.values import Factor, Logical, Matrix, as_factor, level_label, numbers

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


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, *arguments: Any, na_rm: bool = False, **keywords: Any) -> Any:
        x = numbers(x)
        return function(x[~np.isnan(x)] if na_rm else x, *arguments, *keywords.values())

    return apply


def _items(value: Any) -> list[Any]:
    return [value] if np.isscalar(value) else list(value)


def _is_na(x: Any) -> Any:
    return x.codes < 0 if isinstance(x, Factor) else np.isnan(numbers(x))


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Logical]:
    def apply(a: Any, b: Any) -> Logical:
        if factors := [side for side in (a, b) if isinstance(side, Factor)]:
            if compare not in (operator.eq, operator.ne) and not factors[0].ordered:
                numbers(factors[0])
            sides = [s if isinstance(s, Factor) else Factor(np.zeros(1, np.intp), (s,)) for s in (a, b)]
            levels = list(dict.fromkeys(label for side in (factors[0], *sides) for label in side.labels))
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
    wanted = {level_label(float(c) if type(c) is int else c) for c in _items(choices)}
    return Logical(np.array([*(label in wanted for label in x.labels), False], dtype=float)[x.codes])


def _seq(start: float, to: float, by: float | None = None, length_out: int | None = None) -> Any:
    by = by or (1 if to >= start else -1)
    count = length_out or int((to - start) / by + 1e-10) + 1
    if count > 10_000_000:
        raise ValueError("the sequence is too long")
    return np.linspace(start, to, count) if length_out else start + by * np.arange(count, dtype=float)


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool | None = None) -> Factor:
    x = as_factor(x)
    x = x.without_unused() if levels is None else x.recoded(_items(levels))
    if labels is not None:
        if len(_items(labels)) != len(x.levels):
            raise ValueError("there must be one label for each level")
        x = replace(x, levels=tuple(_items(labels))).recoded(list(dict.fromkeys(_items(labels))))
    return x if ordered is None else replace(x, ordered=ordered)


def _relevel(x: Any, ref: Any) -> Factor:
    by_position = isinstance(x, Factor) and not isinstance(ref, str)
    x = as_factor(x)
    labels = x.labels
    first = labels[int(ref) - 1] if by_position and 1 <= ref <= len(labels) else level_label(ref)
    if first not in labels:
        raise ValueError(f"{ref!r} is not one of its levels")
    return x.recoded(sorted(x.levels, key=lambda level: level_label(level) != first))


def _categorical(x: Any, contrast: Any = None, levels: Any = None) -> Factor:
    x = as_factor(x)
    return replace(x if levels is None else x.recoded(_items(levels)), contrast=contrast)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = numbers(test)
    if isinstance(yes, str) and isinstance(no, str):
        return np.where(np.isnan(test), np.array(None), np.where(test != 0, yes, no))
    return np.where(np.isnan(test), np.nan, np.where(test != 0, numbers(yes), numbers(no)))


def _as_numeric(x: Any) -> Any:
    if not isinstance(x, Factor):
        return numbers(x)
    values = [*map(float, x.levels)] if x.from_text else range(1, len(x.levels) + 1)
    return np.array([*values, np.nan])[x.codes]


def _combine(*parts: Any) -> list[Any]:
    return [item for part in parts for item in _items(part)]


UNARY: dict[str, Callable[[Any], Any]] = {
    "+": _numeric(np.positive),
    "-": lambda x: -x if type(x) is int else _numeric(np.negative)(x),
    **dict.fromkeys("!~", lambda x: _comparison(operator.eq)(x, 0)),
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%": np.mod, "%/%": np.floor_divide, "//": np.floor_divide}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{symbol: _numeric(function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: _comparison(f) for symbol, f in (_ORDERINGS | {"==": operator.eq, "!=": operator.ne}).items()},
    **{symbol: _connective("|" in symbol) for symbol in ("&", "&&", "|", "||")},
    "%in%": _among,
    ":": _seq,
}
_SHARED_NAMES = "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh"
_RENAMED = {"ceiling": np.ceil, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _numeric(getattr(np, name)) for name in _SHARED_NAMES.split()},
    **{name: _numeric(f) for name, f in (_RENAMED | {"pmin": np.minimum, "pmax": np.maximum}).items()},
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum", "quantile")},
    "sd": _summary(lambda x: np.std(x, ddof=1)),
    "var": _summary(lambda x: np.var(x, ddof=1)),
    "log": _numeric(lambda x, base=np.e: np.log(x) / np.log(base)),
    "round": _numeric(lambda x, digits=0: np.round(x, int(digits))),
    "I": lambda x: x,
    "offset": numbers,
    "c": _combine,
    "seq": _seq,
    "ifelse": _ifelse,
    "is.na": lambda x: Logical(_is_na(x).astype(float)),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "factor": _factor,
    "as.factor": as_factor,
    "ordered": lambda x, levels=None, labels=None: _factor(x, levels, labels, True),
    "as.ordered": lambda x: _factor(x, ordered=True),
    "relevel": _relevel,
    "C": _categorical,
}
