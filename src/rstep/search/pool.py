"""The columns of the models in a scope, held by one engine.

A term's columns depend on the terms around it, so the pool holds pieces: a term under one coding. A piece that
is not there yet makes a new engine, which is why a small scope is loaded whole.
"""

from collections.abc import Callable, Sequence

from rstep.arrays import Floats
from rstep.fit.records import Engine, Group
from rstep.formula.coding import Piece
from rstep.formula.design import Design
from rstep.formula.terms import Term

_PRELOAD_CELLS = 300_000


class Pool:
    def __init__(self, design: Design, intercept: bool, make_engine: Callable[[Floats], Engine]) -> None:
        self.design, self.intercept, self._make_engine = design, intercept, make_engine
        self._pieces: list[Piece] = []
        self._columns: dict[Piece, Group] = {}
        self._settled: dict[Term, Group] = {}
        self._width = 0
        self._engine: Engine | None = None
        self.constant: Group = self._place(()) if intercept else ()

    def _place(self, piece: Piece) -> Group:
        if (key := tuple(sorted(piece)) if len(piece) > 1 else piece) not in self._columns:
            start, self._width = self._width, self._width + self.design.width(piece)
            self._columns[key] = tuple(range(start, self._width))
            self._pieces.append(piece)
            self._engine = None
        return self._columns[key]

    def groups(self, terms: Sequence[Term]) -> list[Group]:
        """The columns of each of a model's terms, which are in R's order."""
        if all(map(self._settled.__contains__, terms)):
            return list(map(self._settled.__getitem__, terms))
        coded = self.design.pieces(terms, self.intercept)
        self.design.check_size([piece for pieces in coded for piece in pieces])
        groups = [self._place(p[0]) if len(p) == 1 else sum(map(self._place, p), ()) for p in coded]
        for term, group in zip(terms, groups, strict=True):
            if (len(term) == 1 and self.intercept) or not any(map(self.design.is_factor, term)):
                self._settled[term] = group
        return groups

    def columns(self, groups: Sequence[Group]) -> list[int]:
        return [*self.constant, *(column for group in groups for column in group)]

    def preload(self, terms: Sequence[Term]) -> None:
        limit = _PRELOAD_CELLS // len(self.design)
        if len(terms) <= limit:
            coded = self.design.pieces(terms, self.intercept)
            if sum(self.design.width(piece) for pieces in coded for piece in pieces) <= limit:
                self.groups(terms)

    def matrix(self) -> Floats:
        return self.design.matrix(self.design.blocks(self._pieces))

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            self._engine = self._make_engine(self.matrix())
        return self._engine
