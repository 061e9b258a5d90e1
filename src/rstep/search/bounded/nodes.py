"""A batch of nodes, and what can be ruled out of them without fitting anything."""

from typing import NamedTuple, Self

import numpy as np

from rstep.arrays import Bools, Floats, Ints
from rstep.search.bounded.design import Design
from rstep.search.bounded.table import Table


class Nodes(NamedTuple):
    """Each stands for the models that hold all of its `inside` groups and at least one of its `free` groups."""

    inside: Bools
    free: Bools
    size: Ints
    """The size of the model of the inside groups."""
    sizes: Bools
    """The sizes, from 0, at which the node could still enter the table."""
    bound: Floats
    start: Floats
    share: Floats
    """The fraction of the whole search that the node is guessed to be."""

    @property
    def allowed(self) -> Bools:
        return self.inside | self.free

    @property
    def largest(self) -> Ints:
        return (self.sizes * np.arange(self.sizes.shape[1])).max(axis=1)

    def take(self, rows: Bools | Ints | slice) -> Self:
        return type(self)._make(each[rows] for each in self)

    def narrowed(self, design: Design, table: Table) -> Self:
        """Without the sizes and groups that can no longer matter, or the nodes that are left with none."""
        sizes = self.sizes & self._reachable(design)
        nodes = self._replace(sizes=table.open_sizes(self.inside, self.allowed, self.bound[:, None], sizes))
        room = nodes.largest - self.size
        least = self.free * np.where(design.entangled, 0, design.widths)
        free = self.free & (least + design.over_margins(least) <= room[:, None])
        free &= (design.widths > 0) | design.needed(free)
        return nodes._replace(free=free).take((room > 0) & free.any(axis=1))

    def _reachable(self, design: Design) -> Bools:
        """The sizes that sums of widths can make. Nothing else would ever close a size that has no model."""
        loose = design.entangled | (design.widths == 1)
        spare = np.arange(self.sizes.shape[1]) - self.size[:, None]
        reached = (spare >= 0) & (spare <= (self.free @ (design.widths * loose))[:, None])
        for width in set(design.widths[~loose].tolist()) - {0}:
            counts = (self.free & ~loose & (design.widths == width)).sum(axis=1, keepdims=True)
            for used in range(min(counts.max(), spare.max() // width)):
                reached[:, width:] |= reached[:, :-width] & (counts > used)
        return reached

    def take_one_more(self, design: Design) -> Bools:
        """Whether each node has room for just one more group, and all its free groups are single columns."""
        simple = (design.widths == 1) & (design.over_margins(self.free) == 0)
        return (self.largest == self.size + 1) & (simple | ~self.free).all(axis=1)
