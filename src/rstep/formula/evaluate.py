"""A variable's syntax tree to its values."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from rstep.errors import DataError, RStepError, suggestion
from rstep.formula.bases import LEARNERS
from rstep.formula.columns import for_python, from_column, is_plain
from rstep.formula.environment import Environment
from rstep.formula.faults import failure, unknown_column
from rstep.formula.foreign import in_row_order, run_python, run_stateful
from rstep.formula.frames import Frame, as_array, shape_of
from rstep.formula.functions import BINARY, COMPARISONS, CONSTANTS, FUNCTIONS, UNARY, bind
from rstep.formula.nodes import Node, deparse
from rstep.formula.values import (
    TIMES,
    Factor,
    Logical,
    Matrix,
    Value,
    WrongKind,
    as_factor,
    level_label,
    to_pandas,
)

_PANDAS = (pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray)
_FACTOR_MAKERS = ("factor", "as.factor", "ordered", "as.ordered", "C")


class Evaluator:
    """Evaluates variables on one frame.

    `memory` holds, by the text of each expression, what it learned from the first data it saw: knots, levels,
    or a summary such as ``mean(x)``. An evaluator for new data shares that memory.
    """

    def __init__(
        self, frame: Frame, environment: Environment, memory: dict[str, Any], *, learning: bool
    ) -> None:
        self.frame, self.environment, self.memory, self.learning = frame, environment, memory, learning

    def variable(self, node: Node) -> Value:
        if node.kind == "name" and node.text in self.frame:
            if self.learning and is_plain(column := self.frame.array(self._noted(node.text))):
                return from_column(column)
            return self._value(node)
        with np.errstate(all="ignore"):
            value = self._value(node, whole=True)
        if isinstance(value, Logical) and value.values.ndim == 2:
            value = Matrix.numbered(value.values)
        inner = value.codes if isinstance(value, Factor) else getattr(value, "values", value)
        if isinstance(inner, np.ndarray) and inner.shape[:1] == (len(self.frame),) and inner.ndim <= 2:
            return value
        if node.kind == "name" and not np.ndim(inner):
            raise unknown_column(node, self.frame)
        raise node.error(
            f"This does not give one value for each of the {len(self.frame)} rows. Make it a column of the data."
        )

    def _value(self, node: Node, *, whole: bool = False) -> Any:
        """A list is a column if it is a `whole` variable, and else stays an argument such as knots."""
        try:
            value = self._evaluate(node)
            if whole and (isinstance(value, list | tuple | range) or hasattr(value, "to_list")):
                value = value if isinstance(value, _PANDAS) else as_array(value, repr(deparse(node)))
            if value.ndim if isinstance(value, np.ndarray) else isinstance(value, _PANDAS):
                value = from_column(value)
        except RStepError:
            raise
        except WrongKind as error:
            raise DataError(f"Cannot use {deparse(node)!r}: {error}.") from None
        except Exception as error:  # The caller's own code may raise anything.
            raise failure(node, self.frame, error) from None
        if isinstance(value, Factor) or (not self.learning and "factor " + deparse(node) in self.memory):
            return self._as_learned(deparse(node), value)
        if node.kind in ("call", "python") and isinstance(value, (int, float, np.number, *TIMES)):
            return self.memory.setdefault("value of " + deparse(node), value)
        return value

    def _as_learned(self, label: str, value: Any) -> Any:
        """A factor with the levels and the order that it first had, however new data hold it."""
        if not isinstance(value, Factor):
            if not (isinstance(value, Logical) or (isinstance(value, np.ndarray) and value.ndim == 1)):
                return value
            value = as_factor(value)
        levels, ordered, from_text = self.memory.setdefault(
            "factor " + label, (value.levels, value.ordered, value.from_text)
        )
        if levels is value.levels:
            return value
        known = set(map(level_label, levels))
        new = [level for level in value.levels if level_label(level) not in known]
        return replace(value.recoded([*levels, *new]), ordered=ordered, from_text=from_text)

    def _evaluate(self, node: Node) -> Any:
        match node.kind:
            case "name":
                return self._name(node)
            case "number":
                number = float(node.text.rstrip("L"))
                return int(number) if number.is_integer() and number < 1e5 else number
            case "string":
                return node.text
            case "constant":
                return CONSTANTS[node.text]
            case "paren":
                return self._value(node.children[0])
            case "list":
                return [self._value(child) for child in node.children]
            case "unary":
                return UNARY[node.text](self._value(node.children[0]))
            case "chain" if len(node.operators) > 1 and node.operators[0] in COMPARISONS:
                sides = [
                    self._value(child) for child in node.children
                ]  # 1 < x < 5 means what it does in Python.
                return reduce(
                    BINARY["&"], (BINARY[op](*sides[i : i + 2]) for i, op in enumerate(node.operators))
                )
            case "chain":
                value = self._value(node.children[0])
                for operator, operand in zip(node.operators, node.children[1:], strict=True):
                    value = BINARY[operator](value, self._value(operand))
                return value
            case "call":
                return self._call(node)
            case "python":
                return in_row_order(run_python(node.text, self.frame, self.environment), self.frame.index)
        raise node.error("'.' stands for terms, so it cannot be inside a function. Name the columns.")

    def _noted(self, column: str) -> str:
        """Remember that a name was a column, so that new data must have it too."""
        if self.learning:
            self.memory["column " + column] = True
        return column

    def _name(self, node: Node) -> Any:
        if node.text in self.frame:
            return self.frame.array(self._noted(node.text))
        if "column " + node.text in self.memory:
            raise unknown_column(node, self.frame)
        if node.text in CONSTANTS and node.text not in self.environment:
            return CONSTANTS[node.text]
        try:
            found = self._object(node.text)
        except (KeyError, AttributeError):
            raise unknown_column(node, self.frame) from None
        if isinstance(found, ModuleType) or (callable(found) and not hasattr(found, "code_with_intercept")):
            raise unknown_column(node, self.frame)
        if self.learning and self._is_per_row(found):
            self.memory["rows of " + node.text] = True
        if "rows of " + node.text not in self.memory:
            return found
        if not self.learning and not (
            found.index.equals(self.frame.index)
            if isinstance(found, pd.Series)
            else len(found) == len(self.frame)
        ):
            raise node.error(
                f"{node.text!r} came from outside the data. Give the new data a column of that name."
            )
        return self.frame.aligned(found, repr(node.text))

    def _is_per_row(self, found: Any) -> bool:
        """Whether a variable of the caller's is a column, and not a list of knots or a table to look up."""
        if not isinstance(found, pd.Series | np.ndarray):
            return False
        if isinstance(found, pd.Series) and found.index.nlevels == self.frame.index.nlevels:
            return len(found) == len(self.frame) or bool(self.frame.index.isin(found.index).all())
        return shape_of(found)[:1] == (len(self.frame),)

    def _object(self, dotted: str) -> Any:
        """Something of the caller's, or an attribute of a column such as ``x.mean``."""
        first, *attributes = dotted.split(".")
        if first in self.frame and attributes and attributes != ["T"]:
            with suppress(AttributeError):  # A column may be called np.
                return reduce(getattr, attributes, for_python(self.frame[first]))
        return self.environment.resolve(dotted)

    def _call(self, node: Node) -> Any:
        name = node.text.removeprefix("splines::").removeprefix("stats::").removeprefix("base::")
        positional = [child for child in node.children if child.kind != "keyword"]
        named = {child.text: child.children[0] for child in node.children if child.kind == "keyword"}
        if callable(self.environment.get(name)) or not (
            name in FUNCTIONS or name in LEARNERS or name == "cbind"
        ):
            return self._foreign_call(node, positional, named)
        arguments = [self._value(child) for child in positional]
        if name in _FACTOR_MAKERS and positional and (exact := self._long_integers(positional[0])):
            arguments[0] = exact
        keywords = {key.replace(".", "_"): self._value(child) for key, child in named.items()}
        if name == "cbind":
            names = [child.text if child.kind == "name" else "" for child in positional]
            return bind([*names, *named], [*arguments, *keywords.values()])
        if name in LEARNERS:
            return LEARNERS[name](self.memory.setdefault(deparse(node), {}), *arguments, **keywords)
        if name in ("factor", "ordered") and "labels" in keywords and len(arguments) == 1:
            # Labels go to levels by position, so new data must have the levels that the first data had.
            levels = FUNCTIONS["factor"](arguments[0]).levels
            keywords.setdefault("levels", self.memory.setdefault(deparse(node), levels))
        return FUNCTIONS[name](*arguments, **keywords)

    def _long_integers(self, node: Node) -> Value | None:
        """A column of codes as a factor, if they have more digits than a float keeps apart."""
        if node.kind == "name" and node.text in self.frame:
            column = self.frame[node.text]
            if column.dtype.kind in "iu" and (column.abs() >= 10**15).any():
                return from_column(column.astype("category"))
        return None

    def _foreign_call(self, node: Node, positional: list[Node], named: dict[str, Node]) -> Any:
        try:
            function: Callable[..., Any] = self._object(node.text)
        except (KeyError, AttributeError):
            close = suggestion(node.text, [*FUNCTIONS, *LEARNERS, *self.environment])
            raise node.error(f"There is no function {node.text!r}.{close}") from None
        arguments = [self._argument(child) for child in positional]
        keywords = {key: self._argument(child) for key, child in named.items()}
        if hasattr(function, "__patsy_stateful_transform__"):
            return run_stateful(function, self.memory.setdefault(deparse(node), {}), arguments, keywords)
        if node.text.startswith(
            "contr."
        ):  # R's take the number of levels, which patsy's find for themselves.
            return function()
        return in_row_order(function(*arguments, **keywords), self.frame.index)

    def _argument(self, node: Node) -> Any:
        if node.kind == "name" and node.text in self.frame:
            return for_python(self.frame[self._noted(node.text)])
        if node.kind == "name" and node.text in self.environment:
            found = self.environment[node.text]
            return found if callable(found) else copy(self._name(node))
        if node.kind == "name" and node.text in ("float", "int", "str", "bool"):
            return self.environment.resolve(node.text)
        value = self._value(node)
        return (
            to_pandas(value, self.frame.index)
            if isinstance(value, np.ndarray | Logical | Matrix | Factor)
            else value
        )
