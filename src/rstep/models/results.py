"""Real statsmodels results, filled in from our own solution and able to predict from R's formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData
from statsmodels.regression import linear_model

from rstep.arrays import Floats
from rstep.errors import DataError, OptionError
from rstep.fit.model import Sample
from rstep.fit.solve import Huber, Solution
from rstep.formula.encoder import Encoder
from rstep.formula.frames import Frame, matrix_frame
from rstep.formula.terms import Term
from rstep.models.origin import Columns, Results


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    has_offset: bool
    """Whether the fit had an ``offset=`` argument, besides any in its formula."""
    offset_name: str | None
    matrix_names: tuple[str, ...] | None

    def __call__(self, data: Any, offset: Any) -> tuple[Floats, Floats, pd.Index]:
        if self.matrix_names is not None and not isinstance(data, pd.DataFrame | pd.Series | dict):
            data = matrix_frame(data, self.matrix_names)
        frame: Frame = self.encoder.frame(data)
        x, shift = self.encoder.encode(frame)
        offset = self.offset_name if offset is None else offset
        if offset is not None:
            shift = shift + (
                float(offset)
                if isinstance(offset, int | float | np.number)
                else frame.vector(offset, "offset")
            )
        elif self.has_offset:
            raise OptionError("The fit's offset was an array, so predict needs offset= for the new rows.")
        return x, shift, frame.index


class Predicting:
    """Makes `predict` and `get_prediction` take raw data and carry the offset, and tests take R's names."""

    model: Any

    def _rows(self, exog: Any, transform: bool, offset: Any) -> tuple[Floats | None, Any, pd.Index | None]:
        if exog is None:
            return None, self.model._shift if offset is None else np.asarray(offset), None
        is_array = isinstance(exog, np.ndarray) and not exog.dtype.names
        if transform and (not is_array or self.model._predictor.matrix_names is not None):
            return self.model._predictor(exog, offset)
        count = len(self.model.exog_names)
        if transform or (x := np.atleast_2d(np.asarray(exog, dtype=float))).shape[1] != count:
            raise DataError(
                f"predict needs a DataFrame, or with transform=False the {count} columns of the design."
            )
        return x, offset, getattr(exog, "index", None) if isinstance(exog, pd.DataFrame) else None

    def remove_data(self) -> None:
        """Remove the arrays of the size of the data, and leave a fit that predicts."""
        # statsmodels 0.14 calls super(self.__class__, self), which never ends in a subclass.
        ours = type(self)
        self.__class__ = ours.__bases__[-1]
        try:
            self.remove_data()
        finally:
            self.__class__ = ours

    def _constraints(self, given: Any) -> Any:
        """Text as matrices. Neither engine would read a name that starts with a bracket."""
        if isinstance(given, list) and given and all(isinstance(each, str) for each in given):
            given = ", ".join(given)
        if not isinstance(given, str):
            return given
        import patsy

        names = [name.replace("(", "\0") if name[:1] == "(" else name for name in self.model.exog_names]
        for name in sorted((name for name in names if name[:1] == "\0"), key=len, reverse=True):
            given = given.replace(name.replace("\0", "("), name)
        found = patsy.DesignInfo(names).linear_constraint(given)
        return found.coefs, found.constants

    def t_test(self, r_matrix: Any, *arguments: Any, **options: Any) -> Any:
        """statsmodels' t test, as of ``"(Intercept) = 2 * x"``."""
        return super().t_test(self._constraints(r_matrix), *arguments, **options)  # type: ignore[misc]

    def wald_test(self, r_matrix: Any, *arguments: Any, **options: Any) -> Any:
        """statsmodels' Wald test, which is also behind ``f_test``."""
        return super().wald_test(self._constraints(r_matrix), *arguments, **options)  # type: ignore[misc]


class PredictingLinear(Predicting):
    """The model has the response less its offset."""

    params: Floats

    def predict(self, exog: Any = None, transform: bool = True, *, offset: Any = None) -> Any:
        """Predict from a frame of new data."""
        x, shift, index = self._rows(exog, transform, offset)
        mean = self.model.predict(self.params, x) + (0 if shift is None else shift)
        return mean if index is None else pd.Series(mean, index)

    @cached_property
    def fittedvalues(self) -> Floats:
        return self.predict()


class _Intervals(PredictingLinear):
    def get_prediction(
        self,
        exog: Any = None,
        transform: bool = True,
        weights: Any = None,
        row_labels: Any = None,
        *,
        offset: Any = None,
    ) -> Any:
        """Predictions with their standard errors and intervals."""
        x, shift, index = self._rows(exog, transform, offset)
        labels = index if row_labels is None else row_labels
        found = linear_model.RegressionResults.get_prediction(self, x, False, row_labels=labels)
        if weights is not None:
            found.var_resid = self.scale / np.asarray(weights)  # type: ignore[attr-defined]
        found.predicted = found.predicted + (0 if shift is None else shift)
        return found


class OLSResults(_Intervals, linear_model.OLSResults):
    """statsmodels' results of OLS, predicting from R's formulas."""


