"""Tokens to a syntax tree, by precedence climbing over R's grammar.

Python's spellings that R has no use for (``**``, ``//``, ``%``, ``~x``, lists) are part of the grammar.
Anything else inside a call, such as a lambda or a subscript, is kept as Python source if Python parses it.
"""

import ast
from itertools import accumulate, pairwise

from rstep.digits import format_number
from rstep.errors import FormulaError, LimitError
from rstep.formula.limits import MAX_NESTING
from rstep.formula.nodes import Node
from rstep.formula.tokens import CONSTANTS, Token, tokenize, unquote

_LEVELS = ("| ||", "& &&", "", "< > <= >= == !=", "+ -", "* / // %", "%in% %% %/%", ":", "", "^ **")
_PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS) for operator in group.split()}
_PREFIX = {"!": 2, "+": 8, "-": 8, "~": 8}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_HINTS = {word: f"Write {ours} for it." for word, ours in {"and": "&", "or": "|", "in": "%in%"}.items()}
_HINTS |= {"$": "Write the column's name alone.", "=": "The sides are joined by ~, and equality is ==."}
_HINTS |= dict.fromkeys(
    "\u223c\u02dc\u2212\u2013\u2217\u2018\u201c", "It is a typeset symbol: type it again."
)
_DEEPEST_TREE = 3 * MAX_NESTING  # Signs, powers and mixed operators nest without brackets.
_TOO_DEEP = f"The formula is nested more than {MAX_NESTING} deep. Compute the deep part as a column."


def parse(text: str) -> tuple[Node | None, Node]:
    """The two sides of a formula. Text without ``~`` is a right-hand side."""
    parser = _Parser(text)
    left = None if parser.next.text == "~" else parser.side()
    if left is not None and parser.next.kind == "end":
        return None, left
    parser.expect("~", "an operator or '~'")
    right = parser.side()
    parser.expect("", "an operator")
    return left, right


