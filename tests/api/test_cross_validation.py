import json
import pickle
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from sklearn.model_selection import KFold, ShuffleSplit

from rstep import RStepError, RStepWarning, cross_validate, datasets, glm, glm_nb, regsubsets
from tests.r_reference.replay import HERE

LABELS = np.random.default_rng(0).permutation(72) % 4
PAIRS = [(label != LABELS, label == LABELS) for label in range(4)]


@pytest.mark.parametrize(("edition", "best"), [("first", 11), ("second", 10)])
def test_the_islr_lab(edition, best):
    lab = json.loads((HERE / "islr_lab.json").read_text())[edition]
    with pytest.warns(RStepWarning, match="59 of 322 rows") as caught:
        result = cross_validate(
            "Salary ~ .", datasets.load("Hitters"), folds=lab["folds"], nvmax=19, n_jobs=1
        )
    assert len(caught) == 1
    np.testing.assert_allclose(result.errors.loc[:, 1:], lab["errors"], rtol=1e-8)
    np.testing.assert_allclose(result.table().loc[1:, ["error", "se"]].T, [lab["mean"], lab["se"]], rtol=1e-8)
    assert result.best_size == best == len(result.fit().params) - 1
    within = np.array(lab["mean"]) <= lab["mean"][best - 1] + lab["se"][best - 1]
    assert result.one_se_size == within.argmax() + 1


@pytest.mark.parametrize(
    ("y", "family", "theirs"),
    [
        ("y", None, sm.families.Gaussian()),
        ("cnt", "poisson", sm.families.Poisson()),
        ("cnt", "quasipoisson", sm.families.Poisson()),
        ("hit", "binomial", sm.families.Binomial()),
        ("g", sm.families.Gamma(sm.families.links.Log()), sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_weights_offsets_and_families_against_enumeration(d, y, family, theirs):
    d = d.assign(hit=(d.yn == d.yn[0]) * 1.0, o=d.w / 10, one=1.0)
    result = cross_validate(f"{y} ~ x + z + k", d, folds=LABELS, family=family, weights="w", offset="o")
    for fold, (train, test) in enumerate(((d[a], d[b]) for a, b in PAIRS), 1):
        for size in range(4):
            models = (
                sm.GLM(train[y], train[["one", *names]], theirs, offset=train.o, var_weights=train.w)
                for names in combinations("xzk", size)
            )
            fit = min((model.fit() for model in models), key=lambda fit: fit.deviance)
            mu = fit.predict(test[fit.params.index], offset=test.o)
            expected = theirs.deviance(test[y], mu, var_weights=test.w) / test.w.sum()
            assert result.errors.loc[fold, size] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "term"},
        {"by": "term", "force_in": "b"},
        {"method": "forward", "nbest": 2},
        {"method": "backward", "force_out": "x"},
        {"method": "seqrep", "intercept": False},
        {"criterion": "raic"},
    ],
    ids=str,
)
def test_each_fold_is_a_whole_search(d, options):
    formula, options = "y ~ a * x + z + b", {"nvmax": None, **options}
    result = cross_validate(formula, d, folds=LABELS, **options)
    bend = 1.345 * result.fit().scale if "criterion" in options else np.inf
    for fold, (train, test) in enumerate(PAIRS, 1):
        subsets = regsubsets(formula, d[train], **options)
        for id, size in subsets.table()["size"].drop_duplicates().items():
            miss = abs(d.y[test] - subsets.predict(d[test], id))
            inside = np.minimum(miss, bend)
            assert result.errors.loc[fold, size] == pytest.approx(np.mean(inside * (2 * miss - inside)))
    assert result.errors.columns[0] == (2 if "force_in" in options else 1 if "intercept" in options else 0)
    assert len(result.fit(result.errors.columns[0]).params) == (3 if "force_in" in options else 1)


def test_a_negative_binomial_is_judged_at_the_largest_models_theta(d):
    result = cross_validate(glm_nb("cnt ~ x + z", d), folds=LABELS)
    family = sm.families.NegativeBinomial(alpha=1 / glm_nb("cnt ~ x + z", d).theta)
    train, test = PAIRS[0]
    expected = family.deviance(d.cnt[test], glm_nb("cnt ~ x + z", d[train]).predict(d[test])) / test.sum()
    assert result.errors.loc[1, 2] == pytest.approx(expected, rel=1e-4)


