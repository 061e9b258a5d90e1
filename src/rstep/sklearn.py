"""Feature selectors for scikit-learn."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from rstep.api.features import Features, StepwiseChoice, best_subset
from rstep.arrays import Bools, Floats
from rstep.errors import DataError, MissingExtraError, OptionError, listed
from rstep.threads import one_blas_thread

try:
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtraError(
        "rstep.sklearn needs scikit-learn 1.6 or newer: pip install 'rstep[sklearn]'"
    ) from error

__all__ = ["BestSubsetSelector", "StepwiseSelector"]


def _counts(sample_weight: Any, rows: int) -> Floats | None:
    """Whole weights count rows, as scikit-learn requires. Others say nothing of the sample's size."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=float)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise DataError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise DataError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise DataError("Every sample_weight is zero. At least one weight must be above zero.")
    if (weights != weights.round()).any():
        weights /= weights[weights > 0].mean()
    return None if (weights == 1).all() else weights


def _target(y: Any, used: Any, family: Any) -> tuple[Floats, Any]:
    """The response as numbers, and the family that suits it."""
    try:
        y = y.astype(float)
    except (TypeError, ValueError):
        y = y.astype(str)
    classes, is_text = np.unique(y[used]), y.dtype.kind == "U"
    if len(classes) < 2:
        raise DataError("y has one class or value only, so there is nothing to explain.")
    if is_text and len(classes) > 2:
        raise DataError(f"y has the classes {listed(classes)}. The selectors take numbers or two classes.")
    if len(classes) == 2 and (is_text or family in ("auto", "binomial")):
        return (y == classes[1]).astype(float), {"auto": "binomial", "gaussian": None}.get(family, family)
    return y, None if family in ("auto", "gaussian") else family


class _Selector(SelectorMixin, BaseEstimator):
    family: Any
    n_features_to_select: int | float | None
    support_: Bools

    def _features(self, X: Any, y: Any, sample_weight: Any) -> Features:
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        counts = _counts(sample_weight, len(y))
        y, family = _target(y, slice(None) if counts is None else counts > 0, self.family)
        names = list(getattr(self, "feature_names_in_", ()))
        if len(set(names) - {""}) < X.shape[1]:
            names = [f"x{j}" for j in range(X.shape[1])]
        return Features(X, y, names, counts, family)

    def _size(self) -> int | None:
        wanted: Any = self.n_features_to_select
        count = self.n_features_in_
        if wanted is None:
            return None
        if isinstance(wanted, Integral):
            if 1 <= int(wanted) <= count and not isinstance(wanted, bool):
                return int(wanted)
        elif isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return max(1, int(float(wanted) * count))
        raise OptionError(
            f"n_features_to_select must be None, a count from 1 to n_features={count}, or a share up to 1.0, "
            f"not {wanted!r}."
        )

    def _keep(self, support: Bools) -> Self:
        self.support_, self.n_features_ = support, int(support.sum())
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StepwiseSelector(_Selector):
    """Select features by the search of `rstep.step`, in a linear or logistic model with an intercept.

    Parameters
    ----------
    criterion
        Any criterion of `rstep.step`.
    direction
        ``"forward"`` starts from no features and ``"backward"`` from all. ``"both"`` starts from all, or from
        none if there are too few samples to fit them all.
    n_features_to_select
        A count or a share of the features at which to stop, whether or not the criterion still improves.
        ``"both"`` is then sequential replacement. With None the criterion decides.
    k
        The penalty for each parameter in AIC and AICC.
    family
        As in `rstep.glm`. ``"auto"`` is logistic if y has two values, and otherwise linear.

    Attributes
    ----------
    support_ : ndarray of bool
    ranking_ : ndarray of int
        1 for the selected features. The others count on from 2: the last to leave a backward search first,
        and otherwise the one that would add most to the selected ones.
    n_features_ : int
        How many were selected.
    result_ : statsmodels results
        The fit of the selected features, with ``trace`` and ``anova`` if the criterion decided their number.

    Examples
    --------
    >>> from rstep import datasets
    >>> cement = datasets.load("cement")
    >>> StepwiseSelector().fit(cement.drop(columns="y"), cement["y"]).ranking_.tolist()
    [1, 1, 2, 1]
    """

    def __init__(
        self,
        *,
        criterion: Any = "aic",
        direction: str = "both",
        n_features_to_select: int | float | None = None,
        k: float = 2,
        family: Any = "auto",
    ) -> None:
        self.criterion = criterion
        self.direction = direction
        self.n_features_to_select = n_features_to_select
        self.k = k
        self.family = family

    @one_blas_thread
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search. Whole-number weights repeat rows, and other weights are scaled to a mean of 1."""
        features = self._features(X, y, sample_weight)
        choice = StepwiseChoice(features, self.criterion, self.direction, self.k, self._size())
        self.result_, self.ranking_ = choice.result, choice.ranking
        return self._keep(choice.ranking == 1)


class BestSubsetSelector(_Selector):
    """Select features by the search of `rstep.regsubsets`, in a linear or logistic model with an intercept.

    Parameters
    ----------
    criterion
        Chooses among the best subsets of each size, from 1. ``criteria.cv()`` does so by `rstep.cross_validate`.
    n_features_to_select
        A count or a share of the features, of which the best subset is taken. With None the criterion decides.
    nvmax
        The most features that the criterion may choose. None is all.
    method, really_big, time_limit, n_jobs
        As in `rstep.regsubsets`.
    family
        As in `rstep.glm`. ``"auto"`` is logistic if y has two values, and otherwise linear.

    Attributes
    ----------
    support_ : ndarray of bool
    n_features_ : int
        How many were selected.
    result_ : Subsets or CrossValidation
        The best subset of each size.

    Examples
    --------
    >>> from rstep import datasets
    >>> cement = datasets.load("cement")
    >>> BestSubsetSelector().fit(cement.drop(columns="y"), cement["y"]).get_feature_names_out().tolist()
    ['x1', 'x2']
    """

    def __init__(
        self,
        *,
        criterion: Any = "bic",
        n_features_to_select: int | float | None = None,
        nvmax: int | None = 8,
        method: str = "exhaustive",
        family: Any = "auto",
        really_big: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.n_features_to_select = n_features_to_select
        self.nvmax = nvmax
        self.method = method
        self.family = family
        self.really_big = really_big
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    @one_blas_thread
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search. Whole-number weights repeat rows, and other weights are scaled to a mean of 1."""
        chosen, self.result_ = best_subset(
            self._features(X, y, sample_weight),
            self.criterion,
            self._size(),
            self.n_jobs,
            nvmax=self.nvmax,
            method=self.method,
            really_big=self.really_big,
            time_limit=self.time_limit,
        )
        return self._keep(np.isin(np.arange(self.n_features_in_), chosen))