def _in_python(token: Token) -> str:
    if token.kind == "quoted":
        return f"Q({unquote(token.text)!r})"
    return "**" if token.text == "^" else token.text


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, tokenize(text)
        self.position = self.depth = self.calls = 0
        steps = ((token.text in _CLOSING) - (token.text in _CLOSING.values()) for token in self.tokens)
        if max(accumulate(steps)) > MAX_NESTING:
            raise LimitError(_TOO_DEEP)

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def unexpected(self, wanted: str) -> FormulaError:
        token = self.next
        found = "the end of the formula" if token.kind == "end" else repr(token.text)
        message = f"Expected {wanted} but found {found}."
        if token.text in ("`", '"', "'"):
            message = "This quote is never closed."
        elif token.text in _HINTS:
            message += " " + _HINTS[token.text]
        elif token.kind != "end" and token.text not in _PRECEDENCE and token.text not in "~,()[]{}":
            message += " A name with spaces or symbols goes in backticks."
        return FormulaError(message, self.text, (token.start, token.end))

    def expect(self, text: str, wanted: str) -> None:
        if self.next.text != text:
            raise self.unexpected(wanted)
        self.take()

    def node(
        self, first: int, kind: str, text: str, *children: Node, operators: tuple[str, ...] = ()
    ) -> Node:
        span = self.tokens[first].start, self.tokens[self.position - 1].end
        return Node(kind, text, children, operators, self.text, span)

    def side(self) -> Node:
        """An expression shallow enough for any recursive walk."""
        layer = [side := self.expression()]
        for _ in range(_DEEPEST_TREE):
            if not (layer := [child for node in layer for child in node.children]):
                return side
        raise LimitError(_TOO_DEEP)

    def expression(self, floor: int = 0) -> Node:
        self.depth += 1
        if self.depth > _DEEPEST_TREE:
            raise LimitError(_TOO_DEEP)
        first, left = self.position, self.operand()
        while (level := _PRECEDENCE.get(self.next.text, -1)) >= floor:
            operands, operators = [left], []
            while _PRECEDENCE.get(self.next.text) == level:
                operators.append(self.take().text.replace("**", "^"))
                operands.append(self.expression(level + (operators[-1] != "^")))
            left = self.node(first, "chain", "", *operands, operators=tuple(operators))
        self.depth -= 1
        return left

    def operand(self) -> Node:
        first, token = self.position, self.next
        if token.text in _PREFIX and (token.text != "~" or self.calls):
            self.take()
            inner = self.expression(_PREFIX[token.text])
            return self.node(first, "unary", token.text, inner)
        node = self.primary()
        end = self.position
        while self.next.text.startswith(("[", ".")) and self.next.start == self.tokens[self.position - 1].end:
            self.position += self.next.text != "["
            if self.next.text in ("[", "("):
                self.take()
                self.skip(())
                self.position += self.next.kind != "end"
        if self.position > end and (python := self.python(first)):
            return python
        self.position = end
        return node

    def primary(self) -> Node:
        first, token = self.position, self.next
        if token.kind in ("symbol", "end") and token.text not in _CLOSING:
            raise self.unexpected("a term")
        self.take()
        if token.text == "(" or (token.text == "{" and not self.calls):
            inner = self.expression()
            self.expect(_CLOSING[token.text], repr(_CLOSING[token.text]))
            return self.node(first, *(("paren", "") if token.text == "(" else ("call", "I")), inner)
        if token.text == "[":
            return self.node(first, "list", "", *self.arguments("]"))
        if token.kind == "number":
            value = (
                float.fromhex(token.text[:250])
                if "x" in token.text.lower()
                else float(token.text.rstrip("L"))
            )
            whole = token.text.endswith("L") and value.is_integer()
            text = f"{value:.0f}L" if whole else format_number(value, 15)
            return self.node(first, "constant" if text == "Inf" else "number", text)
        if token.kind in ("string", "quoted"):
            return self.node(first, "name" if token.kind == "quoted" else "string", unquote(token.text))
        if token.kind != "name":
            self.position = first
            raise self.unexpected("a term")
        if self.next.text != "(":
            kind = "dot" if token.text == "." else "constant" if token.text in CONSTANTS else "name"
            return self.node(first, kind, token.text)
        self.take()
        arguments = self.arguments(")")
        if token.text == "Q" and [argument.kind for argument in arguments] == ["string"]:
            return self.node(first, "name", arguments[0].text)
        return self.node(first, "call", token.text, *arguments)

    def arguments(self, closing: str) -> list[Node]:
        self.calls += 1
        found = []
        while self.next.text != closing:
            first, token = self.position, self.next
            named = token.kind == "name" and self.tokens[first + 1].text == "="
            self.position += 2 * named
            value = self.argument(closing)
            found.append(self.node(first, "keyword", token.text, value) if named else value)
            self.position += self.next.text == ","
        self.take()
        self.calls -= 1
        return found

    def argument(self, closing: str) -> Node:
        first, depth, calls = self.position, self.depth, self.calls
        try:
            value = self.expression()
            if self.next.text not in (",", closing):
                raise self.unexpected(f"',' or {closing!r}")
        except FormulaError:
            self.position, self.depth, self.calls = first, depth, calls
            self.skip((",",))
            if self.next.text not in (",", closing) or (python := self.python(first)) is None:
                raise
            return python
        return value

    def skip(self, stops: tuple[str, ...]) -> None:
        """Move to the bracket that closes the open one, or to one of `stops` outside inner brackets."""
        depth = 0
        while self.next.kind != "end" and (depth or self.next.text not in (")", "]", "}", *stops)):
            text = self.take().text
            depth += (text in _CLOSING) - (text in _CLOSING.values())

    def python(self, first: int) -> Node | None:
        """The tokens from `first` to here as Python source, in which ``^`` is still a power."""
        tokens = self.tokens[first : self.position]
        if any(a.kind == "name" and b.kind == "quoted" and a.end == b.start for a, b in pairwise(tokens)):
            return None
        code = "".join(
            " " * (i > 0 and token.start > tokens[i - 1].end) + _in_python(token)
            for i, token in enumerate(tokens)
        )
        try:
            ast.parse(code, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        return self.node(first, "python", code)
