"""A formula as R's ``terms`` sees it: a response, ordered terms, offsets and an intercept."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Protocol

from rstep.errors import FormulaError, LimitError, OptionError
from rstep.formula.algebra import Expansion, is_operation
from rstep.formula.limits import MAX_TERMS
from rstep.formula.nodes import Node, chain, deparse, wrapped
from rstep.formula.parser import parse
from rstep.formula.tokens import python_names

Term = tuple[str, ...]
"""The labels of a term's variables, in the order in which they print."""

_ONE = Node("number", "1")


class Speller(Protocol):
    def __call__(self, variable: Node, /) -> Node:
        """The variable as another formula engine writes it."""


@dataclass(frozen=True, eq=False)
class Formula:
    response: Node | None
    right: Node
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[str, ...]
    variables: Mapping[str, Node]
    """Every variable on the right, by label, even one that is subtracted."""
    swept: frozenset[str] = frozenset()
    """The columns that a ``.`` brought in."""
    as_typed: bool = False
    """Whether an interaction keeps its order. R orders its variables by their first appearance."""

    @cached_property
    def text(self) -> str:
        return deparse(self._tree)

    @cached_property
    def lines(self) -> list[str]:
        return wrapped(self._tree)

    @property
    def _tree(self) -> Node:
        return chain("~", [self.response, self.right]) if self.response else Node("unary", "~", (self.right,))

    @property
    def response_label(self) -> str:
        return deparse(self.response) if self.response else ""

    @cached_property
    def labels(self) -> list[str]:
        return [":".join(term) for term in self.terms]

    def with_terms(self, terms: Iterable[Term], more: Mapping[str, Node] | None = None) -> "Formula":
        """The formula that R's ``update`` writes for these terms; `more` has their new variables."""
        known = {**self.variables, **(more or {})}
        written = sorted(terms, key=len)
        if not self.as_typed:
            new = (label for term in written for label in term)
            written = _in_order(written, [self.response_label, *self.variables, *new])
        written += [(label,) for label in self.offsets]
        variables = {label: known[label] for term in written for label in term}
        nodes = {
            label: _bracketed(node) if node.operators or node.kind == "unary" else node
            for label, node in variables.items()
        }
        products = [chain(":", [nodes[label] for label in term]) for term in written]
        if not self.as_typed and (barred := {label for label in nodes if "|" in label}):
            # R brackets any term with a bar in its text.
            products = [
                node if barred.isdisjoint(term) or node.kind == "paren" else _bracketed(node)
                for term, node in zip(written, products, strict=True)
            ]
        right = chain("+", products or [_ONE])
        if not self.intercept:
            right = chain("-", [right, _ONE])
        del written[len(written) - len(self.offsets) :]
        ordered = written if self.as_typed else _in_order(written, [self.response_label, *variables])
        return replace(self, right=right, terms=tuple(ordered), variables=variables)


def _bracketed(node: Node) -> Node:
    return Node("paren", "", (node,))


def _in_order(terms: Iterable[Iterable[str]], order: Iterable[str]) -> list[Term]:
    place = {label: i for i, label in enumerate(dict.fromkeys(order))}
    return [
        term
        if len(term) == 1 or (len(term) == 2 and place[term[0]] < place[term[1]])
        else tuple(sorted(term, key=place.__getitem__))
        for term in map(tuple, terms)
    ]


def _typed_orders(node: Node) -> Iterable[Term]:
    """The order of the variables in each product, from the innermost outwards."""
    if is_operation(node):
        for child in node.children:
            yield from _typed_orders(child)
        yield tuple(Expansion(node).variables) if node.operators[:1] not in (("+",), ("-",)) else ()


def _build(response: Node | None, right: Node, *, as_typed: bool) -> Formula:
    found = Expansion(right)
    is_offset = {
        label for label, node in found.variables.items() if (node.kind, node.text) == ("call", "offset")
    }
    # As in R, an interaction with an offset is only the offset.
    kept = {label for key in found.keys for label in key & is_offset} if is_offset else ()
    offsets = tuple(label for label in found.variables if label in kept)
    keys = sorted((key for key in found.keys if not key & is_offset), key=len)
    terms = _in_order(keys, [deparse(response) if response else "", *found.variables])
    if as_typed:
        products = [order for order in _typed_orders(right) if order]
        exact = {frozenset(order): order for order in reversed(products)}
        for i, key in enumerate(keys):
            if len(key) > 1:
                order = exact.get(key) or next(order for order in products if key.issubset(order))
                terms[i] = tuple(label for label in order if label in key)
    return Formula(
        response, right, tuple(terms), found.intercept, offsets, found.variables, as_typed=as_typed
    )


