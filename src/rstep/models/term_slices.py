"""Which columns each term has, in the form in which ``anova_lm`` and ``wald_test_terms`` ask the engine for it."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import patsy

from rstep.formula.terms import Term
from rstep.models.engines import patsy_is_current


class _ForFormulaic:
    """As much of a ``ModelSpec`` as those functions use."""

    def __init__(self, names: Sequence[str], slices: dict[Term, slice]) -> None:
        from formulaic.parser import types

        self.model_spec, self.column_names = self, names
        self.terms = [types.Term(map(types.Factor, term or ("1",))) for term in slices]
        self._slices = dict(zip(map(str, self.terms), slices.values(), strict=True))

    def get_slice(self, term: Any) -> slice:
        return self._slices[str(term)]


def term_slices(names: Sequence[str], owners: Sequence[Term]) -> Any:
    slices, start = {}, 0
    for term, columns in groupby(owners):
        slices[term] = slice(start, start := start + len(list(columns)))
    if not patsy_is_current():
        return _ForFormulaic(names, slices)
    info = patsy.DesignInfo(list(names))
    info.term_slices = OrderedDict(
        (patsy.Term([patsy.LookupFactor(label) for label in term]), part) for term, part in slices.items()
    )
    info.term_name_slices = OrderedDict((term.name(), part) for term, part in info.term_slices.items())
    return info
