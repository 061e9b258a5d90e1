"""Text columns that were hardly meant to be factors."""

import re

from rstep.errors import DataError, listed
from rstep.formula.values import Factor

_NUMBER = re.compile(r"\s*[<>]?[-+−]?[$€£]?\s?(\d[\d.,' \u00a0]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£]?\s*")
_NO_VALUE = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"})
_MOST_CODES = 20
_MOST_DECIMAL_CODES = 6


def refuse_measurements(label: str, factor: Factor) -> None:
    """Numbers held as text would silently become a factor with a level for each. A few codes are one."""
    numeric = [level for level in factor.levels if _NUMBER.fullmatch(level)]
    if len(numeric) < 2:
        return
    others = [level for level in factor.levels if not _NUMBER.fullmatch(level)]
    marks_only = all(level.strip().lower() in _NO_VALUE for level in others)
    if not marks_only and len(others) > len(numeric) / 4:
        return
    commas = [level for level in numeric if "," in level]
    few = _MOST_DECIMAL_CODES if any("." in level for level in numeric) else _MOST_CODES
    many = len(numeric) > min(few, max(_MOST_DECIMAL_CODES, len(factor.codes) // 2))
    if not (many or commas or (others and marks_only)):
        return
    if others:
        cause, remedy = f"because of {listed(others, 3)}", "pd.to_numeric(..., errors='coerce')"
    elif commas:
        cause, remedy = f"with commas, as in {commas[0]!r}", "read_csv's decimal= or thousands="
    else:
        cause, remedy = f"such as {listed(numeric[:2])}", "pd.to_numeric"
    raise DataError(
        f"Column {label!r} holds numbers as text, {cause}. Convert it with {remedy}, "
        f"or write factor({label}) if these are categories."
    )


def refuse_identifier(label: str, factor: Factor) -> None:
    """A factor with nearly a level for each row fits anything."""
    if len(factor.levels) >= max(5, 0.9 * len(factor.codes)):
        raise DataError(
            f"'.' takes in column {label!r}, which looks like an identifier: it has {len(factor.levels)} levels "
            f"in {len(factor.codes)} rows. Write '. - {label}', or make it the index."
        )
