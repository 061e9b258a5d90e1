"""The groups of columns, cleaned once so that most designs need no care about rank afterwards.

A group is only ever fitted beside the forced columns and its own margins, so replacing it by an orthonormal
basis of what those leave of it changes no model. That removes the columns of empty cells, and the collinearity
of a product with its factors. What remains is usually well conditioned. Such a design is *regular*: a model's
size is the sum of its groups' widths, and Cholesky's method is accurate enough for bounds. Any other design
goes through Gram-Schmidt, which finds each model's rank.

A batch of models is a Boolean matrix, with a row for each model and a column for each group.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rstep.arrays import Bools, Floats, Ints
from rstep.fit.records import Group
from rstep.search.bounded.stacks import invert_lower, orthonormalise, packed, projections, squares, whiten

_LEAST_EIGENVALUE = 1e-6
# A bound must keep every direction that some smaller model might keep, so it drops only rounding error.
_FINE_TOLERANCE = 1e-12


class Layout(NamedTuple):
    forced: Sequence[int]
    groups: Sequence[Group]
    margins: Sequence[Sequence[int]]


class Factor(NamedTuple):
    """A batch of models, each with orthonormal directions that are ``inverse @ columns[places]``."""

    places: Ints
    inverse: Floats
    constraints: Floats
    """Row j is the direction that is lost with column j, or zero if an aliased column could stand in for it."""
    directions: Floats | None = None
    """Given where `inverse` is too inexact to yield them."""


class Design:
    """`columns` holds the design's columns as rows, in any orthonormal coordinates."""

    def __init__(self, columns: Floats, layout: Layout, tolerance: float) -> None:
        self.count = len(layout.groups)
        self.needs = np.zeros((self.count, self.count), dtype=bool)
        """Whether the group of the row needs the group of the column."""
        for group, margins in enumerate(layout.margins):
            self.needs[group, list(margins)] = True
        self.nested = bool(self.needs.any())
        self._needs = self.needs.astype(np.float32) if self.nested else np.empty(0)
        self._clean(columns, layout, tolerance)
        self.padding = len(self.owners) - 1
        """The place of a last column of zeros, which belongs to no group."""
        self.widths = np.bincount(self.owners[:-1], minlength=self.count)
        self.firsts = self.widths.cumsum() - self.widths
        self._diagnose()

    def _clean(self, columns: Floats, layout: Layout, tolerance: float) -> None:
        norms = np.sqrt(squares(columns))
        forced = list(layout.forced)
        base, kept = orthonormalise(columns[None, forced], tolerance * norms[None, forced])
        self.forced = base[kept]
        left = self.beyond_forced(columns)
        blocks: list[Floats] = []
        growth: list[Floats] = []  # Each column's first norm over what is left of it, for R's rank rule.
        for group, margins in zip(map(list, layout.groups), layout.margins, strict=True):
            block = np.concatenate([*(blocks[i] for i in sorted(margins)), left[group]])
            floors = np.full(len(block), tolerance)
            own = slice(len(block) - len(group), None)
            floors[own] *= norms[group]
            directions, kept = orthonormalise(block[None], floors[None])
            directions, kept = directions[0, own], kept[0, own]
            blocks.append(directions[kept])
            growth.append(norms[group][kept] / np.einsum("ij,ij->i", directions, left[group])[kept])
        self.twins = self._find_twins(blocks, growth)
        """Pairs of interchangeable groups. The second is left out of the search, which it would double."""
        for _, second in self.twins:
            blocks[second], growth[second] = blocks[second][:0], growth[second][:0]
        self.columns = np.concatenate([*blocks, np.zeros((1, columns.shape[1]))])
        self.owners = np.repeat(np.arange(self.count + 1), [*map(len, blocks), 1])
        self.floors = tolerance * np.concatenate([*growth, [1]])
        self._fine_floors = self.floors * (_FINE_TOLERANCE / tolerance)

    def _find_twins(self, blocks: list[Floats], growth: list[Floats]) -> list[tuple[int, int]]:
        """Groups with the same span and the same margins, that are not margins themselves."""
        # Equal spans take equal shares of any vector, which rules out nearly all pairs cheaply.
        probe = np.sin(np.arange(1, blocks[0].shape[1] + 1) ** 2)
        marks = np.array([squares(block @ probe) for block in blocks])
        possible = ~self.needs.any(axis=0) & np.array([len(block) > 0 for block in blocks])
        marks[~possible] = np.nan
        twins: dict[int, int] = {}
        for j, later in enumerate(blocks):
            for i in np.flatnonzero(abs(marks[:j] - marks[j]) < 1e-9).tolist():
                if len(blocks[i]) == len(later) and (self.needs[i] == self.needs[j]).all():
                    gap = np.sqrt(squares(later - later @ blocks[i].T @ blocks[i]).max())
                    if gap < min(1e-14 * max(*growth[i], *growth[j]), 1e-10):
                        twins[j], marks[j] = i, np.nan
                        break
        return [(first, second) for second, first in twins.items()]

    def _diagnose(self) -> None:
        columns = self.columns[:-1]
        wide = len(columns) > 2 * columns.shape[1]
        self._gram = np.empty((0, 0)) if wide else self.columns @ self.columns.T
        values, vectors = np.linalg.eigh(self._gram[:-1, :-1])
        self.regular = not wide and values.min(initial=1) > max(_LEAST_EIGENVALUE, 4 * self.floors.max() ** 2)
        self.rounding = 1e-14 * (values.max(initial=1) / values.min(initial=1) if self.regular else 1)
        """About the relative error of a `Factor`."""
        self.entangled = np.full(self.count, wide)
        """The groups that may add less than their width to a model."""
        self.rank = min(len(columns), columns.shape[1] - len(self.forced))
        """No model is larger than this."""
        if not (self.regular or wide):
            inflation = vectors**2 @ (1 / np.maximum(values, 1e-15))  # Of each coefficient's variance.
            doubtful = inflation * np.maximum(100 * self.floors[:-1] ** 2, 1e-8) > 1
            self.entangled[self.owners[:-1][doubtful]] = True
        self.least = np.where(self.entangled, ~self.needs.any(axis=0), self.widths)
        """The least that each group adds to the size of a legal model."""

    def beyond_forced(self, vectors: Floats) -> Floats:
        for _ in range(2):
            vectors = vectors - vectors @ self.forced.T @ self.forced
        return vectors

    def needed(self, models: Bools) -> Bools:
        """The groups that are a margin of some group of each model."""
        return models @ self._needs > 0 if self.nested else np.zeros_like(models)

    def over_margins(self, amounts: Ints | Bools) -> NDArray[np.floating]:
        """For each model and group, the total of `amounts` over that group's margins."""
        return amounts.astype(np.float32) @ self._needs.T if self.nested else np.zeros(amounts.shape)

    def merits(self, target: Floats) -> Floats:
        """How much of `target` each group explains, given only its margins."""
        return np.bincount(self.owners, (self.columns @ target) ** 2)[:-1].astype(float)

    def places(self, models: Bools) -> Ints:
        return packed(models[:, self.owners[:-1]], self.padding)

    def places_by_turn(self, turns: Ints, models: Bools) -> Ints:
        """The columns of each model, with the groups in the order of their `turns`."""
        places = self.places(models)
        turns = np.pad(turns, ((0, 0), (0, 1)), constant_values=self.count)
        keys = np.take_along_axis(turns, self.owners[places], axis=1)
        return np.take_along_axis(places, keys.argsort(axis=1, kind="stable"), axis=1)

    def directions(self, places: Ints, *, fine: bool = False) -> tuple[Floats, Bools]:
        """Orthonormal directions, and the columns that are not aliased: by R's rule, or else to rounding."""
        return orthonormalise(self.columns[places], (self._fine_floors if fine else self.floors)[places])

    def gram(self, places: Ints) -> Floats:
        gram = self._gram.take(places[:, :, None] * len(self._gram) + places[:, None])
        np.einsum("bii->bi", gram)[:] = 1
        return gram

    def factor(self, places: Ints) -> Factor:
        if self.regular:
            inverse = whiten(self.gram(places))
            return Factor(places, inverse, inverse.swapaxes(1, 2))
        directions, kept = self.directions(places, fine=True)
        lower = self.columns[places] @ directions.swapaxes(1, 2)
        square = np.where(kept[..., None], np.tril(lower), np.eye(places.shape[1]))
        inverse = invert_lower(square) * kept[..., None]
        constraints = inverse.swapaxes(1, 2)
        shares = abs((lower * (~kept / self._fine_floors[places])[..., None]) @ inverse).max(axis=1)
        firm = shares**2 <= squares(constraints)
        return Factor(places, inverse, constraints * firm[..., None], directions)

    def lost(self, places: Ints, constraints: Floats, effects: Floats, models: Ints, groups: Ints) -> Floats:
        """The part of the `effects` of each of `models` that goes with each of `groups` and all that need it."""
        owners = self.owners[places][models]
        leaving = owners == groups[:, None]
        if self.nested:
            leaving |= self.needs[np.minimum(owners, self.count - 1), groups[:, None]] & (owners < self.count)
        return projections(constraints, effects, models, leaving)

    def sizes(self, models: Bools) -> Ints:
        """The size of each model, or 0 if it has a group that it could do without."""
        sizes, spare = models @ self.widths, models & ~self.needed(models)
        legal = ~(spare & (self.widths == 0)).any(axis=1)
        if not self.regular:
            ranks = self._ranks(models)
            legal &= (ranks == sizes) | (models & ~(spare & (self.widths == 1))).any(axis=1)
            for i in np.flatnonzero(legal & (ranks < sizes)):
                lesser = models[i] & (np.arange(self.count) != np.flatnonzero(spare[i])[:, None])
                legal[i] = (self._ranks(lesser) < ranks[i]).all()
            sizes = ranks
        return sizes * legal

    def _ranks(self, models: Bools) -> Ints:
        return self.directions(self.places(models))[1].sum(axis=1)

    def gains(self, turns: Ints, models: Bools) -> Ints:
        """The rank that each group adds to those of its model with earlier `turns`."""
        if self.regular:
            return models * self.widths
        places = self.places_by_turn(turns, models)
        # R's rule depends on the order. A single column that it would call aliased here may be fine in R's order.
        floors = np.where(np.append(self.widths, 0)[self.owners] > 1, self.floors, self._fine_floors)
        kept = orthonormalise(self.columns[places], floors[places])[1]
        cells = np.arange(len(models))[:, None] * self.count + self.owners[places]
        return np.bincount(cells[kept], minlength=models.size).reshape(models.shape)
