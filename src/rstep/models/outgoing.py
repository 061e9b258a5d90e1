"""The origins of models that came from statsmodels, which get back their own class and coefficient names."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, FormulaError
from rstep.fit.model import Sample
from rstep.fit.solve import Solution
from rstep.formula.environment import Environment
from rstep.formula.frames import as_frame
from rstep.formula.nodes import deparse
from rstep.formula.terms import Term
from rstep.formula.values import Factor, numbers
from rstep.models import engines
from rstep.models.dialect import OwnersDialect, with_categories
from rstep.models.native import Native
from rstep.models.origin import Columns, Results, attach
from rstep.models.recipe import Recipe
from rstep.models.reproduce import spans
from rstep.models.term_slices import term_slices


class _PortableData(PandasData):
    """After unpickling, rebuilds its design from the formula's own names and not from the loader's."""

    environment: Environment
    by_patsy: bool
    owners: Sequence[Term] | None = None
    """The term of each column, if the model has only some of its formula's columns."""

    @cached_property
    def spec(self) -> Any:
        return engines.build(self.formula, self.frame, self.environment, by_patsy=self.by_patsy).spec

    @property
    def design_info(self) -> Any:
        return self.spec if self.owners is None else term_slices(self.xnames[: len(self.owners)], self.owners)

    model_spec = design_info

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "spec"}


@dataclass(frozen=True, eq=False)
class _OwnPrediction:
    """Predicts where statsmodels cannot: from only some of a formula's columns, or after a change of engine."""

    results: Results
    only: Sequence[int]

    def transform(self, exog: Any, transform: bool = True) -> tuple[Floats | None, pd.Index | None]:
        if exog is None or not transform:
            return exog if exog is None else np.atleast_2d(exog), None
        frame, data = as_frame(exog), self.results.model.data
        built = engines.build(data.spec, frame, data.environment, by_patsy=data.by_patsy)
        x = np.full((len(frame), len(self.only)), np.nan)
        x[built.kept] = np.asarray(built.exog)[:, list(self.only)]
        return x, frame.index

    def get_prediction(self, exog: Any = None, *, transform: bool = True, **options: Any) -> Any:
        x, index = self.transform(exog, transform)
        found = type(self.results).get_prediction(self.results, x, transform=False, **options)
        if index is not None and "row_labels" not in options:
            found.row_labels = index
        return found


def _empty(sample: Sample, solution: Solution) -> Results:
    """statsmodels has no model without columns."""
    return Native().result(sample, Native().columns(sample), solution)


def _build(sample: Sample, frame: pd.DataFrame, rows: Bools, by_patsy: bool) -> engines.Built:
    """The matrices that the owner's engine makes of `frame`, on `rows`."""
    text = sample.model.formula.text
    frame = with_categories(frame, sample.model.formula) if by_patsy else frame
    built = engines.build(text, frame, sample.model.source.environment, by_patsy=by_patsy)
    if not built.kept[rows].all():
        raise DataError(f"statsmodels finds missing values in {text!r} where we do not. Drop those rows.")
    used = rows[built.kept]
    return built._replace(endog=pd.DataFrame(built.endog)[used], exog=pd.DataFrame(built.exog)[used])


def _loses_levels(sample: Sample) -> bool:
    formula, source = sample.model.formula, sample.model.source
    values = (source.value(label, formula.variables[label]) for term in formula.terms for label in term)
    return any(
        isinstance(value, Factor) and len(np.unique(value.codes[sample.model.rows])) < len(value.levels)
        for value in values
    )


