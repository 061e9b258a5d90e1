"""A bootstrap sample, which keeps the levels and transforms of the rows that it was drawn from."""

from dataclasses import replace

import numpy as np

from rstep.arrays import Ints
from rstep.fit.model import Sample
from rstep.fit.records import Response
from rstep.formula.design import Design
from rstep.formula.nodes import Node
from rstep.formula.values import Value, take


class _Repeated(Design):
    """A level that was not drawn keeps its column, which is then aliased."""

    def __init__(self, whole: Design, drawn: Ints) -> None:
        vars(self).update(vars(whole))
        self._whole, self._drawn = whole, drawn
        self.positions, self._values = whole.positions[drawn], {}

    def on_rows(self, label: str, node: Node) -> Value:
        return take(self._whole.on_rows(label, node), self._drawn)

    def value(self, label: str) -> Value:
        if label not in self._values:
            self._values[label] = take(self._whole.value(label), self._drawn)
        return self._values[label]


def draw_rows(response: Response, seed: int) -> Ints:
    """As many rows as there are, with replacement. A row that stands for several has as many chances."""
    random, count = np.random.default_rng(seed), len(response.y)
    if response.counts is None:
        return np.sort(random.integers(count, size=count)).astype(np.intp)
    return np.repeat(np.arange(count), random.multinomial(round(response.n), response.counts / response.n))


def resample(sample: Sample, seed: int) -> tuple[Sample, Ints]:
    """The sample of `draw_rows`, and the row of `sample` behind each of its rows."""
    rows = draw_rows(sample.response, seed)
    if sample.response.counts is None:
        response = sample.response.take(rows)
    else:
        rows, counts = np.unique(rows, return_counts=True)
        response = sample.response.take(rows)
        assert response.counts is not None
        weights = response.prior / response.counts * counts
        response = replace(response, weights=weights, counts=counts.astype(float))
    return replace(sample, design=_Repeated(sample.design, rows), response=response), rows
