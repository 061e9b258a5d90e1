"""The syntax tree of a formula, and its text as R prints it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rstep.errors import FormulaError, Span
from rstep.formula.tokens import quote, spell_name

_TIGHT = frozenset({"/", "^", ":", "%%", "%/%"})
_BRACKETS = {"call": ("(", ")"), "paren": ("(", ")"), "list": ("[", "]")}
_WRAP_AFTER = 60


class Node(NamedTuple):
    """One piece of syntax.

    The leaves are ``name``, ``number``, ``string``, ``constant``, ``dot`` and ``python`` (source text).
    The others are ``call``, ``keyword``, ``unary``, ``paren``, ``list`` and ``chain``. A chain is a whole
    run of operators of one precedence, so that a sum of thousands of terms is wide and not deep.
    """

    kind: str
    text: str = ""
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    source: str = ""
    span: Span | None = None

    def error(self, message: str) -> FormulaError:
        return FormulaError(message, self.source, self.span)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def chain(operator: str, operands: Sequence[Node]) -> Node:
    """`operands` joined by one operator."""
    if len(operands) == 1:
        return operands[0]
    return Node("chain", "", tuple(operands), (operator,) * (len(operands) - 1))


_spell_name = lru_cache(maxsize=1 << 16)(spell_name)


class _Writer:
    """R breaks a line at the first spaced operator or comma after it has passed a width in bytes."""

    def __init__(self, *, wrap: bool) -> None:
        self.wrap = wrap
        self.lines: list[str] = []
        self.line = ""

    def may_break(self, depth: int) -> bool:
        if not self.wrap or len(self.line.encode(errors="replace")) <= _WRAP_AFTER:
            return False
        self.lines.append(self.line)
        self.line = "    " * min(depth, 4) + "  " * max(depth - 4, 0)
        return True

    def write(self, node: Node, depth: int = 0) -> None:
        if node.kind == "name":
            self.line += _spell_name(node.text)
        elif node.operators == (":",):  # The commonest chain, spared the loop.
            self.write(node.children[0], depth)
            self.line += ":"
            self.write(node.children[1], depth)
        elif node.kind == "chain":
            self.write(node.children[0], depth)
            for operator, operand in zip(node.operators, node.children[1:], strict=True):
                tight = operator in _TIGHT
                self.line += operator if tight else f" {operator} "
                self.write(operand, depth + (not tight and self.may_break(depth + 1)))
        elif node.kind in _BRACKETS:
            opening, closing = _BRACKETS[node.kind]
            self.line += node.text + opening
            inner = depth
            for i, child in enumerate(node.children):
                self.line += ", " * (i > 0)
                if i and self.may_break(depth + 1):
                    inner = depth + 1
                self.write(child, inner)
            self.line += closing
        elif node.kind in ("unary", "keyword"):
            self.line += node.text + " = " * (node.kind == "keyword")
            self.write(node.children[0], depth)
        else:
            self.line += quote(node.text, '"') if node.kind == "string" else node.text


def deparse(node: Node) -> str:
    """The text of `node` on one line."""
    if node.kind == "name":
        return _spell_name(node.text)
    writer = _Writer(wrap=False)
    writer.write(node)
    return writer.line


def wrapped(node: Node) -> list[str]:
    """The lines into which R breaks `node`."""
    writer = _Writer(wrap=True)
    writer.write(node)
    return [*writer.lines, writer.line]
