"""The results of GLMs and robust fits, apart from the linear ones since statsmodels is slow to import."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import generalized_linear_model as glm
from statsmodels.robust import norms, robust_linear_model

from rstep.fit.families import Binomial, Family, NegativeBinomial
from rstep.fit.model import Sample
from rstep.fit.solve import Huber, Solution
from rstep.models.families import to_statsmodels
from rstep.models.origin import Columns, Results
from rstep.models.results import Predicting, PredictingLinear, describe_terms, robust_result


class GLMResults(Predicting, glm.GLMResults):
    """statsmodels' results of a GLM, predicting from R's formulas."""

    def predict(self, exog: Any = None, transform: bool = True, offset: Any = None, **options: Any) -> Any:
        """Predict the mean, or with ``which="linear"`` the linear predictor, from a frame of new data."""
        x, shift, index = self._rows(exog, transform, offset)
        found = self.model.predict(self.params, x, offset=shift, **options)
        return found if index is None else pd.Series(found, index)

    def get_prediction(
        self,
        exog: Any = None,
        exposure: Any = None,
        offset: Any = None,
        transform: bool = True,
        **options: Any,
    ) -> Any:
        """Predictions with their standard errors and intervals."""
        x, shift, index = self._rows(exog, transform, offset)
        # With `which`, statsmodels ignores transform=False if the model has a formula.
        plain = copy(self)
        plain.model = copy(self.model)
        del plain.model.formula
        return glm.GLMResults.get_prediction(
            plain, x, exposure, shift, False, **{"row_labels": index} | options
        )


class RLMResults(PredictingLinear, robust_linear_model.RLMResults):
    """statsmodels' results of an RLM, predicting from R's formulas."""

    @property
    def resid(self) -> Any:
        return self.model.endog - self.model.predict(self.params)


class _Refitting:
    """Makes the results of ``model.fit()`` predict as those that we made."""

    _predicting: type

    def fit(self, *arguments: Any, **options: Any) -> Any:
        found = super().fit(*arguments, **options)  # type: ignore[misc]
        if hasattr(self, "_predictor"):  # The auxiliary models that statsmodels makes have none.
            found._results.__class__ = self._predicting
        return found


class GLM(_Refitting, glm.GLM):
    """statsmodels' GLM."""

    _predicting = GLMResults

    def initialize(self) -> None:
        # The columns have full rank by R's rule, which unlike statsmodels' does not depend on their units.
        rows, rank = self.exog.shape
        self.wnobs = rows if self.freq_weights is None else self.freq_weights.sum()
        self.df_model, self.df_resid = rank - 1, self.wnobs - rank

    def _fit_irls(self, *arguments: Any, **options: Any) -> Any:
        # The default solver loses columns that are badly scaled.
        solver = {"wls_method": "qr"} if hasattr(self, "_predictor") else {}
        return super()._fit_irls(*arguments, **solver | options)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        with np.errstate(over="ignore"):  # Under separation the odds overflow on their way to the right mean.
            return super().predict(*arguments, **options)


class RLM(_Refitting, robust_linear_model.RLM):
    """statsmodels' RLM."""

    _predicting = RLMResults


def generalized(sample: Sample, columns: Columns, solution: Solution) -> Results:
    family, response = solution.kind, sample.response
    assert isinstance(family, Family)
    y, weights, trials = response.y.copy(), response.weights, response.trials
    if isinstance(family, Binomial) and trials is None and np.any(y * (1 - y)):
        trials = weights
    if trials is not None:  # statsmodels has R's likelihood only when it is told the number of trials.
        y = np.column_stack([y * trials, (1 - y) * trials])
        weights = None if np.array_equal(response.prior, trials) else response.prior / trials
    model = GLM(y, columns.x, to_statsmodels(family), response.offset, var_weights=weights, hasconst=False)
    describe_terms(model, sample, columns)
    estimated = not family.fixed_dispersion
    model.mu = family.link.mean(solution.eta)
    model.scale, model.scaletype = solution.fitted.dispersion, "x2" if estimated else None
    model.weights = response.prior if solution.weights is None else solution.weights
    found = GLMResults(model, solution.coefficients, solution.unscaled, model.scale, use_t=estimated)
    found.method, found.mle_settings = "IRLS", {"wls_method": "qr", "optimizer": "IRLS"}
    found.fit_history, found.converged = {"iteration": abs(solution.iterations)}, solution.iterations > 0
    if isinstance(family, NegativeBinomial):
        found.theta = family.theta
    return glm.GLMResultsWrapper(found)


def robust(sample: Sample, columns: Columns, solution: Solution) -> Results:
    assert isinstance(solution.kind, Huber) and solution.weights is not None
    y, rank = sample.response.y - sample.response.shift, len(solution.kept)
    model = RLM(y, columns.x, norms.HuberT(solution.kind.c), hasconst=False)
    describe_terms(model, sample, columns)
    model.normalized_cov_params = solution.unscaled * solution.weights[0]
    model.df_model, model.df_resid = float(rank - 1), float(len(y) - rank)
    return robust_result(model, solution.coefficients, solution.kind)
