import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rstep import RStepError, criteria, cross_validate, datasets, lm, regsubsets, step
from rstep.sklearn import BestSubsetSelector, StepwiseSelector

SWISS = datasets.load("swiss")
X, Y = SWISS.drop(columns="Fertility"), SWISS["Fertility"]
BOTH = pytest.mark.parametrize("selector", [StepwiseSelector, BestSubsetSelector])


def simulated(binary):
    random = np.random.default_rng(4)
    x = random.normal(size=(120, 6)) + random.normal(size=(120, 1))
    y = x @ [0, 1, -0.7, 0, 0.4, 0] + random.logistic(size=120)
    return x, (y > 0) * 1.0 if binary else y


def fitted(x, y, columns):
    family = sm.families.Binomial() if len(set(y)) == 2 else sm.families.Gaussian()
    return sm.GLM(y, np.column_stack([np.ones(len(y)), x[:, list(columns)]]), family).fit()


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        StepwiseSelector(),
        StepwiseSelector(direction="forward", n_features_to_select=1),
        BestSubsetSelector(),
        BestSubsetSelector(n_features_to_select=1),
    ]
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("criterion", ["aic", "bic", "aicc", "cp", "adjr2", "raic", "cv", criteria.pvalue()])
@pytest.mark.parametrize("direction", ["both", "backward", "forward"])
def test_stepwise_is_step(criterion, direction):
    selector = StepwiseSelector(criterion=criterion, direction=direction).fit(X, Y)
    start = lm("y ~ 1" if direction == "forward" else "y ~ .", X.assign(y=Y))
    fit = step(start, "~" + "+".join(X), direction=direction, criterion=criterion, trace=0)
    assert set(selector.get_feature_names_out()) == set(fit.params.index[1:])
    assert str(selector.result_.trace) == str(fit.trace)
    assert sorted(selector.ranking_) == [1] * selector.n_features_ + list(range(2, 7 - selector.n_features_))


@pytest.mark.parametrize("criterion", ["aic", "bic", "aicc", "cp", "adjr2", "raic"])
def test_best_subset_is_regsubsets(criterion):
    expected = regsubsets("Fertility ~ .", SWISS).best(criterion).params.index[1:]
    assert list(BestSubsetSelector(criterion=criterion).fit(X, Y).get_feature_names_out()) == list(expected)


def test_best_subset_by_cross_validation():
    selector = BestSubsetSelector(criterion=criteria.cv(folds=KFold(5))).fit(X, Y)
    assert list(selector.get_feature_names_out()) == list(
        cross_validate(X, Y, folds=KFold(5)).fit().params.index[1:]
    )


@pytest.mark.parametrize("binary", [False, True])
def test_against_enumeration(binary):
    x, y = simulated(binary)
    fits = {each: fitted(x, y, each) for size in range(1, 7) for each in combinations(range(6), size)}
    chosen = BestSubsetSelector(criterion="aic").fit(x, y).get_support(indices=True)
    assert tuple(chosen) == min(fits, key=lambda each: fits[each].aic)
    for size in range(1, 7):
        chosen = BestSubsetSelector(n_features_to_select=size).fit(x, y).get_support(indices=True)
        assert tuple(chosen) == min(
            (each for each in fits if len(each) == size), key=lambda each: fits[each].aic
        )


@pytest.mark.parametrize("binary", [False, True])
def test_ranking(binary):
    x, y = simulated(binary)
    left, ranking = set(range(6)), np.ones(6)
    while len(left) > 2:
        worst = min(left, key=lambda j: fitted(x, y, left - {j}).deviance)
        ranking[worst] = len(left) - 1
        left.remove(worst)
    selector = StepwiseSelector(direction="backward", n_features_to_select=2).fit(x, y)
    assert selector.ranking_.tolist() == ranking.tolist()
    np.testing.assert_allclose(selector.result_.params, fitted(x, y, sorted(left)).params, rtol=1e-5)
    by_criterion = StepwiseSelector(direction="backward").fit(x, y)
    assert by_criterion.ranking_.tolist() == np.maximum(ranking - by_criterion.n_features_ + 2, 1).tolist()

    selector = StepwiseSelector(direction="forward", n_features_to_select=2).fit(x, y)
    chosen, others = np.split(np.argsort(selector.ranking_), [2])
    assert np.all(np.diff([fitted(x, y, [*chosen, j]).deviance for j in others]) > 0)


