"""What goes into an engine, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from rstep.arrays import Floats, Ints

Group = tuple[int, ...]
"""Columns that enter or leave together."""


@dataclass(frozen=True)
class Response:
    y: Floats
    weights: Floats | None = None
    """R's prior weights. For a binomial response they include the number of trials."""
    offset: Floats | None = None
    trials: Floats | None = None
    counts: Floats | None = None
    """How many identical rows each row stands for. `weights` includes them."""

    @property
    def n(self) -> float:
        return len(self.y) if self.counts is None else float(self.counts.sum())

    @property
    def prior(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def shift(self) -> Floats | float:
        return 0.0 if self.offset is None else self.offset

    def take(self, rows: Ints) -> "Response":
        return replace(self, **{name: v[rows] for name, v in vars(self).items() if v is not None})


class Fitted(NamedTuple):
    """One model."""

    rank: int
    loss: float
    """The RSS, the deviance or the robust loss."""
    misfit: float
    """R's ``extractAIC`` without its penalty."""
    dispersion: float = 1.0
    trouble: str = ""
    """Why the fit is not to be trusted, if it is not."""


class Scores(NamedTuple):
    """The neighbours of a model."""

    rank: Ints
    loss: Floats
    misfit: Floats | None = None
    """Given where it does not follow from the loss."""
    trouble: dict[int, str] | None = None


class Engine(Protocol):
    """Fits models on the columns of one matrix. `drops` and `adds` start from the last `fit`."""

    def fit(self, columns: Sequence[int]) -> Fitted: ...

    def drops(self, groups: Sequence[Group]) -> Scores: ...

    def adds(self, groups: Sequence[Group]) -> Scores: ...


class Minimum(NamedTuple):
    """A batch of models, each at the minimum of its loss."""

    eta: Floats
    loss: Floats
    weights: Floats
    """The curvature of the loss in each row: for a GLM, the working weights of the last iteration."""
    iterations: Ints
    """Negative for a model that did not converge."""
    misfit: Floats | None = None


class Loss(Protocol):
    """A loss of the linear predictor. `eta` has a row for each model and includes the offset."""

    @property
    def response(self) -> Response: ...

    @property
    def tolerance(self) -> float:
        """The rank tolerance."""

    @property
    def profiled(self) -> bool:
        """Whether each model estimates a parameter of the loss itself, which rules out `score` and `value`."""

    @property
    def convex(self) -> bool:
        """If not, a fit may end in a minimum that is only local."""

    def first_weights(self) -> Floats: ...

    def score(self, eta: Floats) -> Floats:
        """Minus half the derivative of the loss in each row."""

    def value(self, eta: Floats) -> Floats: ...

    def minimise(self, bases: Floats, start: Floats | None = None) -> Minimum:
        """Fit each model. `bases` is models by directions by rows, nearly orthonormal or zero."""

    def trouble(self, found: Minimum) -> list[str]:
        """For each model, why it is not to be trusted, or nothing."""

    def describe(self, found: Minimum, rank: int) -> Fitted:
        """The first model of the batch."""
