"""Folds, and cross-validated error as the criterion of step."""

import numpy as np
import pandas as pd
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector as MlxtendSelector
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from rstep import RStepError, RStepWarning, criteria, datasets, glm, glm_nb, lm, step
from rstep.sklearn import StepwiseSelector

LABELS = np.random.default_rng(0).permutation(72) % 4


def correlated(seed):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.normal(size=(60, 7)) + random.normal(size=(60, 1)), columns=list("abcdefg"))
    return x, (x @ [1, 0, 0.5, 0, 0, -0.4, 0.2] + random.normal(size=60)).rename("y")


def value(model, folds, **options):
    return step(model, criterion=criteria.cv(folds=folds, **options), steps=0, trace=0).trace[0].value


def refitted_error(formula, d, family, weights):
    errors = []
    for label in range(4):
        train, test = d[label != LABELS], d[label == LABELS]
        fit = glm(formula, train, family=family, weights=weights)
        y, w = (
            test[formula.split()[0]].to_numpy(),
            test[weights].to_numpy() if weights else np.ones(len(test)),
        )
        errors.append(fit.family.deviance(y, np.asarray(fit.predict(test)), var_weights=w) / w.sum())
    return np.mean(errors)


@pytest.mark.parametrize(
    ("left", "family", "weights"),
    [
        ("y ~", None, None),
        ("y ~ offset(w) +", None, "w"),
        ("cnt ~ offset(log(w)) +", "poisson", None),
        ("cnt ~", "quasipoisson", "w"),
        ("hit ~", "binomial", None),
        ("g ~", "Gamma", None),
    ],
)
def test_every_row_of_a_table_is_the_error_of_refits(d, left, family, weights):
    d["hit"] = (d.yn == d.yn[0]) * 1.0
    formula = f"{left} x + a"
    start = glm(formula, d, family=family, weights=weights) if family else lm(formula, d, weights=weights)
    table = step(start, "~ . + z + c", criterion=criteria.cv(folds=LABELS), steps=1, trace=0).trace[0].table
    assert len(table) == 5
    for move, error in table["CV"].items():
        moved = formula if move == "<none>" else f"{formula} {move}"
        assert error == pytest.approx(refitted_error(moved, d, family or "gaussian", weights), rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_picks_what_the_sequential_selectors_pick(direction, seed):
    x, y = correlated(seed)
    folds = KFold(4, shuffle=True, random_state=seed)
    shared = {"cv": folds, "scoring": "neg_mean_squared_error"}
    start = lm("y ~ 1" if direction == "forward" else "y ~ .", x.join(y))
    fit = step(start, "~" + "+".join(x), direction=direction, criterion=criteria.cv(folds=folds), trace=0)
    theirs = SequentialFeatureSelector(LinearRegression(), tol=1e-12, direction=direction, **shared).fit(x, y)
    assert set(fit.params.index[1:]) == set(theirs.get_feature_names_out())

    size = len(fit.params) - 1
    other = MlxtendSelector(LinearRegression(), size, forward=direction == "forward", **shared).fit(x, y)
    assert set(fit.params.index[1:]) == set(other.k_feature_names_)
    assert fit.trace[-1].value == pytest.approx(-other.k_score_)

    theirs.set_params(n_features_to_select=2 + 2 * seed).fit(x, y)
    ours = StepwiseSelector(
        criterion=criteria.cv(folds=folds), direction=direction, n_features_to_select=2 + 2 * seed
    )
    assert ours.fit(x, y).support_.tolist() == theirs.support_.tolist()


def test_leaving_one_out_gives_press():
    fit = lm("Fertility ~ .", datasets.load("swiss"))
    assert value(fit, 47) == pytest.approx(np.mean(fit.get_influence().resid_press ** 2))


def test_forms_of_folds_agree_under_missing_values(d):
    d["fold"] = np.array(list("pqrs"))[LABELS]
    d.loc[[3, 40], "x"] = np.nan
    kept = d.dropna(subset="x")
    expected = value(lm("y ~ x + a", kept), kept.fold.to_numpy())
    pairs = list(GroupKFold(4).split(d, groups=d.fold))
    for folds in ["fold", LABELS, list(kept.fold), d.fold[::-1], kept.fold[::-1], pairs]:
        with pytest.warns(RStepWarning, match="missing"):
            assert value(lm("y ~ x + a", d), folds) == pytest.approx(expected)


def test_training_rows_need_not_be_all_the_others(d):
    fits = [(lm("y ~ x", d.iloc[train]), d.iloc[test]) for train, test in TimeSeriesSplit(3).split(d)]
    expected = np.mean([np.mean((test.y - fit.predict(test)) ** 2) for fit, test in fits])
    assert value(lm("y ~ x", d), TimeSeriesSplit(3)) == pytest.approx(expected)


def test_random_folds_follow_the_seed(d):
    fit = lm("y ~ x + a", d)
    assert value(fit, 5, seed=1) == value(fit, 5, seed=1) != value(fit, 5, seed=2)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_level_in_one_row_only(d, family):
    d.loc[0, "a"] = "zz"
    rule = criteria.cv(folds=LABELS)
    added = step("cnt ~ x", "~ . + a", data=d, family=family, criterion=rule, steps=1, trace=0).trace[0].table
    assert added.loc["+ a", "CV"] == pytest.approx(
        value(glm("cnt ~ x + a", d, family=family), LABELS), rel=1e-6
    )
    dropped = step("cnt ~ x + a", data=d, family=family, criterion=rule, steps=1, trace=0).trace[0].table
    assert dropped.loc["- a", "CV"] == pytest.approx(added.loc["<none>", "CV"], rel=1e-6)


def test_a_negative_binomial_is_judged_at_one_theta():
    fit = step(glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine")), criterion="cv", trace=0)
    assert "Eth" in fit.formula
    assert np.all(np.diff([each.value for each in fit.trace]) < 0)


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "from 2 to the 72 rows"),
        (73, "from 2 to the 72 rows"),
        (2.5, "must be a count"),
        (None, "must be a count"),
        ("cnnt", "Did you mean 'cnt'"),
        ([1, 2], "72 rows"),
        ([1] * 72, "two different labels"),
        ([1, None, 2] * 24, "label for every row"),
        (GroupKFold(3), "For groups"),
        ([([0, 1], [99])], "positions below 72"),
    ],
)
def test_bad_folds(d, folds, message):
    with pytest.raises(RStepError, match=message):
        value(lm("y ~ x", d), folds)