class RegressionResults(_Intervals, linear_model.RegressionResults):
    """statsmodels' results of WLS, predicting from R's formulas."""


class _Solved:
    """A linear model whose solution is known, so that ``fit`` only works out the covariance that is asked for.

    statsmodels' own solver would lose columns that are badly scaled.
    """

    wexog: Floats
    normalized_cov_params: Floats
    _predicting: type
    _solution: Solution | None = None
    """None in the auxiliary models that statsmodels makes of the same class."""
    _pseudo_inverse: Floats | None = None

    @property
    def pinv_wexog(self) -> Floats:
        """As large as the design, and only diagnostics and robust errors need it."""
        if self._pseudo_inverse is None:
            if self._solution is None:
                raise AttributeError("pinv_wexog")
            self._pseudo_inverse = self._solution.root @ (self.wexog @ self._solution.root).T
        return self._pseudo_inverse

    @pinv_wexog.setter
    def pinv_wexog(self, value: Floats | None) -> None:
        self._pseudo_inverse = value

    def fit(self, method: str = "pinv", *arguments: Any, **options: Any) -> Any:
        if self._solution is None:
            return super().fit(method, *arguments, **options)  # type: ignore[misc]
        coefficients, unscaled = self._solution.coefficients, self.normalized_cov_params
        found = self._predicting(self, coefficients, unscaled, 1.0, *arguments, **options)
        found.effects = self._solution.effects
        return linear_model.RegressionResultsWrapper(found)


class OLS(_Solved, linear_model.OLS):
    """statsmodels' OLS."""

    _predicting = OLSResults


class WLS(_Solved, linear_model.WLS):
    """statsmodels' WLS."""

    _predicting = RegressionResults


class _TermData(PandasData):
    """Labels arrays, and describes their terms to ``anova_lm`` and ``wald_test_terms``, only when asked."""

    owners: Sequence[Term]
    index: pd.Index

    @cached_property
    def orig_exog(self) -> pd.DataFrame:
        return pd.DataFrame(self.exog, self.index, self.xnames, copy=False)

    @cached_property
    def orig_endog(self) -> pd.DataFrame:
        return pd.DataFrame(self.endog, self.index, np.atleast_1d(self.ynames), copy=False)

    @property
    def row_labels(self) -> pd.Index:
        return self.index

    @property
    def design_info(self) -> Any:
        from rstep.models.term_slices import term_slices

        return term_slices(self.xnames, self.owners)

    model_spec = design_info


def robust_result(model: Any, coefficients: Floats, kind: Huber) -> Results:
    """The result of an RLM whose solution at a fixed scale is known."""
    from statsmodels.robust.robust_linear_model import RLMResults, RLMResultsWrapper

    model.cov, model.scale = "H1", kind.scale
    model.weights = model.M.weights((model.endog - model.exog @ coefficients) / kind.scale)
    found = getattr(model, "_predicting", RLMResults)(
        model, coefficients, model.normalized_cov_params, kind.scale
    )
    found.fit_history = {"iteration": 1}
    found.fit_options = {"cov": "H1", "scale_est": "fixed", "norm": "HuberT", "conv": "dev"}
    return RLMResultsWrapper(found)


def describe_terms(model: Any, sample: Sample, columns: Columns) -> None:
    """Tell a model, made from arrays and without looking for a constant, what its rows and columns are."""
    data, index, design = model.data, sample.model.source.frame.index, sample.design
    del data.orig_exog, data.orig_endog
    data.__class__, data.owners, data.xnames = _TermData, columns.owners, list(columns.names)
    data.index = index if len(design) == len(index) else index[design.positions]
    label = sample.model.formula.response_label
    data.ynames = label if data.endog.ndim == 1 else [label, "failures"]
    model.formula = model.data.formula = sample.model.formula.text
    if () in columns.owners:
        model.k_constant = model.data.k_constant = 1
        model.data.const_idx = columns.owners.index(())
    model._init_keys.remove("hasconst")


def _linear(sample: Sample, columns: Columns, solution: Solution) -> Results:
    endog, exog, weights = sample.response.y - sample.response.shift, columns.x, sample.response.weights
    model = OLS(endog, exog, hasconst=False) if weights is None else WLS(endog, exog, weights, hasconst=False)
    describe_terms(model, sample, columns)
    model.rank, model._solution = len(solution.kept), solution
    model.normalized_cov_params = solution.unscaled
    if sample.response.counts is not None:  # WLS has no frequency weights.
        model.df_resid = sample.response.n - model.rank
    return model.fit()


def build_result(sample: Sample, columns: Columns, solution: Solution, predictor: Predictor) -> Results:
    """`columns` are those that are not aliased."""
    if solution.kind is None:
        result = _linear(sample, columns, solution)
    else:
        from rstep.models import other_results

        build = other_results.robust if isinstance(solution.kind, Huber) else other_results.generalized
        result = build(sample, columns, solution)
    result.model._predictor, result.model._shift = predictor, sample.response.offset
    result.model._data_attr += ["_shift", "_solution"]
    return result
