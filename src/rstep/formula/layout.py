"""How values become named columns, for the rows of a fit and for new data alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from rstep.arrays import Floats
from rstep.errors import DataError, LimitError
from rstep.formula.contrasts import Coded
from rstep.formula.terms import Term
from rstep.formula.values import Value

INTERCEPT = "(Intercept)"


Block = tuple[Coded, ...]


def width(block: Block) -> int:
    count = 1
    for coded in block:
        count *= len(coded.suffixes)
    return count


def column_names(block: Block) -> list[str]:
    """As in R, the first variable of an interaction varies fastest."""
    if len(block) == 1:
        return [block[0].label + suffix for suffix in block[0].suffixes]
    parts = ([coded.label + suffix for suffix in coded.suffixes] for coded in reversed(block))
    return [":".join(reversed(names)) or INTERCEPT for names in product(*parts)]


def _interaction(block: Block, columns: Floats, value_of: Callable[[str], Value]) -> Floats:
    for coded in block[1:]:
        later = coded.columns(value_of(coded.label))
        try:
            with np.errstate(over="raise"):
                columns = (later[:, None] * columns).reshape(len(later) * len(columns), later.shape[1])
        except FloatingPointError:
            label = ":".join(each.label for each in block)
            raise DataError(f"{label!r} is too large for a float. Rescale its columns.") from None
    return columns


def assemble(blocks: Sequence[Block], value_of: Callable[[str], Value], rows: int) -> Floats:
    """The blocks side by side, in column-major order."""
    count = sum(map(width, blocks))
    try:
        matrix = np.empty((count, rows))
    except MemoryError:
        raise LimitError(
            f"A design of {rows:,} rows and {count:,} columns does not fit in memory. Use fewer."
        ) from None
    start = 0
    for block in blocks:
        columns = block[0].columns(value_of(block[0].label)) if block else np.ones((1, rows))
        if len(block) > 1:
            columns = _interaction(block, columns, value_of)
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
