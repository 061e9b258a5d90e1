"""R's functions that make and change factors."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from rstep.formula.limits import MAX_BASIS, MAX_COLUMNS
from rstep.formula.values import Factor, Matrix, as_factor, level_label


def items(value: Any) -> list[Any]:
    """A single value or a vector as a list."""
    if isinstance(value, Factor):
        return [value.levels[code] for code in value.codes if code >= 0]
    return [value] if np.isscalar(value) else list(value)


def _among_levels(x: Factor, levels: Any) -> Factor:
    recoded = x.recoded(items(levels))
    if len(set(recoded.labels)) < len(recoded.levels):
        raise ValueError("a level is given twice")
    return recoded


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool | None = None) -> Factor:
    x = as_factor(x)
    x = x.without_unused() if levels is None else _among_levels(x, levels)
    if labels is not None:
        if len(items(labels)) != len(x.levels):
            raise ValueError("there must be one label for each level")
        x = replace(x, levels=tuple(items(labels))).recoded(list(dict.fromkeys(items(labels))))
    return x if ordered is None else replace(x, ordered=bool(ordered))


def relevel(x: Any, ref: Any) -> Factor:
    by_position = isinstance(x, Factor) and not isinstance(ref, str)
    x = as_factor(x)
    labels = x.labels
    first = labels[int(ref) - 1] if by_position and 1 <= ref <= len(labels) else level_label(ref)
    if first not in labels:
        raise ValueError(f"{ref!r} is not one of its levels")
    return x.recoded(sorted(x.levels, key=lambda level: level_label(level) != first))


def categorical(x: Any, contrast: Any = None, levels: Any = None, *, base: int | None = None) -> Factor:
    """``C``, with patsy's `levels` and R's `base`."""
    x = as_factor(x) if levels is None else _among_levels(as_factor(x), levels)
    return replace(x, contrast=contrast if base is None else treatment(len(x.levels), base))


def treatment(n: int, base: int = 1) -> Matrix:
    if not 1 <= base <= n <= MAX_BASIS:
        raise ValueError(
            f"base must be from 1 to the number of levels, of which there are at most {MAX_BASIS}"
        )
    kept = [i for i in range(n) if i + 1 != base]
    return Matrix(np.eye(n)[:, kept], tuple(str(i + 1) for i in kept))


def interaction(*parts: Any, sep: str = ".") -> Factor:
    """A level for each combination. As in R, the first factor varies fastest."""
    factors = [as_factor(part) for part in reversed(parts)]
    shape = [len(each.levels) for each in factors]
    if math.prod(shape) > MAX_COLUMNS:
        raise ValueError(f"it would have more than {MAX_COLUMNS:,} levels")
    codes = np.array([each.codes for each in factors])
    cells = np.where((codes < 0).any(axis=0), -1, np.ravel_multi_index(tuple(codes), shape, mode="clip"))
    return Factor(
        cells, tuple(sep.join(reversed(cell)) for cell in product(*(each.labels for each in factors)))
    )


def as_text(x: Any) -> Any:
    """Labels, with None for missing."""
    if np.isscalar(x):
        return None if x != x else level_label(x)
    x = as_factor(x)
    return np.array([*x.labels, None], dtype=object)[x.codes]
