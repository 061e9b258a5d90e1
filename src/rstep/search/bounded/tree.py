"""Branch and bound over sets of groups, many nodes at a time.

A node stands for the models that hold all of its *inside* groups and at least one of its *free* groups. None
of them has a smaller loss than the model with every free group, since a loss can only rise when columns go.
The free groups g1, g2, ... are ranked by what it costs to drop each, dearest first, so that a margin comes
before the groups that need it. Child i then takes g1 ... g(i-1) inside and bans gi. That leaves the leading
sets, inside + g1 ... gi, which are the node's own candidates. The large children thus lack the groups that
matter most and are soon cut off. This is the dropping-columns tree, reordered at every node.

Each node carries the sizes at which it could still enter the table. It loses the sizes that no sum of its
groups' widths can make, and then the groups too wide for the sizes that are left. A node with room for just
one more column is finished from below, by bounding each addition.

The stack is worked depth first, which bounds its memory, but a batch at a time, so that NumPy does the work.
"""

import numpy as np

from rstep.search.bounded.bounds import Bounds
from rstep.search.bounded.branching import Branching
from rstep.search.bounded.nodes import Nodes
from rstep.search.bounded.table import Table
from rstep.search.bounded.trials import Trials
from rstep.search.records import Subset
from rstep.search.watch import Watch

# With so few groups, one batch of every model is quicker than several rounds of the tree.
_FEW_GROUPS = 6


class Tree:
    def __init__(self, bounds: Bounds, max_size: int, nbest: int, watch: Watch) -> None:
        self.bounds, self.design = bounds, bounds.design
        self.table = Table(min(max_size, self.design.rank), nbest, bounds.resolution, self.design.least)
        self.trials = Trials(bounds, self.table, watch)
        self.stack: list[Nodes] = []

    def search(self) -> list[Subset]:
        design = self.design
        if design.rank < 1:
            return []
        if design.count <= _FEW_GROUPS and 2**design.count <= self.bounds.batch(design.padding):
            self.trials.fit_all()
        else:
            self._explore()
        self.table.offer_twins(design.twins)
        return self.table.subsets()

    def _explore(self) -> None:
        trials, table = self.trials, self.table
        nothing, sizes = np.zeros((1, self.design.count), dtype=bool), np.arange(len(table.rows))[None] > 0
        start = self.bounds.first_start[None]
        self._visit(Nodes(nothing, ~nothing, np.zeros(1, dtype=int), sizes, np.zeros(1), start, np.ones(1)))
        if self.stack and self.stack[0].bound.min() <= self.bounds.resolution:
            trials.grow()  # A perfect fit says nothing of which groups matter.
        while self.stack:
            trials.done = 1 - sum(nodes.share.sum() for nodes in self.stack)
            trials.tick()
            if trials.stopped:
                break
            self._visit(self._pop())

    def _pop(self) -> Nodes:
        """As many nodes from the top as make a batch, given the widest of them."""
        parts: list[Nodes] = []
        widest, count = 1, 0
        while self.stack:
            nodes = self.stack[-1]
            top = nodes.take(slice(-self.bounds.batch(widest), None))
            widest = max(widest, int((top.allowed @ self.design.widths).max()))
            wanted = min(self.bounds.batch(widest) - count, len(top.size))
            if wanted <= 0:
                break
            parts.append(nodes.take(slice(-wanted, None)))
            count += wanted
            self.stack.pop()
            if wanted < len(nodes.size):
                self.stack.append(nodes.take(slice(-wanted)))
                break
        return Nodes(*map(np.concatenate, zip(*parts[::-1], strict=True)))

    def _visit(self, nodes: Nodes) -> None:
        nodes = nodes.narrowed(self.design, self.table)
        last = nodes.take_one_more(self.design)
        if last.any():
            self._add_one(nodes.take(last))
        if not last.all():
            branching = Branching(nodes.take(~last), self.bounds, self.table)
            self.trials.fit(*branching.candidates())
            if len((children := branching.children()).size):
                self.stack.append(children)

    def _add_one(self, nodes: Nodes) -> None:
        bounds, starts = self.bounds.adds(nodes.inside, nodes.free, nodes.start)
        bounds = np.maximum(bounds, nodes.bound[:, None])
        rows, groups = np.nonzero(nodes.free & (bounds <= self.table.ceilings[nodes.size + 1, None]))
        models = nodes.inside[rows]
        models[np.arange(len(rows)), groups] = True
        self.trials.fit(models, bounds[rows, groups], starts[rows])
