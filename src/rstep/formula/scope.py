"""Which terms may enter or leave a model without breaking marginality."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from rstep.errors import OptionError, listed, suggestion
from rstep.formula.algebra import Key
from rstep.formula.terms import Formula, Term


def margins(terms: Sequence[Term]) -> list[Sequence[int]]:
    """For each term, the positions of the other terms that it contains."""
    if max(map(len, terms), default=0) < 2:
        return [()] * len(terms)
    place = {Key(term): i for i, term in enumerate(terms)}

    def inside(term: Term) -> list[int]:
        if 2 ** len(term) > len(place):
            whole = Key(term)
            return [i for key, i in place.items() if key < whole]
        parts = (Key(part) for size in range(1, len(term)) for part in combinations(term, size))
        return [place[part] for part in parts if part in place]

    return [inside(term) if len(term) > 1 else () for term in terms]


class Scope:
    """The terms that must stay, and the formula whose terms may be there."""

    def __init__(self, model: Formula, lower: Iterable[Term] = (), upper: Formula | None = None) -> None:
        self.upper = upper or model
        keys = [Key(term) for term in self.upper.terms]
        self._lower = {Key(term): term for term in lower}
        self._margins = {
            key: tuple(map(keys.__getitem__, inside))
            for key, inside in zip(keys, margins(self.upper.terms), strict=True)
        }
        present = set(map(Key, model.terms))
        if absent := [":".join(term) for key, term in self._lower.items() if key not in present]:
            close = suggestion(absent[0], model.labels)
            raise OptionError(
                f"The lower scope has {listed(absent)}, which the model lacks. Start with them in.{close}"
            )
        if extra := [":".join(term) for term in model.terms if Key(term) not in self._margins]:
            raise OptionError(
                f"The model has {listed(extra)}, which the upper scope lacks. Write '~ . + ...'."
            )

    def droppable(self, model: Formula) -> list[int]:
        """Positions in `model` of the terms that may leave."""
        free = {key: i for i, key in enumerate(map(Key, model.terms)) if key not in self._lower}
        held = {margin for key in free for margin in self._margins[key]}
        return [i for key, i in free.items() if key not in held]

    def addable(self, model: Formula) -> list[Term]:
        """The terms that may enter `model`, as the upper scope spells them."""
        present = set(map(Key, model.terms))
        rows = zip(self.upper.terms, self._margins.items(), strict=True)
        return [
            term
            for term, (key, needs) in rows
            if key not in present and (not needs or present.issuperset(needs))
        ]
