"""Which columns a subset search is free to choose, and which go together."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rstep.errors import OptionError, listed, suggestion
from rstep.fit.model import Sample
from rstep.fit.records import Group
from rstep.formula.algebra import Key
from rstep.formula.scope import margins
from rstep.formula.terms import Term
from rstep.formula.tokens import spell_name
from rstep.models.origin import Columns


class Candidates(NamedTuple):
    forced: list[int]
    """The intercept, and then the columns forced in."""
    groups: list[Group]
    margins: list[list[int]]
    """The groups that each group needs."""
    forced_out: list[int]


def read_candidates(
    columns: Columns, sample: Sample, by_term: bool, force_in: Any, force_out: Any
) -> Candidates:
    """Forcing a term in brings its margins, and forcing one out takes the terms that need it."""
    units, needs = _units(columns, sample, by_term)
    inside = _chosen("force_in", force_in, columns, units)
    outside = _chosen("force_out", force_out, columns, units)
    inside = sorted({*inside, *(j for i in inside for j in needs[i])})
    outside = [i for i in range(len(units)) if not {i, *needs[i]}.isdisjoint(outside)] if outside else []
    if both := set(inside) & set(outside):
        raise OptionError(
            f"force_in and force_out both take {listed(columns.names[units[i][0]] for i in both)}."
        )
    if by_term:
        _check_coding(sample, [columns.owners[unit[0]] for unit in units], needs, inside)
    free = {i: place for place, i in enumerate(sorted(set(range(len(units))) - {*inside, *outside}))}
    if not free:
        raise OptionError(
            "There are no columns left to choose from. Name more in the formula, or force fewer."
        )
    constant = [j for j, owner in enumerate(columns.owners) if not owner]
    return Candidates(
        [*constant, *(j for i in inside for j in units[i])],
        [tuple(units[i]) for i in free],
        [[free[j] for j in needs[i] if j in free] for i in free],
        [j for i in outside for j in units[i]],
    )


def _units(columns: Columns, sample: Sample, by_term: bool) -> tuple[list[list[int]], list[Sequence[int]]]:
    """The columns of each unit, and the units that each needs."""
    if not by_term:
        units = [[j] for j, owner in enumerate(columns.owners) if owner]
        return units, [()] * len(units)
    owned: dict[Key, list[int]] = {Key(term): [] for term in sample.model.formula.terms}
    for j, owner in enumerate(columns.owners):
        if owner:
            owned[Key(owner)].append(j)
    units = [unit for unit in owned.values() if unit]
    return units, margins([columns.owners[unit[0]] for unit in units])


def _chosen(what: str, given: Any, columns: Columns, units: Sequence[Sequence[int]]) -> list[int]:
    """The units, which are columns or terms, picked by name, by position from 1, or by truth values."""
    if given is None:
        return []
    items = list(given) if pd.api.types.is_list_like(given) else [given]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(units):
            raise OptionError(
                f"{what} has {len(items)} truth values, but there are {len(units)} to choose from."
            )
        return [i for i, item in enumerate(items) if item]
    known: dict[str, list[int]] = {}
    for i, unit in enumerate(units):
        term = columns.owners[unit[0]]
        for label in {":".join(term), ":".join(reversed(term))}:
            known.setdefault(label, []).append(i)
    known |= {columns.names[unit[0]]: [i] for i, unit in enumerate(units) if len(unit) == 1}
    chosen = []
    for item in items:
        if isinstance(item, Integral):
            if not 1 <= int(item) <= len(units):
                raise OptionError(f"{what} counts from 1 to {len(units)}, as in R, so it cannot have {item}.")
            chosen.append(int(item) - 1)
        elif found := known.get(str(item)) or known.get(spell_name(str(item))):
            chosen += found
        else:
            raise OptionError(f"{what} has {item!r}, which the model lacks.{suggestion(str(item), known)}")
    return sorted(set(chosen))


def _check_coding(sample: Sample, terms: list[Term], needs: list[Sequence[int]], forced: list[int]) -> None:
    """A term must span the same columns in the smallest model that has it as in the largest."""
    design, formula = sample.design, sample.model.formula
    whole = dict(zip(formula.terms, design.pieces(formula.terms, formula.intercept), strict=True))
    for i, term in enumerate(terms):
        if any(map(design.is_factor, term)):
            present = {terms[j] for j in (*forced, *needs[i], i)}
            least = [each for each in formula.terms if each in present]
            if design.pieces(least, formula.intercept)[least.index(term)] != whole[term]:
                raise OptionError(
                    f"The columns of {':'.join(term)!r} depend on which other terms are in the model, so whole terms "
                    "cannot be searched. Give the formula an intercept and the margins of its interactions."
                )
