"""Which factors of a term get contrasts, and which get a column for every level."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

from rstep.formula.algebra import Key
from rstep.formula.terms import Term

Piece = tuple[tuple[str, bool], ...]
"""A product of variables, each with whether it has a column for every level. The intercept is ``()``."""

IsFactor = Callable[[str], bool]


def r_coding(terms: Sequence[Term], intercept: bool, is_factor: IsFactor) -> list[list[Piece]]:
    """R gives a factor contrasts when the rest of its term is contained in an earlier term.

    Without an intercept, the first factor in the model has all its levels.
    """
    if intercept and all(len(term) == 1 for term in terms):
        return [[((term[0], False),)] for term in terms]
    earlier: dict[str, set[int]] = defaultdict(set)
    needs_constant = not intercept
    coded = []
    for i, term in enumerate(terms):
        piece = []
        for label in term:
            full = False
            if is_factor(label):
                rest = [earlier[other] for other in term if other != label]
                full = needs_constant or bool(rest and not set.intersection(*rest))
                needs_constant = False
            piece.append((label, full))
        coded.append([tuple(piece)])
        for label in term:
            earlier[label].add(i)
    return coded


def patsy_coding(terms: Sequence[Term], intercept: bool, is_factor: IsFactor) -> list[list[Piece]]:
    """patsy and formulaic give a term whatever the earlier terms leave out of its full span."""
    seen = {Key()} if intercept else set()
    coded = []
    for term in terms:
        factors = [label for label in term if is_factor(label)]
        without = (gone for size in range(len(factors), -1, -1) for gone in combinations(factors, size))
        parts = [[label for label in term if label not in gone] for gone in without]
        coded.append([tuple((label, False) for label in part) for part in parts if Key(part) not in seen])
        seen.update(map(Key, parts))
    return coded