@pytest.mark.parametrize("direction", ["both", "backward", "forward"])
@pytest.mark.parametrize("criterion", ["aic", "cv", "raic"])
def test_a_fixed_number_is_met_whatever_the_columns(direction, criterion):
    x = X.assign(twin=X.Education, flat=1.0)
    for size in range(1, 8):
        selector = StepwiseSelector(direction=direction, criterion=criterion, n_features_to_select=size)
        assert selector.fit_transform(x, Y).shape == (47, size)
        assert BestSubsetSelector(n_features_to_select=size).fit(x, Y).n_features_ == size


@BOTH
@pytest.mark.parametrize("binary", [False, True])
def test_weights_repeat_rows(selector, binary):
    x, y = simulated(binary)
    counts = np.arange(120) % 4
    weighted = selector().fit(x, y, sample_weight=counts).result_
    repeated = selector().fit(x.repeat(counts, axis=0), y.repeat(counts)).result_
    small, large = (selector().fit(x, y, sample_weight=(counts + 0.3) * unit).result_ for unit in (1e-3, 7.7))
    for one, other in (weighted, repeated), (small, large):
        if selector is StepwiseSelector:
            np.testing.assert_allclose(one.anova["AIC"], other.anova["AIC"])
            np.testing.assert_allclose(one.params, other.params, rtol=1e-5)
            np.testing.assert_allclose(one.bse, other.bse, rtol=1e-3)
        else:
            np.testing.assert_allclose(one.table()["bic"], other.table()["bic"])
            np.testing.assert_allclose(one.best().bse, other.best().bse, rtol=1e-3)


@BOTH
def test_any_two_classes_and_any_names(selector):
    x, y = simulated(True)
    expected = selector().fit(x, y).support_
    frame = pd.DataFrame(x, columns=["y", "a b", "log(x)", "a`b", "class", "a:b"])
    for classes in (["no", "yes"], [False, True], [-1, 1], [0.2, 0.7]):
        chosen = (
            selector().set_output(transform="pandas").fit_transform(frame, np.take(classes, y.astype(int)))
        )
        assert list(chosen) == list(frame.columns[expected])


@BOTH
@pytest.mark.parametrize("binary", [False, True])
def test_in_a_pipeline_under_a_grid_search(selector, binary):
    model = LogisticRegression() if binary else LinearRegression()
    grid = [{"select__n_features_to_select": [1, 0.5]}, {"select__criterion": ["aic", criteria.cv(folds=3)]}]
    search = GridSearchCV(
        Pipeline([("select", selector()), ("model", model)]), grid, cv=3, error_score="raise"
    )
    search.fit(*simulated(binary), select__sample_weight=np.arange(120) % 2 + 1)
    assert search.best_estimator_["select"].support_[[1, 2]].all()


@BOTH
@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"n_features_to_select": 6}, {}, "n_features=5"),
        ({"n_features_to_select": 0}, {}, "n_features_to_select"),
        ({"n_features_to_select": "all"}, {}, "n_features_to_select"),
        ({"criterion": "best"}, {}, "criterion must be"),
        ({"family": "normal-ish"}, {}, "family"),
        ({}, {"y": np.resize(list("abc"), 47)}, "numbers or two classes"),
        ({}, {"y": np.ones(47)}, "one class"),
        ({}, {"sample_weight": -np.ones(47)}, "not negative"),
    ],
)
def test_bad_input(selector, options, arguments, message):
    with pytest.raises(RStepError, match=message):
        selector(**options).fit(**{"X": X, "y": Y, **arguments})


def test_importing_rstep_loads_no_extra():
    code = "import sys, rstep; assert not {'sklearn', 'joblib', 'matplotlib', 'dask'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