def test_a_matrix_a_fit_and_a_formula_agree(d):
    expected = cross_validate("y ~ x + z + k", d, folds=KFold(4)).errors
    matrix = cross_validate(d[["x", "z", "k"]].to_numpy(), d.y.to_numpy(), folds=KFold(4))
    theirs = cross_validate(smf.ols("y ~ x + z + k", d).fit(), folds=np.arange(72) // 18)
    np.testing.assert_allclose(matrix.errors, expected)
    np.testing.assert_allclose(theirs.errors, expected)
    assert theirs.fit(0).params.to_dict() == pytest.approx({"Intercept": d.y.mean()})


@pytest.mark.parametrize("by", ["column", "term"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("level", ["0first", "zlast"])
def test_a_level_that_a_training_fold_lacks(d, by, family, level):
    row = d.cnt.idxmax()
    d["a"] = d.b.mask(d.index == row, level)
    with pytest.warns(RStepWarning, match="In 1 of 4 folds: the training rows lack a level") as caught:
        result = cross_validate("cnt ~ a + x", d, folds=LABELS, by=by, family=family)
    assert len(caught) == 1
    assert np.isfinite(result.errors).all(axis=None)
    train, test = PAIRS[LABELS[row]]
    fit, known = glm("cnt ~ a + x", d[train], family=family), sorted(set(d.a) - {level})
    new = d[test].replace({"a": {level: known[-1 if level == "0first" else 0]}})
    expected = fit.family.deviance(new.cnt, fit.predict(new)) / len(new)
    assert result.errors.loc[LABELS[row] + 1, 4] == pytest.approx(expected, rel=1e-5)


def test_noise_gets_no_variables():
    noise = np.random.default_rng(1).normal(size=(100, 7))
    result = cross_validate(noise[:, 1:], noise[:, 0], seed=0)
    assert result.one_se_size == 0
    assert "One-standard-error size: 0 (no variables)" in str(result)


def test_seed_pickle_and_a_single_split(d):
    first, again, other = (cross_validate("y ~ x + z", d, seed=seed) for seed in (1, 1, 2))
    assert first.errors.equals(again.errors)
    assert not first.errors.equals(other.errors)
    assert str(pickle.loads(pickle.dumps(first))) == str(first)
    single = cross_validate("y ~ x + z", d, folds=ShuffleSplit(1, random_state=0))
    assert single.table()["se"].isna().all()
    assert single.one_se_size == single.best_size


def test_one_warning_covers_the_cap_and_separation(d):
    with pytest.warns(RStepWarning, match="best size has nvmax=1"):
        cross_validate("Fertility ~ .", datasets.load("swiss"), nvmax=1, seed=0)
    with pytest.warns(RStepWarning, match="In 4 of 4 folds") as caught:
        cross_validate(
            "I(x > median) ~ x + z", d.assign(median=d.x.median()), family="binomial", folds=LABELS
        )
    assert len(caught) == 1


@pytest.mark.parametrize(
    "options",
    [{"folds": 1}, {"seed": "x"}, {"seed": -1}, {"n_jobs": 0}, {"method": "x"}, {"criterion": "cv"}],
    ids=str,
)
def test_bad_options(d, options):
    with pytest.raises(RStepError, match=next(iter(options))):
        cross_validate("y ~ x + z", d, **options)


def test_unknown_keyword_and_size(d):
    with pytest.raises(TypeError, match="cross_validate"):
        cross_validate("y ~ x + z", d, fold=3)
    with pytest.raises(RStepError, match="one of 0, 1, 2, not 3"):
        cross_validate("y ~ x + z", d).fit(3)


def test_plot(d):
    result, ax = cross_validate("y ~ x + z + a", d, seed=0), Figure().subplots()
    assert result.plot(ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata().astype(float), result.table()["error"].reset_index())
    assert ax.get_legend().get_texts()[0].get_text() == f"Best: {result.best_size}"
