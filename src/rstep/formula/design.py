"""The columns of any model in a scope, on rows and levels that are fixed once."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, LimitError, warn
from rstep.formula.coding import Piece, patsy_coding, r_coding
from rstep.formula.contrasts import Coded, code
from rstep.formula.layout import Block, Layout, assemble, width
from rstep.formula.limits import MAX_CELLS, MAX_COLUMNS
from rstep.formula.nodes import Node
from rstep.formula.source import Source
from rstep.formula.suspects import (
    is_ordinary,
    refuse_extremes,
    refuse_identifier,
    refuse_measurements,
    warn_of_spacing,
)
from rstep.formula.terms import Formula, Term
from rstep.formula.values import Factor, Logical, Matrix, Value, as_factor, take


class Design:
    def __init__(self, source: Source, formulas: Sequence[Formula], rows: Bools) -> None:
        self.source, self.rows = source, rows
        self.positions = np.flatnonzero(rows)
        self.variables: Mapping[str, Node] = {
            k: v for formula in formulas for k, v in formula.variables.items()
        }
        self._response = formulas[0].response_label
        self._swept = formulas[0].swept
        self._values: dict[str, Value] = {}
        self._coded: dict[tuple[str, bool], Coded] = {}
        self._widths: dict[tuple[str, bool], int] = {}

    def __getstate__(self) -> dict[str, object]:
        """A factor may hold one of patsy's contrasts, which refuse to be pickled."""
        return vars(self) | {"_values": {}}

    def __len__(self) -> int:
        return len(self.positions)

    def on_rows(self, label: str, node: Node) -> Value:
        value = self.source.value(label, node)
        return value if len(self.positions) == len(self.rows) else take(value, self.positions)

    def value(self, label: str) -> Value:
        """A predictor, with only the levels that occur. Truth values always have two."""
        if label not in self._values:
            value = self.on_rows(label, self.variables[label])
            if isinstance(value, Factor):
                value = value.without_unused()
                self._check(label, value)
                value = value if len(value.levels) > MAX_COLUMNS + 1 else value.in_order()
            self._values[label] = as_factor(value) if isinstance(value, Logical) else value
        return self._values[label]

    def _check(self, label: str, factor: Factor) -> None:
        if factor.from_text:
            refuse_measurements(label, factor)
        if label in self._swept:
            refuse_identifier(label, factor)
        if factor.from_text and not factor.unsorted:
            warn_of_spacing(label, factor)
        if len(factor.levels) < 2 and not self.source.dialect:
            raise DataError(
                f"The factor {label!r} has only the level {factor.labels[0]!r} in the rows used. Drop it."
            )

    def is_factor(self, label: str) -> bool:
        return isinstance(self.value(label), Factor)

    def pieces(self, terms: Sequence[Term], intercept: bool) -> list[list[Piece]]:
        """The pieces of each term. They depend on the terms before it."""
        if self.source.dialect:
            return patsy_coding(terms, intercept, self.is_factor)
        coded = r_coding(terms, intercept, self.is_factor)
        return [
            [] if term == (self._response,) else pieces for term, pieces in zip(terms, coded, strict=True)
        ]

    def width(self, piece: Piece) -> int:
        count = 1
        for part in piece:
            if part not in self._widths:
                self._widths[part] = _width(part[0], self.value(part[0]), part[1])
            count *= self._widths[part]
        return count

    def blocks(self, pieces: Sequence[Piece]) -> list[Block]:
        self.check_size(pieces)
        for piece in pieces:
            for label, full in piece:
                if (label, full) not in self._coded:
                    self._coded[label, full] = code(label, self.value(label), full)
        return [tuple(map(self._coded.__getitem__, piece)) for piece in pieces]

    def check_size(self, pieces: Sequence[Piece]) -> None:
        columns = sum(map(self.width, pieces))
        if columns > MAX_COLUMNS or columns * len(self) > MAX_CELLS:
            widest = max(pieces, key=self.width)
            raise LimitError(
                f"The design would have {len(self):,} rows and {columns:,} columns; the limits are {MAX_COLUMNS:,} "
                f"columns and {MAX_CELLS:,} cells. The widest term is {':'.join(dict(widest))!r}, with "
                f"{self.width(widest):,}. Use fewer terms or levels."
            )

    def check_terms(self, terms: Iterable[Term]) -> None:
        """Refuse a scope with a term that no model could hold. Its terms need not all fit at once."""
        pieces = [tuple((label, False) for label in term) for term in terms if len(term) > 1]
        if pieces:
            self.check_size([max(pieces, key=self.width)])

    def matrix(self, blocks: Sequence[Block]) -> Floats:
        x = assemble(blocks, self.value, len(self))
        if any(
            len(block) > 1 for block in blocks
        ):  # Variables within the limits can have a product beyond them.
            owners = [block for block in blocks for _ in range(width(block))]
            for j in np.flatnonzero(~is_ordinary(np.einsum("ij,ij->j", x, x), len(x))):
                refuse_extremes(":".join(coded.label for coded in owners[j]), x[:, j])
        return x

    def layout(self, formula: Formula) -> Layout:
        if (self._response,) in formula.terms:
            warn(f"The response {self._response!r} is also on the right-hand side, where it is ignored.")
        coded: list[list[Piece]] = [[()]] if formula.intercept else []
        coded += self.pieces(formula.terms, formula.intercept)
        return Layout(
            [()] * formula.intercept + list(formula.terms),
            self.blocks([piece for pieces in coded for piece in pieces]),
            [i for i, pieces in enumerate(coded) for _ in pieces],
        )

    def offset(self, labels: Iterable[str]) -> list[Value]:
        return [self.on_rows(label, self.variables[label]) for label in labels]


def _width(label: str, value: Value, full: bool) -> int:
    if not isinstance(value, Factor):
        return len(value.suffixes) if isinstance(value, Matrix) else 1
    if value.contrast is None or full:
        return len(value.levels) - (not full)
    return len(code(label, value, full).suffixes)
