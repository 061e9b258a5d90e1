"""The arguments of ``regsubsets`` as a search on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rstep.api import options
from rstep.api.candidates import read_candidates
from rstep.api.subjects import from_either, is_fit
from rstep.criteria import BIC, Criterion, CrossValidated, PValueRule, resolve
from rstep.errors import DataError, LimitError, OptionError
from rstep.fit.model import Sample, draw
from rstep.fit.solve import Huber
from rstep.formula.frames import Frame, matrix_frame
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

    def edge_warning(self, winner: str) -> str:
        nvmax = self.search.max_rank - self.intercept
        reason = f"leaves no room for some term in nvmax={nvmax}" if self.by_term else f"has nvmax={nvmax}"
        return f"{winner} {reason} columns, so a larger one may be better. Raise nvmax."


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
    intercept, really_big = options.flag("intercept", intercept), options.flag("really_big", really_big)
    time_limit = None if time_limit is None else options.amount("time_limit", time_limit)
    is_matrix = not (isinstance(formula, str) or is_fit(formula) or hasattr(formula, "endog"))
    read = _from_matrix if is_matrix else from_either
    model, origin = read(formula, data, family, weights=weights, subset=subset, offset=offset)
    text = (
        "" if is_matrix else " ".join((formula if isinstance(formula, str) else model.formula.text).split())
    )
    if model.formula.intercept and not intercept:
        model = replace(
            model, formula=replace(model.formula, intercept=False).with_terms(model.formula.terms)
        )
    sample = draw(model)
    chosen_criterion = subset_criterion(criterion, sample)
    sample.warn_of_gaps()
    columns = origin.columns(sample)
    forced, groups, margins, forced_out = read_candidates(columns, sample, by_term, force_in, force_out)
    is_big = len(groups) >= _REALLY_BIG or nbest > _REALLY_MANY
    if method == "exhaustive" and is_big and not really_big and time_limit is None:
        raise LimitError(
            f"An exhaustive search of {len(groups)} {'terms' if by_term else 'columns'} with nbest={nbest} "
            "may be slow. Pass really_big=True or a time_limit, or use method='forward'."
        )
    max_rank = len(columns.names)
    if nvmax is not None:
        max_rank = min(max_rank, options.count("nvmax", nvmax, 1) + (() in columns.owners))
    search = SubsetSearch(forced, groups, margins, method, max_rank, nbest)
    call = text and f"regsubsets.formula({text})"
    return Problem(sample, origin, columns, search, forced_out, chosen_criterion, by_term, time_limit, call)
