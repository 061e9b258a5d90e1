"""What the tree asks of a loss."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from rstep.arrays import Bools, Floats, Ints
from rstep.search.bounded.design import Design


class Drops(NamedTuple):
    """A batch of models, and what becomes of each without one group and the groups that need it."""

    own: Floats
    """A lower bound on each model's loss."""
    without: Floats
    """For each model and group, a lower bound on the loss without it."""
    costs: Floats
    """Estimates of the rise in the loss, which only decide the order of the search."""
    starts: Floats
    leading: Callable[[Ints, Ints, Ints], Floats] | None = None
    """Given each model's turn for each group, then some models and a turn for each: lower bounds on the loss
    of the groups up to that turn."""
    tolls: Floats | None = None
    """Dropping any set of free groups raises the loss by at least the sum of their tolls."""


class Bounds(Protocol):
    """Models come in batches. A row of `starts` describes a nearby fit, in a way that the loss chooses."""

    design: Design
    resolution: float
    """Losses closer than this are tied."""
    first_start: Floats
    merits: Floats
    """How much each group explains alone."""

    def batch(self, width: int) -> int:
        """How many models of this many columns to take at once."""

    def losses(self, models: Bools, starts: Floats) -> Floats:
        """The loss of each model, which is infinite if it cannot be fitted."""

    def drops(self, models: Bools, free: Bools, starts: Floats) -> Drops:
        """Bounds on each model, and on dropping each of its `free` groups."""

    def adds(self, models: Bools, free: Bools, starts: Floats) -> tuple[Floats, Floats]:
        """Lower bounds on each model with each `free` group of one column added, and new starts."""
