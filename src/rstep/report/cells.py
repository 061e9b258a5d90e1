"""The columns of R's tables as text: rounding, p-values and stars."""

import math
from collections.abc import Sequence

import numpy as np

from rstep.arrays import Floats
from rstep.digits import format_number, format_numbers
from rstep.report.text import padded

LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"
_EPSILON = float(np.finfo(float).eps)
_STARS = np.array(["***", "**", "*", ".", " ", ""])


def rounded_cells(values: Floats, digits: int, places: int | None = None) -> list[str]:
    """Numbers that are whole, or rounded to `places`. In a long column, most of them are repeats."""
    if len(values) < 100:
        return format_numbers(values.tolist(), digits, "", places)
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array(format_numbers(distinct.tolist(), digits, "", places), object)[positions].tolist()


def zapped(values: Floats, digits: int, shown: int) -> list[str]:
    """R's ``zapsmall``, which rounds to about `digits` digits of the largest value, formatted to `shown` digits."""
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    places = max(0, math.floor(digits - math.log10(largest) + 0.5)) if largest else digits
    if np.isinf(values).any():  # As in R, an infinite value leaves its column no decimals.
        places = 0
    return rounded_cells(values.round(places) if places < 300 else values, shown, places)


def together(columns: Sequence[Floats], digits: int, missing: str) -> list[list[str]]:
    """Several columns in one notation and at one width."""
    cells = padded(format_numbers(np.concatenate(columns).tolist(), digits, missing))
    count = len(columns[0])
    return [cells[i * count : (i + 1) * count] for i in range(len(columns))]


def p_values(p: Floats, digits: int, missing: str = "") -> list[str]:
    """R's ``format.pval``: the small ones in a notation of their own, and the tiny ones as a bound."""
    cells = np.full(len(p), missing, dtype=object)
    fixed, tiny = p >= 1e-4, p < _EPSILON
    widest = 0
    for group in (fixed, (p < 1e-4) & ~tiny):
        if group.any():
            cells[group] = written = padded(format_numbers(p[group].tolist(), digits))
            widest = max(widest, len(written[0]))
    if tiny.any():
        digits = max(1, digits - 2)
        if widest and digits > 1 and digits + 6 > widest:
            digits = max(1, widest - 7)
        cells[tiny] = "<" + " " * (digits > 1 or widest > 6) + format_number(_EPSILON, digits)
    return cells.tolist()


def stars(p: Floats) -> list[str] | None:
    """The marks of significance, or None if no row has one."""
    if not (p < 0.1).any():
        return None
    return padded(_STARS[np.searchsorted([0.001, 0.01, 0.05, 0.1, 1], p)].tolist(), left=True)
