"""The columns of one variable, for the rows of a fit and for new data alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rstep.arrays import Floats
from rstep.errors import DataError, LimitError, listed
from rstep.formula.bases import contrast_polynomials
from rstep.formula.limits import MAX_ORDERED_LEVELS
from rstep.formula.values import Days, Factor, Logical, Matrix, Value, as_factor, numbers


class Coded(NamedTuple):
    """One variable within one term."""

    label: str
    suffixes: Sequence[str]
    levels: tuple[object, ...] | None = None
    contrast: Floats | None = None
    """A row for each level. Without it, a factor has an indicator for each of its last levels."""
    dates: bool = False

    def columns(self, value: Value) -> Floats:
        """Its columns, as the rows of an array."""
        if self.levels is None:
            values = numbers(value)
            return values.T if values.ndim == 2 else values[None]
        assert isinstance(value, Factor)
        if self.contrast is not None:
            return np.column_stack([self.contrast.T, np.full(len(self.suffixes), np.nan)])[:, value.codes]
        count = len(self.levels)
        columns = (np.arange(count - len(self.suffixes), count)[:, None] == value.codes).astype(float)
        if (missing := value.codes < 0).any():
            columns[:, missing] = np.nan
        return columns

    def conform(self, value: Value) -> Value:
        """New data as the kind of value, and with the levels, that the fit had."""
        if self.levels is None:
            return self._conform_numbers(value)
        if isinstance(value, Matrix):
            raise DataError(
                f"{self.label!r} was a factor in the fit, but has several columns in the new data."
            )
        if isinstance(value, np.ndarray) and np.isin(value[~np.isnan(value)], (0, 1)).all():
            value = Logical(value) if all(isinstance(level, bool) for level in self.levels) else value
        factor = as_factor(value)
        known, labels = factor.recoded(self.levels), factor.labels
        if len(new := np.unique(factor.codes[(known.codes < 0) & (factor.codes >= 0)])):
            raise DataError(
                f"{self.label!r} has the new level {listed(labels[code] for code in new)}; the fit knows "
                f"{listed(known.labels)}. Recode or drop those rows."
            )
        return known

    def _conform_numbers(self, value: Value) -> Value:
        if isinstance(value, Factor) and (value.codes < 0).all():
            return np.full(len(value.codes), np.nan)
        if isinstance(value, Factor) or (
            isinstance(value, Days) != self.dates and not np.isnan(numbers(value)).all()
        ):
            kind, remedy = ("dates", "to_datetime") if self.dates else ("numbers", "to_numeric")
            raise DataError(
                f"{self.label!r} held {kind} in the fit but does not in the new data. Convert it with pd.{remedy}."
            )
        if list(suffixes := _suffixes(value)) != list(self.suffixes):
            raise DataError(
                f"{self.label!r} gave {len(self.suffixes)} columns in the fit, but {len(suffixes)} others "
                "for the new data. Make them columns of the data, or use a factor."
            )
        return value


def _suffixes(value: Value) -> Sequence[str]:
    return value.suffixes if isinstance(value, Matrix) and len(value.suffixes) > 1 else ("",)


def code(label: str, value: Value, full: bool) -> Coded:
    """`value` with a column for every level if `full`, and else under its contrast."""
    if not isinstance(value, Factor):
        return Coded(label, _suffixes(value), dates=isinstance(value, Days))
    count, contrast = len(value.levels), value.contrast
    if full or (contrast is None and not value.ordered):
        return Coded(label, value.labels[int(not full) :], value.levels)
    if contrast is None or "Poly" in (getattr(contrast, "__name__", ""), type(contrast).__name__):
        if count > MAX_ORDERED_LEVELS:
            raise LimitError(
                f"{label!r} has {count:,} ordered levels, and polynomial contrasts allow {MAX_ORDERED_LEVELS}. "
                f"Write factor({label}, ordered = FALSE), or use numbers."
            )
        suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
        scored = getattr(contrast, "scores", None) is not None
        matrix = _by_patsy(label, value, contrast)[0] if scored else contrast_polynomials(count)
        return Coded(label, suffixes, value.levels, matrix)
    matrix, suffixes = _by_patsy(label, value, contrast)
    return Coded(label, suffixes, value.levels, matrix)


def _by_patsy(label: str, factor: Factor, contrast: Any) -> tuple[Floats, list[str]]:
    from patsy.contrasts import code_contrast_matrix

    labels = factor.labels
    try:
        given = contrast.values if isinstance(contrast, Matrix) else contrast
        coded = code_contrast_matrix(False, list(factor.levels), given)
        matrix = coded.matrix.astype(float)
    except Exception as error:  # A contrast may be the caller's own code.
        raise DataError(
            f"The contrast of {label!r} does not suit its levels {listed(labels)}: {error}."
        ) from None
    if len(matrix) != len(labels) or not np.isfinite(matrix).all():
        raise DataError(
            f"The contrast of {label!r} needs a row of numbers for each of its {len(labels)} levels."
        )
    if isinstance(contrast, Matrix):
        return matrix, list(contrast.suffixes)
    return matrix, [
        labels[np.argmax(column)] if suffix.startswith("[T.") else str(i + 1)
        for i, (suffix, column) in enumerate(zip(coded.column_suffixes, matrix.T, strict=True))
    ]
