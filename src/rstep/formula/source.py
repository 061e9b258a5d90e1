"""The data and names that formulas draw on, and the rows that are complete in them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from rstep.arrays import Bools
from rstep.errors import DataError, warn
from rstep.formula.environment import Environment
from rstep.formula.evaluate import Evaluator
from rstep.formula.frames import Frame
from rstep.formula.functions import SUMMARIES
from rstep.formula.nodes import Node
from rstep.formula.suspects import is_ordinary, refuse_extremes
from rstep.formula.terms import Formula, columns_in, read_formula, update_formula
from rstep.formula.values import Factor, Value, numbers


class Dialect(Protocol):
    """Another engine's spelling and evaluation of variables, for a model that came from statsmodels."""

    def spell(self, variable: Node, /) -> Node: ...

    def evaluate(self, variable: Node, source: "Source", /) -> Value: ...


@dataclass(frozen=True, eq=False)
class Source:
    frame: Frame
    environment: Environment = field(default_factory=Environment)
    dialect: Dialect | None = None
    memory: dict[str, Any] = field(default_factory=dict)
    _values: dict[str, Value] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_values": {}}

    def seeing(self, text: str, names: Mapping[str, Any]) -> "Source":
        """A copy that also knows whichever of `names` a formula's `text` mentions."""
        environment = self.environment.extended(str(text), self.frame, names)
        return replace(self, environment=environment, memory=dict(self.memory), _values=dict(self._values))

    def joined(self, other: "Source") -> "Source":
        """This source, with the columns that only `other` has, if both have the same rows."""
        mine, theirs = self.frame, other.frame
        extra = {name: theirs[name].array for name in theirs.names if name not in mine}
        if not (extra and mine.index.equals(theirs.index)):
            return self
        return replace(self, frame=Frame(pd.concat([mine.data, pd.DataFrame(extra, mine.index)], axis=1)))

    def read(self, text: str) -> Formula:
        return read_formula(text, self.frame.names, self.dialect.spell if self.dialect else None)

    def update(self, formula: Formula, text: str) -> Formula:
        return update_formula(formula, text, self.dialect.spell if self.dialect else None)

    def value(self, label: str, node: Node) -> Value:
        """A variable on all rows: as in R, transforms come before any choice of rows."""
        if label not in self._values:
            if self.dialect:
                self._values[label] = self.dialect.evaluate(node, self)
            else:
                evaluator = Evaluator(self.frame, self.environment, self.memory, learning=True)
                self._values[label] = evaluator.variable(node)
        return self._values[label]

    def gaps(self, variables: Mapping[str, Node], rows: Bools) -> dict[str, Bools]:
        """For each variable that is missing in some of `rows`, the rows where it is."""
        found = {}
        for label, node in variables.items():
            missing = _missing(label, self.value(label, node), rows)
            if missing is None or not (missing := missing & rows).any():
                continue
            if (infinite := _infinite(self.value(label, node)) & rows).any():
                raise DataError(
                    f"{label!r} is infinite in {infinite.sum()} of the rows, first at "
                    f"{self.frame.first(infinite)}. Drop those rows or change the transform."
                )
            if missing.sum() == rows.sum():
                hint = " A summary of incomplete data needs na.rm = TRUE." * any(
                    part.text in SUMMARIES and part.kind == "call" for part in node.walk()
                )
                raise DataError(
                    f"{label!r} has no values in the rows used. Drop it from the data or the formula.{hint}"
                )
            found[label] = missing
            self._warn_if_made(label, node, missing)
        return found

    def idle_gaps(self, label: str, node: Node, rows: Bools) -> dict[str, Bools]:
        """As in R, a subtracted variable still loses its rows. One that is unusable is why it was subtracted."""
        with suppress(DataError):
            if node.kind != "name" or node.text not in self.frame:
                return self.gaps({label: node}, rows)
            missing = self.frame[node.text].isna().to_numpy(dtype=bool) & rows
            if 0 < missing.sum() < rows.sum():
                return {label: missing}
        return {}

    def _warn_if_made(self, label: str, node: Node, missing: Bools) -> None:
        """A row that a transform loses, as ``log`` does a negative number, is not missing in the data."""
        if node.kind != "name" and (inputs := columns_in(node, self.frame)):
            absent = np.any([self.frame[name].isna() for name in inputs], axis=0)
            if count := np.sum(missing & ~absent):
                warn(f"{label!r} is undefined in {count} rows, which are left out.")


def _by_row(flags: Bools) -> Bools:
    return flags if flags.ndim == 1 else np.asarray(flags.any(axis=1))


def _missing(label: str, value: Value, rows: Bools) -> Bools | None:
    """The rows without a finite value, or None if there are none. Refuses numbers that cannot be squared."""
    if isinstance(value, Factor):
        return value.codes < 0
    values = numbers(value)
    if values.ndim == 1 and is_ordinary(np.vdot(values, values), len(values)):
        return None
    finite = np.isfinite(values)
    refuse_extremes(label, values, (finite.T & rows).T)
    return _by_row(~finite)


def _infinite(value: Value) -> Bools:
    return _by_row(np.isinf(value.codes if isinstance(value, Factor) else numbers(value)))
