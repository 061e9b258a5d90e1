"""The origins of models that came from statsmodels, which get back their own class and coefficient names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData
from statsmodels.base.model import Results as _BaseResults

from rstep.arrays import Floats
from rstep.errors import DataError
from rstep.fit.model import Sample
from rstep.fit.solve import Solution
from rstep.formula.environment import Environment
from rstep.formula.frames import as_frame
from rstep.formula.terms import Term
from rstep.models import engines
from rstep.models.dialect import OwnersDialect
from rstep.models.native import Native
from rstep.models.origin import Columns, Results
from rstep.models.recipe import Recipe

_SPEC = (
    "model_spec" if "model_spec" in _BaseResults._transform_predict_exog.__code__.co_names else "design_info"
)


class _PortableData(PandasData):
    """Rebuilds its design from the formula's own names when it is unpickled, and not from the loader's."""

    environment: Environment
    by_patsy: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != _SPEC}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        setattr(
            self,
            _SPEC,
            engines.build(self.formula, self.frame, self.environment, by_patsy=self.by_patsy).spec,
        )


@dataclass(frozen=True)
class _SomeColumns:
    """Takes the place of a result's own transform, when it has only some of its formula's columns."""

    data: _PortableData
    only: Sequence[int]

    def __call__(self, exog: Any, transform: bool = True) -> tuple[Floats | None, pd.Index | None]:
        if exog is None or not transform:
            return exog if exog is None else np.atleast_2d(exog), None
        frame, data = as_frame(exog), self.data
        built = engines.build(getattr(data, _SPEC), frame, data.environment, by_patsy=data.by_patsy)
        x = np.full((len(frame), len(self.only)), np.nan)
        x[built.kept] = np.asarray(built.exog)[:, list(self.only)]
        return x, frame.index


def _empty(sample: Sample, solution: Solution) -> Results:
    """statsmodels has no model without columns."""
    return Native().result(sample, Native().columns(sample), solution)


@dataclass(frozen=True)
class FromFormula:
    recipe: Recipe

    def columns(self, sample: Sample) -> Columns:
        source, formula = sample.model.source, sample.model.formula
        dialect = source.dialect
        assert isinstance(dialect, OwnersDialect)
        if not (formula.terms or formula.intercept):
            return Native().columns(sample)
        built = engines.build(formula.text, source.frame.data, source.environment, by_patsy=dialect.by_patsy)
        used = sample.model.rows[built.kept]
        if used.sum() != len(sample.design):
            raise DataError(
                f"statsmodels finds missing values in {formula.text!r} where we do not. Drop those rows."
            )
        terms = {frozenset(term): term for term in formula.terms}
        owners: list[Term] = [()] * built.exog.shape[1]
        for codes, part in engines.term_columns(built.spec):
            labels = tuple(map(dialect.label, codes))
            owners[part] = [terms.get(frozenset(labels), labels)] * len(owners[part])
        assert built.endog is not None
        built = built._replace(endog=pd.DataFrame(built.endog)[used], exog=pd.DataFrame(built.exog)[used])
        return Columns(built.exog.to_numpy(dtype=float), list(built.exog.columns), owners, built)

    def result(self, sample: Sample, columns: Columns, solution: Solution) -> Results:
        if not columns.names:
            return _empty(sample, solution)
        built, recipe, ours = columns.maker, self.recipe.for_solution(solution), sample.model
        exog = pd.DataFrame(columns.x, built.exog.index, columns.names)
        model = recipe.model(built.endog, exog, ours.rows)
        data = model.data
        data.__class__, data.environment, data.by_patsy = (
            _PortableData,
            ours.source.environment,
            engines.is_patsy(built.spec),
        )
        data.formula, data.frame = ours.formula.text, ours.source.frame.data.copy(deep=False)
        data.missing_row_idx = np.flatnonzero(~ours.rows).tolist()
        setattr(data, _SPEC, built.spec)
        result = recipe.fit(model, ours.rows, solution)
        if ours.only is None:
            model.formula = ours.formula.text
        else:
            result._results._transform_predict_exog = _SomeColumns(data, ours.only)
        return result


@dataclass(frozen=True)
class FromArrays:
    recipe: Recipe
    labels: dict[str, Any]
    """The owner's label of each column, by our name for it, in the owner's order."""
    constant: str | None
    responses: Sequence[str]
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
        y = np.array(
            getattr(value := sample.design.on_rows(formula.response_label, formula.response), "values", value)
        )
        labels = [self.labels.get(name, name) for name in columns.names]
        index = sample.model.source.frame.index[rows]
        if self.is_pandas:
            names = (
                self.responses if y.ndim == 2 or formula.response.kind == "name" else [formula.response_label]
            )
            model = recipe.model(pd.DataFrame(y, index, names), pd.DataFrame(columns.x, index, labels), rows)
        else:
            model = recipe.model(y, columns.x, rows)
            model.data.xnames[: len(labels)] = labels
        return recipe.fit(model, rows, solution)
