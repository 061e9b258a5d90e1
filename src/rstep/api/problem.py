"""The arguments of ``regsubsets`` as a search on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rstep.api import options
from rstep.api.subjects import from_either, is_fit
from rstep.criteria import BIC, Criterion, CrossValidated, PValueRule, resolve
from rstep.errors import DataError, LimitError, OptionError, listed, suggestion
from rstep.fit.model import Sample, draw
from rstep.fit.solve import Huber
from rstep.formula.algebra import Key
from rstep.formula.frames import Frame, matrix_frame
from rstep.formula.scope import margins
from rstep.formula.terms import Term
from rstep.formula.tokens import spell_name
from rstep.models.native import Native
from rstep.models.origin import Columns, Origin, Subject
from rstep.search.judge import require_likelihood, suited
from rstep.search.subsets import SubsetSearch

_REALLY_BIG, _REALLY_MANY = 50, 40


@dataclass(frozen=True)
class Problem:
    sample: Sample
    origin: Origin
    columns: Columns
    search: SubsetSearch
    forced_out: Sequence[int]
    criterion: Criterion
    by_term: bool
    time_limit: float | None
    call: str

    @property
    def intercept(self) -> bool:
        return () in self.columns.owners


def subset_criterion(given: Any, sample: Sample) -> Criterion:
    kind = sample.model.kind
    criterion = suited(resolve(given or ("raic" if isinstance(kind, Huber) else BIC)), kind, sample.response)
    if given is not None:
        require_likelihood(criterion, kind)
    if isinstance(criterion, PValueRule | CrossValidated):
        raise OptionError(
            "That criterion is for step. To choose a size by prediction error, use cross_validate."
        )
    return criterion


def _from_matrix(x: Any, y: Any, family: Any, **more: Any) -> Subject:
    if y is None:
        raise OptionError("regsubsets takes a formula and its data, a matrix and its response, or a fit.")
    data = matrix_frame(x)
    if (
        isinstance(y, pd.Series | pd.DataFrame)
        and not isinstance(x, pd.DataFrame | pd.Series)
        and len(y) == len(data)
    ):
        data = data.set_axis(y.index)
    frame, name = Frame(data), str(getattr(y, "name", None) or "y")
    while name in frame:
        name += "."
    y = frame.aligned(y, "y")
    if y.ndim > 2 or (y.ndim == 2 and y.shape[1] != 1):
        raise DataError(f"y has shape {y.shape}, but must have one value for each row.")
    frame.data.insert(0, name, y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0] if y.ndim == 2 else y)
    subject = from_either(f"{spell_name(name)} ~ .", frame.data, family, **more)
    assert isinstance(subject.origin, Native)
    return subject._replace(origin=replace(subject.origin, matrix_names=tuple(frame.names)))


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


def _check_coding(sample: Sample, terms: list[Term], needs: list[list[int]], forced: list[int]) -> None:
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


def _units(columns: Columns, sample: Sample, by_term: bool) -> tuple[list[list[int]], list[list[int]]]:
    """The columns of each unit, and the units that each needs."""
    if not by_term:
        units = [[j] for j, owner in enumerate(columns.owners) if owner]
        return units, [[] for _ in units]
    owned: dict[Key, list[int]] = {Key(term): [] for term in sample.model.formula.terms}
    for j, owner in enumerate(columns.owners):
        if owner:
            owned[Key(owner)].append(j)
    units = [unit for unit in owned.values() if unit]
    return units, margins([columns.owners[unit[0]] for unit in units])


def read_problem(
    formula: Any,
    data: Any = None,
    *,
    nvmax: int | None = 8,
    nbest: int = 1,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    intercept: bool = True,
    really_big: bool = False,
    by: str = "column",
    family: Any = None,
    criterion: Any = None,
    time_limit: float | None = None,
) -> Problem:
    method = options.choice("method", method, ("exhaustive", "forward", "backward", "seqrep"))
    by_term = options.choice("by", by, ("column", "term")) == "term"
    nbest = options.count("nbest", nbest, 1)
    time_limit = None if time_limit is None else options.amount("time_limit", time_limit)
    is_matrix = not (isinstance(formula, str) or is_fit(formula) or hasattr(formula, "endog"))
    read = _from_matrix if is_matrix else from_either
    model, origin = read(formula, data, family, weights=weights, subset=subset, offset=offset)
    call = (
        ""
        if is_matrix
        else f"regsubsets.formula({formula if isinstance(formula, str) else model.formula.text})"
    )
    if model.formula.intercept and not intercept:
        model = replace(
            model, formula=replace(model.formula, intercept=False).with_terms(model.formula.terms)
        )
    sample = draw(model)
    chosen_criterion = subset_criterion(criterion, sample)
    sample.warn_of_gaps()
    columns = origin.columns(sample)
    units, needs = _units(columns, sample, by_term)
    inside, outside = (
        _chosen("force_in", force_in, columns, units),
        _chosen("force_out", force_out, columns, units),
    )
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
    if (
        method == "exhaustive"
        and not really_big
        and time_limit is None
        and (len(free) >= _REALLY_BIG or nbest > _REALLY_MANY)
    ):
        raise LimitError(
            f"An exhaustive search of {len(free)} {by}s with nbest={nbest} may be slow. "
            "Pass really_big=True or a time_limit, or use method='forward'."
        )
    constant = [j for j, owner in enumerate(columns.owners) if not owner]
    search = SubsetSearch(
        [*constant, *(j for i in inside for j in units[i])],
        [tuple(units[i]) for i in free],
        [[free[j] for j in needs[i] if j in free] for i in free],
        method,
        len(columns.names)
        if nvmax is None
        else min(options.count("nvmax", nvmax, 1) + len(constant), len(columns.names)),
        nbest,
    )
    forced_out = [j for i in outside for j in units[i]]
    return Problem(
        sample,
        origin,
        columns,
        search,
        forced_out,
        chosen_criterion,
        by_term,
        time_limit,
        " ".join(call.split()),
    )