def _fill_dots(node: Node, filling: Node, *, inside_calls: bool, bare: bool = True) -> Node:
    """Put `filling` in place of each ``.``, in brackets where R prints them."""
    if node.kind == "dot":
        return filling if bare or filling.kind != "chain" else _bracketed(filling)
    if not (node.children and (inside_calls or is_operation(node))):
        return node
    children = (
        _fill_dots(
            child,
            filling,
            inside_calls=inside_calls,
            bare=node.kind not in ("chain", "unary") or (i == 0 and node.operators[:1] == ("+",)),
        )
        for i, child in enumerate(node.children)
    )
    return node._replace(children=tuple(children))


def _respell(node: Node, speller: Speller) -> Node:
    if not is_operation(node):
        return node if node.kind in ("number", "dot") else speller(node)
    children = tuple(_respell(child, speller) for child in node.children)
    return node._replace(children=children, operators=tuple(op.replace("^", "**") for op in node.operators))


def _sides(text: str, speller: Speller | None) -> tuple[Node | None, Node]:
    if not isinstance(text, str):
        raise OptionError(f"A formula is text such as 'y ~ x + z', not {type(text).__name__}.")
    left, right = parse(text)
    if speller is None:
        return left, right
    return left and _respell(left, speller), _respell(right, speller)


def columns_in(variable: Node, columns: Container[str]) -> set[str]:
    """The columns that `variable` reads, also as in ``y.abs()`` or ``frame["y"]``."""
    found = set()
    for node in variable.walk():
        if node.kind == "name" and node.text in columns:
            found.add(node.text)
        elif node.kind == "python":
            found |= python_names(node.text, strings=True)
        elif node.kind in ("name", "call") and "." in node.text:
            found |= set(node.text.split(".")[: 1 if node.kind == "call" else 2])
    return {name for name in found if name in columns}


def read_formula(text: str, columns: Sequence[str], speller: Speller | None = None) -> Formula:
    """A model formula, in which ``.`` is every column that the response does not use."""
    if speller is None and isinstance(text, str):
        return _read_remembered(text, tuple(columns))
    return _read(text, columns, speller)


def _read(text: str, columns: Sequence[str], speller: Speller | None = None) -> Formula:
    left, right = _sides(text, speller)
    if left is None or left.kind == "dot":
        raise FormulaError("A model needs a response on the left of '~'.", text, (0, 1))
    if left.kind in ("number", "string"):
        raise left.error("This is not a response. A column's name goes in backticks.")
    swept = []
    if dot := next((node for node in right.walk() if node.kind == "dot"), None):
        if len(columns) > MAX_TERMS + 1:
            raise LimitError(
                f"'.' is {len(columns):,} columns, past the limit of {MAX_TERMS:,} terms. Use fewer."
            )
        used = columns_in(parse(text)[0] or left, set(columns))
        swept = [dot._replace(kind="name", text=name) for name in columns if name not in used]
        swept = [speller(node) for node in swept] if speller else swept
        right = _fill_dots(right, chain("+", swept or [_ONE]), inside_calls=False)
    return replace(_build(left, right, as_typed=speller is not None), swept=frozenset(map(deparse, swept)))


_read_remembered = lru_cache(maxsize=16)(_read)


def update_formula(old: Formula, text: str, speller: Speller | None = None) -> Formula:
    """R's ``update.formula``: each ``.`` in `text` is the same side of `old`."""
    left, right = _sides(text, speller)
    if left is not None and old.response is not None:
        left = _fill_dots(left, old.response, inside_calls=True)
    new = _build(left or old.response, _fill_dots(right, old.right, inside_calls=True), as_typed=old.as_typed)
    return new.with_terms(new.terms)
