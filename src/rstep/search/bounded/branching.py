"""The splitting of a batch of nodes into candidates and children."""

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.search.bounded.bounds import Bounds, Drops
from rstep.search.bounded.nodes import Nodes
from rstep.search.bounded.table import Table

# About how much more work a node is for each further free group. Only the progress bar depends on it.
_GROWTH = 1.3


class Branching:
    """A group's *turn* is its place in a node's order: inside first, then free by falling cost, then banned.

    The arrays kept here have a row for each node and a column for each turn.
    """

    def __init__(self, nodes: Nodes, bounds: Bounds, table: Table) -> None:
        self.nodes, self.design, self.table = nodes, bounds.design, table
        design, allowed, largest = bounds.design, nodes.allowed, nodes.largest[:, None]
        self.rows = np.arange(len(allowed))[:, None]
        self.drops = self._evaluate(bounds)
        self.order = self._order(bounds)
        self.turns = self.order.argsort(axis=1)
        self.own = np.maximum(self.drops.own, nodes.bound)[:, None]
        self.without = np.maximum(self._by_turn(self.drops.without * nodes.free), self.own)

        least = self._by_turn(design.least * allowed)
        early = self._by_turn(allowed) & (least.cumsum(axis=1) - least <= largest)
        gains = self._by_turn(design.gains(self.turns, early[self.rows, self.turns]))
        self.after = gains.cumsum(axis=1)
        self.before = self.after - gains
        # A group that adds nothing and is no margin makes every model illegal from its turn on.
        wasted = early & (gains == 0) & ~self._by_turn(design.needed(allowed))
        turning = early & self._by_turn(nodes.free) & (wasted.cumsum(axis=1) == wasted)
        self.can_take = turning & ~wasted & (self.after <= largest)
        self.can_ban = turning & (self.before < largest)

    def _by_turn(self, values: np.ndarray) -> np.ndarray:
        return values[self.rows, self.order]

    def _evaluate(self, bounds: Bounds) -> Drops:
        nodes, design = self.nodes, self.design
        if (nodes.allowed @ design.widths).min() <= 2 * design.rank + 16:
            return bounds.drops(nodes.allowed, nodes.free, nodes.start)
        nothing = np.zeros(nodes.free.shape)  # So many columns fit everything, and give no bound.
        return Drops(nodes.bound, nothing, nothing, nodes.start)

    def _order(self, bounds: Bounds) -> Ints:
        nodes, design = self.nodes, self.design
        # Costs that differ only by rounding are made equal, so that the models that win ties are met first.
        fractions, powers = np.frexp(self.drops.costs)
        costs = np.where(self.drops.costs > bounds.resolution, np.ldexp(fractions.round(6), powers), 0.0)
        if not design.regular:
            costs = np.where(design.entangled & (costs == 0), bounds.merits, costs)
            # Only settling the groups of uncertain rank can show that a size has no model at all.
            unfilled = (
                np.any(nodes.sizes & ~self.table.filled, axis=1, keepdims=True) & self.table.filled.any()
            )
            costs[unfilled & design.entangled & (design.widths > 1)] = 1e300
        costs = np.where(nodes.free, costs, -1.0)
        for margin in np.flatnonzero(design.needed(nodes.free).any(axis=0) & nodes.free.any(axis=0)):
            costs[:, margin] = np.maximum(costs[:, margin], costs[:, design.needs[:, margin]].max(axis=1))
        keys = np.where(nodes.inside, -np.inf, np.where(nodes.free, -costs, np.inf))
        return keys.argsort(axis=1, kind="stable")

    def candidates(self) -> tuple[Bools, Floats, Floats]:
        """The leading sets that could enter the table, with their bounds and starts."""
        sizes = self.after * self.can_take
        ceilings = self.table.ceilings[sizes]
        # A leading set lacks every later group.
        bounds = _most_from_here(np.concatenate([self.without[:, 1:], self.own], axis=1))
        rows, turn = np.nonzero(self.nodes.sizes[self.rows, sizes] & (bounds <= ceilings))
        bound = bounds[rows, turn]
        if len(rows) and self.drops.leading:
            bound = np.maximum(bound, self.drops.leading(self.turns, rows, turn))
        kept = bound <= ceilings[rows, turn]
        return self.turns[rows[kept]] <= turn[kept, None], bound[kept], self.drops.starts[rows[kept]]

    def children(self) -> Nodes:
        """The children that could enter the table, with those of the latest turns last."""
        nodes, design, ceilings = self.nodes, self.design, self.table.ceilings
        every = np.arange(len(ceilings))
        highest = _most_from_here(np.where(nodes.sizes, ceilings, -np.inf))
        hopeful = self.can_ban & (self.without <= highest[self.rows, (self.before + 1) * self.can_ban])
        turn, rows = np.nonzero(hopeful.T)
        banned, size, bound = self.order[rows, turn], self.before[rows, turn], self.without[rows, turn]
        inside = self.turns[rows] < turn[:, None]
        free = nodes.free[rows] & (self.turns[rows] > turn[:, None]) & ~design.needs.T[banned]
        sizes = (
            nodes.sizes[rows] & (every > size[:, None]) & (every <= (size + free @ design.widths)[:, None])
        )
        bounds = bound[:, None]
        if self.drops.tolls is not None:
            bounds = np.maximum(
                bounds, self._summed(self.drops.tolls, rows, nodes.free[rows] & ~(inside | free))
            )
        sizes = self.table.open_sizes(inside, inside | free, bounds, sizes)
        alive = sizes.sum(axis=1) > 0
        work = alive * _GROWTH ** (free.sum(axis=1) - nodes.free.sum(axis=1)[rows])
        share = nodes.share[rows] * np.nan_to_num(work / np.bincount(rows, work)[rows])
        return Nodes(inside, free, size, sizes, bound, self.drops.starts[rows], share).take(alive)

    def _summed(self, tolls: Floats, rows: Ints, gone: Bools) -> Floats:
        """Bounds by size: a child pays for the groups that are `gone`, and then for the cheapest columns."""
        design, nodes = self.design, self.nodes
        each = np.where(nodes.free, tolls / design.widths, np.inf)[:, design.owners[:-1]]
        cheapest = np.pad(np.sort(each, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
        left = (nodes.allowed @ design.widths)[rows] - gone @ design.widths
        excess = np.maximum(left[:, None] - np.arange(nodes.sizes.shape[1]), 0)
        paid = self.drops.own[rows] + (tolls[rows] * gone).sum(axis=1)
        return paid[:, None] + cheapest[rows[:, None], excess]


def _most_from_here(values: Floats) -> Floats:
    return np.maximum.accumulate(values[:, ::-1], axis=1)[:, ::-1]
