"""How values become named columns, for the rows of a fit and for new data alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from rstep.arrays import Floats
from rstep.errors import DataError, listed
from rstep.formula.bases import contrast_polynomials
from rstep.formula.terms import Term
from rstep.formula.values import Factor, Matrix, Value, as_factor, numbers

INTERCEPT = "(Intercept)"


@dataclass(frozen=True, eq=False)
class Coded:
    """One variable within one term."""

    label: str
    suffixes: Sequence[str]
    levels: tuple[object, ...] | None = None
    contrast: Floats | None = None

    def columns(self, value: Value) -> Floats:
        """Its columns, as the rows of an array."""
        if self.contrast is None:
            return np.atleast_2d(numbers(value).T)
        assert isinstance(value, Factor)
        return np.column_stack([self.contrast.T, np.full(len(self.suffixes), np.nan)])[:, value.codes]

    def conform(self, value: Value) -> Value:
        """New data as the kind of value, and with the levels, that the fit had."""
        if self.levels is None:
            if isinstance(value, Factor):
                raise DataError(
                    f"{self.label!r} was numeric in the fit but is not in the new data. Convert it."
                )
            return value
        factor = as_factor(value)
        known = factor.recoded(self.levels)
        if len(new := np.unique(factor.codes[(known.codes < 0) & (factor.codes >= 0)])):
            raise DataError(
                f"{self.label!r} has the new level {listed(factor.labels[code] for code in new)}; the fit knows "
                f"{listed(known.labels)}. Recode or drop those rows."
            )
        return known


Block = tuple[Coded, ...]


def code(label: str, value: Value, full: bool) -> Coded:
    if not isinstance(value, Factor):
        return Coded(label, value.suffixes if isinstance(value, Matrix) and len(value.suffixes) > 1 else [""])
    count, contrast = len(value.levels), value.contrast
    if full or (contrast is None and not value.ordered):
        skip = int(not full)
        return Coded(label, value.labels[skip:], value.levels, np.eye(count)[:, skip:])
    if contrast is None or "Poly" in (getattr(contrast, "__name__", ""), type(contrast).__name__):
        suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
        return Coded(label, suffixes, value.levels, contrast_polynomials(count))
    from patsy import PatsyError
    from patsy.contrasts import code_contrast_matrix

    try:
        matrix = code_contrast_matrix(
            False, list(value.levels), numbers(contrast) if isinstance(contrast, Matrix) else contrast
        )
    except (PatsyError, ValueError, TypeError) as error:
        raise DataError(
            f"The contrast of {label!r} does not suit its levels {listed(value.labels)}: {error}"
        ) from None
    if len(matrix.matrix) != count:
        raise DataError(f"The contrast of {label!r} needs one row for each of its {count} levels.")
    suffixes = [
        value.labels[np.argmax(column)] if suffix.startswith("[T.") else str(i + 1)
        for i, (suffix, column) in enumerate(zip(matrix.column_suffixes, matrix.matrix.T, strict=True))
    ]
    return Coded(label, suffixes, value.levels, matrix.matrix.astype(float))


def width(block: Block) -> int:
    count = 1
    for coded in block:
        count *= len(coded.suffixes)
    return count


def column_names(block: Block) -> list[str]:
    """As in R, the first variable of an interaction varies fastest."""
    parts = ([coded.label + suffix for suffix in coded.suffixes] for coded in reversed(block))
    return [":".join(reversed(names)) or INTERCEPT for names in product(*parts)]


def assemble(blocks: Sequence[Block], value_of: Callable[[str], Value], rows: int) -> Floats:
    """The blocks side by side, in column-major order."""
    matrix = np.empty((sum(map(width, blocks)), rows))
    start = 0
    for block in blocks:
        columns = block[0].columns(value_of(block[0].label)) if block else np.ones((1, rows))
        for coded in block[1:]:
            later = coded.columns(value_of(coded.label))
            columns = (later[:, None] * columns).reshape(len(later) * len(columns), rows)
        matrix[start : start + len(columns)] = columns
        start += len(columns)
    return matrix.T


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of one model. The intercept, if there is one, is the term ``()``."""

    terms: Sequence[Term]
    blocks: Sequence[Block]
    owners: Sequence[int]
    """The position in `terms` of each block's term."""

    @cached_property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in column_names(block)]

    @cached_property
    def term_columns(self) -> list[list[int]]:
        columns: list[list[int]] = [[] for _ in self.terms]
        start = 0
        for owner, block in zip(self.owners, self.blocks, strict=True):
            columns[owner] += range(start, start := start + width(block))
        return columns
