"""The columns of a fitted model on new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats
from rstep.errors import DataError
from rstep.formula.environment import Environment
from rstep.formula.evaluate import Evaluator
from rstep.formula.frames import Frame, shape_of
from rstep.formula.layout import Block, assemble, width
from rstep.formula.nodes import Node
from rstep.formula.values import numbers


@dataclass(frozen=True)
class Encoder:
    """Holds what the transforms learned and none of the data."""

    environment: Environment
    memory: dict[str, Any]
    variables: Mapping[str, Node]
    blocks: Sequence[Block]
    offsets: Sequence[str]
    picks: Sequence[int] | None = None

    def taking(self, columns: Sequence[int]) -> "Encoder":
        """An encoder of some of the columns, which asks only for the variables behind them."""
        ends = list(accumulate(map(width, self.blocks)))
        if len(columns) == (ends[-1] if ends else 0):
            return self
        holders = np.searchsorted(ends, columns, side="right").tolist()
        needed = sorted(set(holders))
        new_ends = dict(zip(needed, accumulate(width(self.blocks[i]) for i in needed), strict=True))
        picks = [j - ends[i] + new_ends[i] for j, i in zip(columns, holders, strict=True)]
        return replace(self, blocks=[self.blocks[i] for i in needed], picks=picks)

    def frame(self, data: Any) -> Frame:
        """New data may also be one row, as a Series or a dict of values, or the one column that is needed."""
        if isinstance(data, pd.Series):
            is_column = f"column {data.name}" in self.memory
            data = data.to_frame() if is_column else pd.DataFrame([data.to_dict()], [data.name])
        elif isinstance(data, Mapping) and not any(map(shape_of, data.values())):
            data = pd.DataFrame([dict(data)])
        return Frame(data)

    def encode(self, frame: Frame) -> tuple[Floats, Floats]:
        """The columns and the formula's offset. A row with a missing value has NaN."""
        evaluator = Evaluator(frame, self.environment, dict(self.memory), learning=False)
        codings = {coded.label: coded for block in self.blocks for coded in block}
        values = {
            label: coded.conform(evaluator.variable(self.variables[label]))
            for label, coded in codings.items()
        }
        with np.errstate(invalid="ignore"):
            x = assemble(self.blocks, values.__getitem__, len(frame))
        if np.isinf(x).any():
            label = next(name for name, c in codings.items() if np.isinf(c.columns(values[name])).any())
            raise DataError(f"{label!r} is infinite in the new data. Drop those rows or change the values.")
        offset = sum(
            (numbers(evaluator.variable(self.variables[label])) for label in self.offsets),
            np.zeros(len(frame)),
        )
        return (x if self.picks is None else x[:, self.picks]), offset
