"""A model as the user described it, and the one set of rows on which it and its neighbours are fitted."""

from dataclasses import dataclass, replace

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, listed, warn
from rstep.fit.records import Response
from rstep.fit.response import is_two_counts, read_response
from rstep.fit.solve import Kind
from rstep.formula.design import Design
from rstep.formula.source import Source
from rstep.formula.terms import Formula
from rstep.formula.values import numbers


@dataclass(frozen=True, eq=False)
class Model:
    """The arrays have one entry for each row of the source's frame, with NaN for missing."""

    source: Source
    formula: Formula
    kind: Kind
    rows: Bools
    """The rows that may be used."""
    weights: Floats | None = None
    offset: Floats | None = None
    counts: Floats | None = None
    """How many identical rows each row stands for."""
    lost: int = 0
    """How many rows are already out of `rows` because of missing values."""
    only: tuple[int, ...] | None = None
    """The columns of the formula's design that are fitted, if not all."""


@dataclass(frozen=True, eq=False)
class Sample:
    model: Model
    """Narrowed to the rows used."""
    design: Design
    response: Response
    gaps: dict[str, int]
    """How many rows each variable has lost."""

    def warn_of_gaps(self) -> None:
        if self.gaps:
            warn(
                f"{self.model.lost} of {self.model.lost + len(self.design)} rows have missing values in "
                f"{listed(self.gaps, 12)}. Every model is fitted to the other {len(self.design)}."
            )

    def with_formula(self, formula: Formula) -> "Sample":
        """The same rows under another formula in scope."""
        return replace(self, model=replace(self.model, formula=formula))


def _gaps(model: Model, formulas: list[Formula]) -> dict[str, Bools]:
    formula, source = model.formula, model.source
    assert formula.response is not None
    used = {formula.response_label: formula.response}
    for each in formulas:
        used |= {label: each.variables[label] for term in each.terms for label in term}
    used |= {label: formula.variables[label] for label in formula.offsets}
    gaps = source.gaps(used, model.rows)
    for label, node in formula.variables.items():
        if label not in used:
            gaps |= source.idle_gaps(label, node, model.rows)
    for name in ("weights", "offset", "counts"):
        vector = getattr(model, name)
        if vector is not None and (missing := np.isnan(vector) & model.rows).any():
            gaps[name] = missing
    return gaps


def draw(model: Model, upper: Formula | None = None) -> Sample:
    """The rows that are complete in `model` and in the terms of `upper`. A row of zero weight is absent."""
    formula, rows = model.formula, model.rows
    assert formula.response is not None
    for vector in (model.weights, model.counts):
        rows = rows if vector is None else rows & (vector != 0)
    if not rows.any():
        raise DataError("There are no rows to fit. Check the data, the subset and the weights.")
    formulas = [formula] if upper is None else [formula, upper]
    gaps = _gaps(replace(model, rows=rows), formulas)
    counts = {label: int(missing.sum()) for label, missing in gaps.items()}
    lost = model.lost
    if gaps:
        missing = np.any(list(gaps.values()), axis=0)
        rows, lost = rows & ~missing, lost + int(missing.sum())
        if not rows.any():
            worst = sorted(counts, key=lambda label: -counts[label])
            raise DataError(
                f"No row is complete: {listed(worst)} have missing values. Drop or fill those columns."
            )
    whole = model.source.value(formula.response_label, formula.response)
    if is_two_counts(whole, model.kind):
        rows = rows & numbers(whole).any(axis=1)
        if not rows.any():
            raise DataError(
                f"The response {formula.response_label!r} has no trials in any row. Check the counts."
            )
    design = Design(model.source, formulas, rows)
    if upper is not None:
        design.check_terms(upper.terms)

    offsets = [numbers(value) for value in design.offset(formula.offsets)]
    weights, offset, repeats = (
        v if v is None else v[rows] for v in (model.weights, model.offset, model.counts)
    )
    offsets += [] if offset is None else [offset]
    if repeats is not None:
        weights = repeats if weights is None else weights * repeats
    prior = Response(np.empty(0), weights, np.sum(offsets, axis=0) if offsets else None, None, repeats)
    value = design.on_rows(formula.response_label, formula.response)
    response = read_response(formula.response_label, value, model.kind, prior)
    return Sample(replace(model, rows=rows, lost=lost), design, response, counts)
