"""Branch and bound over sets of groups, many nodes at a time.

A node stands for the models that hold all of its *inside* groups and at least one of its *free* groups. None
of them has a smaller loss than the model with every free group, since a loss can only rise when columns go.
The free groups g1, g2, ... are ranked by what it costs to drop each, dearest first, so that a margin comes
before the groups that need it. Child i then takes g1 ... g(i-1) inside and bans gi. That leaves the leading
sets, inside + g1 ... gi, which are the node's own candidates. The large children thus lack the groups that
matter most and are soon cut off. This is the tree of Gatu and Kontoghiorghes (2006), reordered at every node.

Each node carries the sizes at which it could still enter the table. It loses the sizes that no sum of its
groups' widths can make, and then the groups too wide for the sizes that are left. A node with room for just
one more column is finished from below, by bounding each addition.

The stack is worked depth first, which bounds its memory, but a batch at a time, so that NumPy does the work.
"""

from typing import NamedTuple, Self

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.search.bounded.bounds import Bounds, Drops
from rstep.search.bounded.table import Table
from rstep.search.records import Subset
from rstep.search.watch import Watch

_FEW_GROUPS = 6


class Nodes(NamedTuple):
    inside: Bools
    free: Bools
    size: Ints
    """The size of the model of the inside groups."""
    sizes: Bools
    bound: Floats
    start: Floats
    share: Floats
    """The fraction of the whole search that the node is guessed to be."""

    def take(self, rows: Bools | Ints | slice) -> Self:
        return self._make(each[rows] for each in self)


