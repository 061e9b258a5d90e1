"""The operators of a right-hand side, which work on ordered sets of terms (Wilkinson and Rogers 1973)."""

from collections.abc import Iterable

from rstep.errors import LimitError
from rstep.formula.limits import MAX_PRODUCTS, MAX_TERMS
from rstep.formula.nodes import Node, deparse

Key = frozenset[str]
_Terms = dict[Key, None]
_OPERATORS = frozenset({"+", "-", "*", "/", ":", "^", "**", "%in%"})
_NUMBER_HINT = "Arithmetic goes inside I(), and a column's name in backticks."


def is_operation(node: Node) -> bool:
    """Whether `node` combines terms. Anything else is a variable or a constant."""
    if node.kind == "chain":
        return _OPERATORS.issuperset(node.operators)
    return node.kind == "paren" or (node.kind == "unary" and node.text in "+-")


def _summands(node: Node) -> tuple[Node, ...]:
    return node.children if node.operators[:1] == ("+",) else (node,)


def _too_many() -> LimitError:
    return LimitError(
        f"The formula expands to more than {MAX_TERMS:,} terms. Use fewer columns or a lower power."
    )


class Expansion:
    """The terms, intercept and variables of one right-hand side."""

    def __init__(self, right: Node) -> None:
        self.intercept = True
        self.variables: dict[str, Node] = {}
        self._formed = 0
        self.keys = list(self._expand(right, True))

    def _expand(self, node: Node, adding: bool) -> _Terms:
        if node.kind in ("number", "constant"):
            if node.text not in ("0", "1", "TRUE", "FALSE", "NULL"):
                raise node.error("The only numbers that are terms are 0 and 1. " + _NUMBER_HINT)
            if node.text != "NULL":
                self.intercept = (node.text in ("1", "TRUE")) == adding
            return {}
        if node.operators[:1] == ("|",) and any(
            part.kind == "number" for part in _summands(node.children[0])
        ):
            raise node.error("Random effects are not supported. Write the group as a factor.")
        if node.kind in ("string", "list"):
            raise node.error("This is not a term. A column's name goes in backticks, not in quotes.")
        if not is_operation(node):
            self._count(3)  # A variable takes about as long to read as three products do to form.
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
            return self._power(left, operand)
        right = self._expand(operand, adding != (operator == "-"))
        if operator == "+":
            left.update(right)
        elif operator == "-":
            for key in right:
                left.pop(key, None)
        elif operator == ":":
            return self._crossed(left, right)
        elif operator == "%in%":
            return self._crossed(left, {Key().union(*right): None})
        elif left and operator == "*":
            left |= right | self._crossed(left, right)
        elif left:
            left |= self._crossed([Key().union(*left)], right)
        return left

    def _count(self, products: int) -> None:
        self._formed += products
        if self._formed > MAX_PRODUCTS:
            raise LimitError(
                f"Multiplying the formula out forms more than {MAX_PRODUCTS:,} terms, counting repeats. "
                "Use fewer columns or a lower power."
            )

    def _crossed(self, left: Iterable[Key], right: _Terms) -> _Terms:
        terms: _Terms = {}
        for key in left:
            self._count(len(right))
            terms.update(dict.fromkeys([key | other for other in right]))
            if len(terms) > MAX_TERMS:
                raise _too_many()
        return terms

    def _power(self, base: _Terms, exponent: Node) -> _Terms:
        power = float(exponent.text.rstrip("L")) if exponent.kind == "number" else 0.0
        if power < 1 or not power.is_integer():
            raise exponent.error(
                "The power of a set of terms is a whole number from 1. Arithmetic goes inside I()."
            )
        terms = base
        for _ in range(int(power) - 1):
            before, terms = terms, self._crossed(base, terms)
            if len(terms) == len(before):
                break
        return terms
