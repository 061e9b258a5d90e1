"""Columns that were hardly meant as the formula takes them."""

import re
from itertools import filterfalse
from typing import Any

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, listed, warn
from rstep.formula.frames import Frame
from rstep.formula.limits import MAX_SIZE
from rstep.formula.terms import Formula
from rstep.formula.values import Factor

_NUMBER = re.compile(r"\s*[<>]?[-+−]?[$€£]?\s?(\d[\d.,' \u00a0]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£]?\s*")
_NO_VALUE = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "missing", "<na>", "#div/0!", "#value!"}
)
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?")
_WITH_UNIT = re.compile(r"\s*[-+]?\d+([.,]\d+)? ?[^\d\s]{1,5}\s*")
_PADDED_CODE = re.compile(r"0\d+")
_ROW_NUMBER = re.compile(r"(?i:`Unnamed: \d+`|index|row|(.*[ _.])?id`?|`id`)|.*[a-z]I[dD]")
_MOST_CODES = 20
_MOST_DECIMAL_CODES = 6


def refuse_measurements(label: str, factor: Factor) -> None:
    """Measurements held as text would silently become a factor with a level for each. A few codes are one."""
    sample = factor.levels[:: len(factor.levels) // 1000 + 1]
    if len(factor.levels) > max(_MOST_CODES, len(factor.codes) // 2):
        for pattern, what, remedy in (
            (_DATE, "dates", "Convert it with pd.to_datetime"),
            (_WITH_UNIT, "numbers with units", "Strip the units and convert it with pd.to_numeric"),
        ):
            if len(found := list(filter(pattern.fullmatch, sample))) > 0.8 * len(sample):
                raise DataError(
                    f"Column {label!r} holds {what} as text, such as {found[0]!r}. {remedy}, "
                    f"or write factor({label}) if these are categories."
                )
    if sum(1 for _ in filter(_NUMBER.fullmatch, sample)) >= max(2, len(sample) / 4):
        _refuse_numbers(label, factor)


def _refuse_numbers(label: str, factor: Factor) -> None:
    numeric = list(filter(_NUMBER.fullmatch, factor.levels))
    others = list(filterfalse(_NUMBER.fullmatch, factor.levels))
    if all(map(str.isdigit, factor.levels)) and any(map(_PADDED_CODE.fullmatch, numeric)):
        return  # Nobody writes a measurement with a leading zero.
    # "None" is how Python writes a missing value, and "none" is an answer.
    marks_only = all(level == "None" or level.strip().lower() in _NO_VALUE for level in others)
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


def refuse_marks(label: str, factor: Factor) -> None:
    """In a response, a mark for a missing value would sort first and become the only failure."""
    if marks := [level for level in factor.levels if level.strip().lower() in _NO_VALUE]:
        raise DataError(
            f"The response {label!r} has {listed(marks)} among its outcomes. Replace that with NaN, "
            f"or write factor({label}) if it is one."
        )


def refuse_identifier(label: str, factor: Factor) -> None:
    """A factor with nearly a level for each row fits anything."""
    if len(factor.levels) >= max(5, 0.9 * len(factor.codes)):
        raise DataError(
            f"'.' takes in column {label!r}, which looks like an identifier: it has {len(factor.levels)} levels "
            f"in {len(factor.codes)} rows. Write '. - {label}', or make it the index."
        )


def warn_of_spacing(label: str, factor: Factor) -> None:
    """Levels that differ only in the spaces around them are distinct, as in R, but are seldom meant to be."""
    seen: dict[str, str] = {}
    for level in factor.levels:
        if (twin := seen.setdefault(level.strip(), level)) != level:
            warn(f"Column {label!r} has both {twin!r} and {level!r}. Use .str.strip() if they are one level.")
            return


def refuse_row_numbers(formula: Formula, frame: Frame) -> None:
    """Only its name tells a numeric identifier from a year or a dose."""
    for label in sorted(filter(_ROW_NUMBER.fullmatch, formula.swept)):
        if any(label in term for term in formula.terms):
            column = frame[formula.variables[label].text]
            if column.dtype.kind in "iu" and len(column) > 4 and column.is_unique:
                raise DataError(
                    f"'.' takes in column {label!r}, which looks like an identifier. Write '. - {label}', "
                    f"or '. - {label} + I({label})' if it is a predictor."
                )


def is_ordinary(squares: Any, rows: int) -> Any:
    """Whether a column's sum of squares alone shows that its numbers are finite and within the limits."""
    return (rows / MAX_SIZE**2 < squares) & (squares < MAX_SIZE**2)


def refuse_extremes(label: str, values: Floats, used: Bools | bool = True) -> None:
    """A column whose squares overflow or vanish would pass for an aliased one."""
    sizes = abs(values).max(axis=0, where=used, initial=0)
    if np.any((sizes > MAX_SIZE) | ((sizes > 0) & (sizes < 1 / MAX_SIZE))):
        raise DataError(
            f"{label!r} has numbers of size {np.max(sizes):.0e}, and the limits are {1 / MAX_SIZE:.0e} and "
            f"{MAX_SIZE:.0e}, since a fit squares them. Rescale it."
        )