class Tree:
    def __init__(self, bounds: Bounds, max_size: int, nbest: int, watch: Watch) -> None:
        self.bounds, self.design, self.watch = bounds, bounds.design, watch
        self.max_size = min(max_size, self.design.rank)
        self.table = Table(self.max_size, nbest, bounds.resolution, self.design.least)
        self.all_sizes = np.arange(self.max_size + 1)
        self.stack: list[Nodes] = []
        self.done = 0.0

    def search(self) -> list[Subset]:
        count, start = self.design.count, self.bounds.first_start[None]
        if self.max_size < 1:
            return []
        if count <= _FEW_GROUPS and 2**count <= self.bounds.batch(self.design.padding):
            models = (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1).astype(bool)
            models = models[~(self.design.needed(models) & ~models).any(axis=1)]
            self._try(models, np.zeros(len(models)), start.repeat(len(models), axis=0))
            self.watch.tick(1.0)
            return self.table.subsets()
        nothing = np.zeros((1, count), dtype=bool)
        sizes = self.all_sizes[None] > 0
        self.stack.append(
            Nodes(nothing, ~nothing, np.zeros(1, dtype=int), sizes, np.zeros(1), start, np.ones(1))
        )
        while self.stack:
            self._visit(self._narrow(self._pop()))
            self.done = 1 - sum(nodes.share.sum() for nodes in self.stack)
            if self.stack and not self.watch.tick(self.done):
                break
        return self.table.subsets()

    def _pop(self) -> Nodes:
        top = self.stack[-1].take(slice(-64, None))
        wanted = self.bounds.batch(int(((top.inside | top.free) @ self.design.widths).max(initial=1)))
        parts = []
        while self.stack and wanted:
            nodes = self.stack.pop()
            if len(nodes.size) > wanted:
                self.stack.append(nodes.take(slice(-wanted)))
            parts.append(nodes.take(slice(-wanted, None)))
            wanted -= len(parts[-1].size)
        return Nodes(*map(np.concatenate, zip(*parts[::-1], strict=True)))

    def _narrow(self, nodes: Nodes) -> Nodes:
        """Take away the sizes and groups that can no longer matter, and the nodes that are left with none."""
        design = self.design
        sizes = self.table.open_sizes(nodes.inside, nodes.inside | nodes.free, nodes.bound, nodes.sizes)
        sizes &= self._reachable(nodes)
        room = (sizes * self.all_sizes).max(axis=1) - nodes.size
        least = nodes.free * np.where(design.entangled, 0, design.widths)
        free = nodes.free & (least + design.over_margins(least) <= room[:, None])
        free &= (design.widths > 0) | design.needed(free)
        return nodes._replace(free=free, sizes=sizes).take((room > 0) & free.any(axis=1))

    def _reachable(self, nodes: Nodes) -> Bools:
        """The sizes that sums of the widths of free groups can make."""
        design = self.design
        loose = design.entangled | (design.widths == 1)
        spare = self.all_sizes - nodes.size[:, None]
        reached = (spare >= 0) & (spare <= (nodes.free @ (design.widths * loose))[:, None])
        for width in set(design.widths[~loose].tolist()) - {0}:
            counts = (nodes.free & ~loose & (design.widths == width)).sum(axis=1, keepdims=True)
            for used in range(min(counts.max(), self.max_size // width)):
                reached[:, width:] |= reached[:, :-width] & (counts > used)
        return reached

    def _visit(self, nodes: Nodes) -> None:
        design = self.design
        simple = (design.widths == 1) & (design.over_margins(nodes.free) == 0)
        last = ((nodes.sizes * self.all_sizes).max(axis=1) == nodes.size + 1) & (simple | ~nodes.free).all(
            axis=1
        )
        if last.any():
            self._add_one(nodes.take(last))
        if not last.all():
            self._branch(nodes.take(~last))

    def _add_one(self, nodes: Nodes) -> None:
        bounds, starts = self.bounds.adds(nodes.inside, nodes.free, nodes.start)
        bounds = np.maximum(bounds, nodes.bound[:, None])
        rows, groups = np.nonzero(nodes.free & (bounds <= self.table.ceilings[nodes.size + 1, None]))
        models = nodes.inside[rows]
        models[np.arange(len(rows)), groups] = True
        self._try(models, bounds[rows, groups], starts[rows])

    def _drops(self, nodes: Nodes) -> Drops:
        design, allowed = self.design, nodes.inside | nodes.free
        if (allowed @ design.widths).min() > 2 * design.rank + 16:  # So many columns fit everything.
            nothing = np.zeros(allowed.shape)
            return Drops(
                nodes.bound, nothing, nothing, nodes.start, lambda turns, rows, last: np.zeros(len(rows))
            )
        return self.bounds.drops(allowed, nodes.free, nodes.start)

    def _order(self, nodes: Nodes, costs: Floats) -> Ints:
        """Each node's groups: those inside, then the free ones in the order of branching, then the rest."""
        design = self.design
        costs = np.where(costs > self.bounds.resolution, costs, 0.0)
        if not design.regular:
            costs = np.where(design.entangled & (costs == 0), self.bounds.merits, costs)
            # Only settling the groups of uncertain rank can show that a size has no model at all.
            unfilled = (nodes.sizes & np.isinf(self.table.ceilings)).any(axis=1) & any(self.table.rows)
            costs[unfilled[:, None] & design.entangled & (design.widths > 1)] = 1e300
        costs = np.where(nodes.free, costs, -1.0)
        for margin in np.flatnonzero(design.needed(nodes.free).any(axis=0) & nodes.free.any(axis=0)):
            costs[:, margin] = np.maximum(costs[:, margin], costs[:, design.needs[:, margin]].max(axis=1))
        return np.where(nodes.inside, -np.inf, np.where(nodes.free, -costs, np.inf)).argsort(
            axis=1, kind="stable"
        )

    def _branch(self, nodes: Nodes) -> None:
        design, ceilings = self.design, self.table.ceilings
        drops = self._drops(nodes)
        own = np.maximum(drops.own, nodes.bound)
        order = self._order(nodes, drops.costs)
        turns, index = order.argsort(axis=1), np.arange(len(own))[:, None]
        allowed = nodes.inside | nodes.free
        # From here on the second axis is the turn. A group is of no interest once those before it fill the room.
        top = (nodes.sizes * self.all_sizes).max(axis=1, keepdims=True)
        least = (design.least * allowed)[index, order]
        early = allowed[index, order] & (least.cumsum(axis=1) - least <= top)
        gains = design.gains(turns, early[index, turns])[index, order]
        after = gains.cumsum(axis=1)
        wasted = early & (gains == 0) & ~design.needed(allowed)[index, order]
        early &= nodes.free[index, order] & (wasted.cumsum(axis=1) == wasted)
        without = np.maximum(drops.without[index, order], own[:, None])

        later = np.maximum.accumulate(np.where(nodes.free[index, order], without, 0)[:, ::-1], axis=1)[
            :, ::-1
        ]
        bounds = np.maximum(np.pad(later[:, 1:], ((0, 0), (0, 1))), own[:, None])
        sizes = np.where(after <= top, after, 0)
        hopeful = early & ~wasted & nodes.sizes[index, sizes] & (bounds <= ceilings[sizes])
        rows, turn = np.nonzero(hopeful)
        if len(rows):
            bound = np.maximum(bounds[rows, turn], drops.leading(turns, rows, turn))
            kept = bound <= ceilings[sizes[rows, turn]]
            self._try(turns[rows[kept]] <= turn[kept, None], bound[kept], drops.starts[rows[kept]])

        before = after - gains
        highest = np.maximum.accumulate(np.where(nodes.sizes, ceilings, -np.inf)[:, ::-1], axis=1)[:, ::-1]
        early &= (before < top) & (without <= highest[index, np.minimum(before + 1, self.max_size)])
        turn, rows = np.nonzero(early.T)
        free = allowed[rows] & (turns[rows] > turn[:, None]) & ~design.needs.T[order[rows, turn]]
        size, bound = before[rows, turn], without[rows, turn]
        open_sizes = nodes.sizes[rows] & (self.all_sizes > size[:, None]) & (bound[:, None] <= ceilings)
        open_sizes &= self.all_sizes <= (size + free @ design.widths)[:, None]
        weights = open_sizes.any(axis=1) * 1.3 ** (free.sum(axis=1) - nodes.free.sum(axis=1)[rows])
        share = nodes.share[rows] * weights / np.bincount(rows, weights)[rows]
        children = Nodes(
            turns[rows] < turn[:, None], free, size, open_sizes, bound, drops.starts[rows], share
        )
        if (alive := open_sizes.any(axis=1)).any():
            self.stack.append(children.take(alive))

    def _try(self, models: Bools, bounds: Floats, starts: Floats) -> None:
        """Fit the models that could enter the table, the most promising first."""
        waiting = bounds.argsort(kind="stable")
        while len(waiting):
            step = self.bounds.batch(int((models[waiting[:64]] @ self.design.widths).max(initial=1)))
            some, waiting = waiting[:step], waiting[step:]
            sizes = self.design.sizes(models[some])
            wanted = self.table.open_sizes(
                models[some], models[some], bounds[some], sizes[:, None] == self.all_sizes
            )
            if (hopeful := wanted.any(axis=1)).any():
                some = some[hopeful]
                self.table.offer(models[some], sizes[hopeful], self.bounds.losses(models[some], starts[some]))
                if len(waiting):
                    self.watch.tick(self.done)
