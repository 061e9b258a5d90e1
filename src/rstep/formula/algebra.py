"""The operators of a right-hand side, which work on ordered sets of terms (Wilkinson and Rogers 1973)."""

from collections.abc import Iterable

from rstep.errors import LimitError
from rstep.formula.limits import MAX_TERMS
from rstep.formula.nodes import Node, deparse

Key = frozenset[str]
_Terms = dict[Key, None]
_OPERATORS = frozenset({"+", "-", "*", "/", ":", "^", "**", "%in%"})


def is_operation(node: Node) -> bool:
    """Whether `node` combines terms. Anything else is a variable or a constant."""
    if node.kind == "chain":
        return _OPERATORS.issuperset(node.operators)
    return node.kind == "paren" or (node.kind == "unary" and node.text in "+-")


def _too_many() -> LimitError:
    return LimitError(
        f"The formula expands to more than {MAX_TERMS:,} terms. Use fewer columns or a lower power."
    )


def _crossed(left: Iterable[Key], right: _Terms) -> _Terms:
    terms: _Terms = {}
    for count, key in enumerate(left):
        terms.update(dict.fromkeys([key | other for other in right]))
        if len(terms) > MAX_TERMS or count * len(right) > 20 * MAX_TERMS:
            raise _too_many()
    return terms


class Expansion:
    """The terms, intercept and variables of one right-hand side."""

    def __init__(self, right: Node) -> None:
        self.intercept = True
        self.variables: dict[str, Node] = {}
        self.keys = list(self._expand(right, True))

    def _expand(self, node: Node, adding: bool) -> _Terms:
        if node.kind in ("number", "constant"):
            if node.text not in ("0", "1", "TRUE", "FALSE", "NULL"):
                raise node.error("The only numbers that are terms are 0 and 1. Arithmetic goes inside I().")
            if node.text != "NULL":
                self.intercept = (node.text in ("1", "TRUE")) == adding
            return {}
        if node.kind in ("string", "list"):
            raise node.error("This is not a term. A column's name goes in backticks, not in quotes.")
        if not is_operation(node):
            label = deparse(node)
            self.variables.setdefault(label, node)
            return {frozenset([label]): None}
        negated = node.text == "-"
        terms = self._expand(node.children[0], adding != negated)
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            terms = self._apply(terms, operator, operand, adding)
            if len(terms) > MAX_TERMS:
                raise _too_many()
        return {} if negated else terms

    def _apply(self, left: _Terms, operator: str, operand: Node, adding: bool) -> _Terms:
        if operator in ("^", "**"):
            return _power(left, operand)
        right = self._expand(operand, adding != (operator == "-"))
        if operator == "+":
            left.update(right)
        elif operator == "-":
            for key in right:
                left.pop(key, None)
        elif operator == ":":
            return _crossed(left, right)
        elif operator == "%in%":
            return _crossed(left, {Key().union(*right): None})
        elif left:
            left |= (
                right | _crossed(left, right) if operator == "*" else _crossed([Key().union(*left)], right)
            )
        return left


def _power(base: _Terms, exponent: Node) -> _Terms:
    power = float(exponent.text.rstrip("L")) if exponent.kind == "number" else 0.0
    if power < 1 or not power.is_integer():
        raise exponent.error(
            "The power of a set of terms is a whole number from 1. Arithmetic goes inside I()."
        )
    terms = base
    for _ in range(int(power) - 1):
        before, terms = terms, _crossed(base, terms)
        if len(terms) == len(before):
            break
    return terms
