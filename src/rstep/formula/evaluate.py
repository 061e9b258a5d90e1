"""A variable's syntax tree to its values."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from rstep.errors import DataError, FormulaError, RStepError, suggestion
from rstep.formula.bases import LEARNERS
from rstep.formula.environment import Environment, words
from rstep.formula.frames import Frame
from rstep.formula.functions import BINARY, CONSTANTS, FUNCTIONS, UNARY
from rstep.formula.nodes import Node, deparse
from rstep.formula.values import Factor, Logical, Matrix, Value, WrongKind, from_column, numbers, to_pandas

_PANDAS = (pd.Series, pd.DataFrame, pd.api.extensions.ExtensionArray)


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
            return self._value(node)
        with np.errstate(all="ignore"):
            value = self._value(node)
        if isinstance(value, list | tuple):
            value = from_column(np.array(value))
        inner = value.codes if isinstance(value, Factor) else getattr(value, "values", value)
        if isinstance(inner, np.ndarray) and inner.shape[:1] == (len(self.frame),) and inner.ndim <= 2:
            return value
        if node.kind == "name":
            raise self._unknown(node)
        raise node.error(f"This does not give one value for each of the {len(self.frame)} rows.")

    def _unknown(self, node: Node) -> FormulaError:
        return node.error(f"The data have no column {node.text!r}.{suggestion(node.text, self.frame.names)}")

    def _value(self, node: Node) -> Any:
        try:
            value = self._evaluate(node)
            if isinstance(value, _PANDAS) or (isinstance(value, np.ndarray) and value.ndim):
                value = from_column(value)
        except RStepError:
            raise
        except WrongKind as error:
            raise DataError(f"Cannot use {deparse(node)!r}: {error}.") from None
        except Exception as error:  # The caller's own code may raise anything.
            reason = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise node.error(f"Cannot evaluate {deparse(node)!r}: {reason.rstrip('.')}.") from None
        if isinstance(value, Factor):
            known = self.memory.setdefault("levels of " + deparse(node), value.levels)
            if known != value.levels:
                labels = set(Factor(value.codes, known).labels)
                new = [v for v, label in zip(value.levels, value.labels, strict=True) if label not in labels]
                value = value.recoded([*known, *new])
        elif node.kind in ("call", "python") and isinstance(value, float | np.number):
            value = self.memory.setdefault("value of " + deparse(node), value)
        return value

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
            case "chain":
                value = self._value(node.children[0])
                for operator, operand in zip(node.operators, node.children[1:], strict=True):
                    value = BINARY[operator](value, self._value(operand))
                return value
            case "call":
                return self._call(node)
            case "python":
                return self._python(node.text)
        raise node.error("This cannot stand here.")

    def _name(self, node: Node) -> Any:
        if node.text in self.frame:
            if self.learning:
                self.memory["column " + node.text] = True
            return self.frame[node.text]
        if "column " + node.text in self.memory:
            raise self._unknown(node)
        if node.text in CONSTANTS and node.text not in self.environment:
            return CONSTANTS[node.text]
        try:
            found = self._object(node.text)
        except (KeyError, AttributeError):
            raise self._unknown(node) from None
        if isinstance(found, ModuleType) or (callable(found) and not hasattr(found, "code_with_intercept")):
            raise self._unknown(node)
        if isinstance(found, pd.Series) and (len(found) >= len(self.frame) or not self.learning):
            return self.frame.aligned(found, repr(node.text))
        return found.copy() if isinstance(found, np.ndarray) else found

    def _object(self, dotted: str) -> Any:
        """Something of the caller's, or an attribute of a column such as ``x.mean``."""
        first, *attributes = dotted.split(".")
        if first not in self.frame or not attributes or attributes == ["T"]:
            return self.environment.resolve(dotted)
        found = self._column(first)
        for attribute in attributes:
            found = getattr(found, attribute)
        return found

    def _column(self, name: str) -> pd.Series:
        """A column for Python code: a copy, with small and nullable numbers widened."""
        column = self.frame[name]
        if column.dtype.kind not in "fiu":
            return column.copy()
        return column.astype(np.int64 if column.dtype.kind != "f" and not column.hasnans else float).copy()

    def _python(self, code: str) -> Any:
        import patsy.builtins

        names = {word: self._column(word) for word in words(code) if word in self.frame}
        given = {**vars(patsy.builtins), "np": np, "pd": pd, "Q": self._column, **self.environment}
        return eval(code, given | names)

    def _call(self, node: Node) -> Any:
        name = node.text.removeprefix("splines::").removeprefix("stats::")
        positional = [child for child in node.children if child.kind != "keyword"]
        named = {child.text: child.children[0] for child in node.children if child.kind == "keyword"}
        if callable(self.environment.get(name)) or not (
            name in FUNCTIONS or name in LEARNERS or name == "cbind"
        ):
            return self._foreign_call(node, positional, named)
        arguments = [self._value(child) for child in positional]
        keywords = {key.replace(".", "_"): self._value(child) for key, child in named.items()}
        if name == "cbind":
            suffixes = [child.text if child.kind == "name" else "" for child in positional]
            return Matrix(
                np.column_stack([*map(numbers, [*arguments, *keywords.values()])]), (*suffixes, *named)
            )
        if name in LEARNERS:
            return LEARNERS[name](self.memory.setdefault(deparse(node), {}), *arguments, **keywords)
        if name in ("factor", "ordered") and "labels" in keywords and len(arguments) == 1:
            # Labels go to levels by position, so new data must have the levels that the first data had.
            levels = FUNCTIONS["factor"](arguments[0]).levels
            keywords.setdefault("levels", self.memory.setdefault(deparse(node), levels))
        return FUNCTIONS[name](*arguments, **keywords)

    def _foreign_call(self, node: Node, positional: list[Node], named: dict[str, Node]) -> Any:
        try:
            function: Callable[..., Any] = self._object(node.text)
        except (KeyError, AttributeError):
            close = suggestion(node.text, [*FUNCTIONS, *LEARNERS, *self.environment])
            raise node.error(f"There is no function {node.text!r}.{close}") from None
        arguments = [self._argument(child) for child in positional]
        keywords = {key: self._argument(child) for key, child in named.items()}
        if not hasattr(function, "__patsy_stateful_transform__"):
            return function(*arguments, **keywords)
        if (key := deparse(node)) not in self.memory:
            transform = function.__patsy_stateful_transform__()
            transform.memorize_chunk(*arguments, **keywords)
            transform.memorize_finish()
            self.memory[key] = Environment(transform=transform)  # An environment can pickle it.
        return self.memory[key]["transform"].transform(*arguments, **keywords)

    def _argument(self, node: Node) -> Any:
        if node.kind == "name" and node.text in self.frame:
            return self._column(node.text)
        if node.kind == "name" and callable(self.environment.get(node.text)):
            return self.environment[node.text]
        if node.kind == "name" and node.text in ("float", "int", "str", "bool"):
            return self.environment.resolve(node.text)
        value = self._value(node)
        return (
            to_pandas(value, self.frame.index)
            if isinstance(value, np.ndarray | Logical | Matrix | Factor)
            else value
        )
