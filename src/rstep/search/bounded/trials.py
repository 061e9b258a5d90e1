"""The fitting of candidates, and a quick way to find some that proves nothing."""

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.search.bounded.bounds import Bounds
from rstep.search.bounded.table import Table
from rstep.search.watch import Watch


class Trials:
    def __init__(self, bounds: Bounds, table: Table, watch: Watch) -> None:
        self.bounds, self.design, self.table, self.watch = bounds, bounds.design, table, watch
        self.done = 0.0
        self.stopped = False

    def tick(self) -> None:
        self.stopped = self.stopped or not self.watch.tick(self.done)

    def fit(self, models: Bools, bounds: Floats, starts: Floats) -> None:
        """Fit those that could enter the table, lowest bound first."""
        every = np.arange(len(self.table.rows))
        waiting, widths = bounds.argsort(kind="stable"), models @ self.design.widths
        step = self.bounds.batch(int(widths.max(initial=1)))
        for first in range(0, len(waiting), step):
            if first:
                self.tick()
            if self.stopped:
                return
            some = waiting[first : first + step]
            sizes = self.design.sizes(models[some])
            wanted = sizes[:, None] == every
            wanted = self.table.open_sizes(models[some], models[some], bounds[some, None], wanted).any(axis=1)
            if wanted.any():
                some = some[wanted]
                self.table.offer(models[some], sizes[wanted], self.bounds.losses(models[some], starts[some]))

    def fit_afresh(self, models: Bools) -> None:
        self.fit(models, np.zeros(len(models)), np.tile(self.bounds.first_start, (len(models), 1)))

    def fit_all(self) -> None:
        count = self.design.count
        models = (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        self.fit_afresh(models[~(self.design.needed(models) & ~models).any(axis=1)])

    def grow(self) -> None:
        """Forward selection: add each group, with its margins, to the best model of each size in turn."""
        order = (-self.bounds.merits).argsort(kind="stable")
        additions = (self.design.needs | np.eye(self.design.count, dtype=bool))[order]
        for size in range(len(self.table.rows) - 1):
            if size == 0 or self.table.filled[size]:
                model = self.table.best(size)
                self.fit_afresh(model | additions[~model[order]])
                self.tick()
