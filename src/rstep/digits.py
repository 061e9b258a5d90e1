"""Numbers written as R writes them."""

import math
from collections.abc import Sequence
from itertools import groupby

_SPECIAL = {math.inf: "Inf", -math.inf: "-Inf"}


def _shape(size: float, digits: int) -> tuple[int, int]:
    """The significant digits that `size` needs, at most `digits`, and its power of ten."""
    mantissa, _, power = f"{size:.{digits - 1}e}".partition("e")
    return max(1, len(mantissa.replace(".", "").rstrip("0"))), int(power)


def _pattern(finite: list[float], digits: int, places: int | None) -> str:
    """The one notation for a whole vector: fixed, unless scientific is narrower."""
    sizes, low, high = sorted(map(abs, finite)), min(finite), max(finite)
    most, decimals = _shape(sizes[-1], digits)[0] if places is not None else 0, 0

    def is_fixed() -> bool:
        width = max(len(f"{low + 0.0:.{decimals}f}"), len(f"{high + 0.0:.{decimals}f}"))
        return width <= (low < 0) + most + (most > 1) + 4

    for size, _ in groupby(sizes):
        needed, power = _shape(size, digits)
        most, decimals = max(most, needed), max(decimals, needed - power - 1)
        if needed == digits or (
            decimals == places and is_fixed()
        ):  # No larger number can change the notation.
            break
    return f"%.{decimals}f" if is_fixed() else f"%.{most - 1}e"


def format_numbers(
    values: Sequence[float], digits: int = 7, missing: str = "NA", places: int | None = None
) -> list[str]:
    """R's ``format(values, digits=digits)``, without the padding. It is quicker if told the `places` rounded to.

    >>> format_numbers([1.5, 100.25, float("nan")], 4)
    ['1.5', '100.2', 'NA']
    """
    finite = list(filter(math.isfinite, values))
    pattern = _pattern(finite, digits, places) if finite else ""
    return [pattern % (v + 0.0) if v - v == 0 else _SPECIAL.get(v, missing) for v in values]


def format_number(value: float, digits: int = 7) -> str:
    """R's ``format(value, digits=digits)``; with 15 digits, its ``as.character``."""
    return format_numbers([value], digits, "NaN")[0]