@dataclass(frozen=True)
class FromFormula:
    recipe: Recipe
    lost: int
    """How many rows the owner's own fit lost to missing values."""

    def columns(self, sample: Sample) -> Columns:
        source, formula, rows = sample.model.source, sample.model.formula, sample.model.rows
        frame, dialect = source.frame.data, source.dialect
        assert isinstance(dialect, OwnersDialect)
        if not (formula.terms or formula.intercept):
            return Native().columns(sample)
        # Transforms learn from all rows, as they did in the search. But a level that went with the scope's
        # incomplete rows would leave a column that means nothing.
        built = _build(sample, frame, rows, dialect.by_patsy)
        if sample.model.lost > self.lost and _loses_levels(sample):
            with suppress(FormulaError, DataError):
                fewer = _build(sample, frame[rows], rows[rows], dialect.by_patsy)
                x, other = fewer.exog.to_numpy(dtype=float), built.exog.to_numpy(dtype=float)
                if x.shape[1] < other.shape[1] and spans(x, other):
                    built, frame = fewer, frame[rows]
        terms = {frozenset(term): term for term in ((), *formula.terms)}
        owners: list[Term] = [()] * built.exog.shape[1]
        for codes, part in engines.term_columns(built.spec):
            if (term := terms.get(frozenset(map(dialect.label, codes)))) is None:
                raise DataError(f"We cannot tell which term {':'.join(codes)!r} is. Compute it as a column.")
            owners[part] = [term] * len(owners[part])
        return Columns(built.exog.to_numpy(dtype=float), list(built.exog.columns), owners, (built, frame))

    def result(self, sample: Sample, columns: Columns, solution: Solution) -> Results:
        if not columns.names:
            return _empty(sample, solution)
        (built, frame), recipe, ours = columns.maker, self.recipe.for_solution(solution), sample.model
        model = recipe.model(built.endog, pd.DataFrame(columns.x, built.exog.index, columns.names), ours.rows)
        data = model.data
        data.__class__ = _PortableData
        data.environment, data.by_patsy = ours.source.environment, engines.is_patsy(built.spec)
        data.formula, data.frame, data.spec = ours.formula.text, frame.copy(deep=False), built.spec
        data.missing_row_idx = np.flatnonzero(~ours.rows).tolist() if len(frame) == len(ours.rows) else []
        result = recipe.fit(model, ours.rows, solution)
        if ours.only is None:
            model.formula = ours.formula.text
        else:
            data.owners = columns.owners
        if ours.only is not None or data.by_patsy != engines.patsy_is_current():
            some = _OwnPrediction(result._results, ours.only or range(len(columns.names)))
            attach(result, _transform_predict_exog=some.transform, get_prediction=some.get_prediction)
        return result


@dataclass(frozen=True)
class FromArrays:
    recipe: Recipe
    labels: dict[str, Any]
    """The owner's label of each column and response, by our name for it, in the owner's order."""
    constant: str | None
    is_pandas: bool

    def columns(self, sample: Sample) -> Columns:
        ours, variables = Native().columns(sample), sample.design.variables
        names = [
            variables[n].text if n in variables and variables[n].kind == "name" else n for n in ours.names
        ]
        if self.constant is not None and sample.model.formula.intercept:
            names[0], ours.x[:, 0] = self.constant, sample.model.source.frame[self.constant].iloc[0]
        place = {name: i for i, name in enumerate(self.labels)}
        order = sorted(range(len(names)), key=lambda j: place.get(names[j], len(place)))
        return Columns(ours.x, names, ours.owners, ours.maker).take(order)

    def result(self, sample: Sample, columns: Columns, solution: Solution) -> Results:
        if not columns.names:
            return _empty(sample, solution)
        formula, rows, recipe = sample.model.formula, sample.model.rows, self.recipe.for_solution(solution)
        assert formula.response is not None
        y = np.array(numbers(sample.design.on_rows(formula.response_label, formula.response)))
        labels = [self.labels.get(name, name) for name in columns.names]
        index = sample.model.source.frame.index[rows]
        if self.is_pandas:
            parts = formula.response.children if y.ndim == 2 else [formula.response]
            names = [
                self.labels.get(part.text, part.text) if part.kind == "name" else deparse(part)
                for part in parts
            ]
            model = recipe.model(pd.DataFrame(y, index, names), pd.DataFrame(columns.x, index, labels), rows)
        else:
            model = recipe.model(y, columns.x, rows)
            model.data.xnames[: len(labels)] = labels
        return recipe.fit(model, rows, solution)
