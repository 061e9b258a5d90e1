"""Numbers written as R writes them."""

import math
from collections.abc import Sequence

_SPECIAL = {math.inf: "Inf", -math.inf: "-Inf"}


def _shape(size: float, digits: int) -> tuple[int, int]:
    """The significant digits that `size` needs, at most `digits`, and its power of ten."""
    mantissa, _, power = f"{size:.{digits - 1}e}".partition("e")
    return max(1, len(mantissa.replace(".", "").rstrip("0"))), int(power)


def _pattern(finite: list[float], digits: int) -> str:
    """The one notation for a whole vector: fixed, unless scientific is narrower."""
    most = decimals = 0
    for size in sorted(set(map(abs, finite))):
        needed, power = _shape(size, digits)
        most, decimals = max(most, needed), max(decimals, needed - power - 1)
        if needed == digits:  # No larger number can ask for more of either.
            break
    ends = min(finite), max(finite)
    fixed = max(len(f"{end + 0.0:.{decimals}f}") for end in ends)
    scientific = (ends[0] < 0) + most + (most > 1) + 4
    return f"%.{decimals}f" if fixed <= scientific else f"%.{most - 1}e"


def format_numbers(values: Sequence[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """R's ``format(values, digits=digits)``, without the padding.

    >>> format_numbers([1.5, 100.25, float("nan")], 4)
    ['1.5', '100.2', 'NA']
    """
    finite = list(filter(math.isfinite, values))
    pattern = _pattern(finite, digits) if finite else ""
    return [pattern % (v + 0.0) if v - v == 0 else _SPECIAL.get(v, missing) for v in values]


def format_number(value: float, digits: int = 7) -> str:
    """R's ``format(value, digits=digits)``; with 15 digits, its ``as.character``."""
    return format_numbers([value], digits, "NaN")[0]
