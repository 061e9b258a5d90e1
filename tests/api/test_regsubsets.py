"""regsubsets against brute force, above all where leaps is wrong."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rstep
from rstep import RStepWarning, datasets, glm, lm, regsubsets, summary

pytestmark = pytest.mark.filterwarnings("error::rstep.RStepWarning")
swiss, mtcars = datasets.load("swiss"), datasets.load("mtcars")
METHODS = ["exhaustive", "forward", "backward", "seqrep"]


def rss(data, columns, y="y", intercept=True):
    x = np.column_stack([np.ones((len(data), int(intercept))), data[list(columns)]])
    basis = np.linalg.qr(x)[0]
    return np.sum((data[y] - basis @ (basis.T @ data[y])) ** 2)


def least(data, columns, size, **options):
    full_rank = (s for s in combinations(columns, size) if np.linalg.matrix_rank(data[list(s)]) == size)
    return min(rss(data, subset, **options) for subset in full_rank)


def chosen(subsets):
    which = subsets.summary().which.drop(columns="(Intercept)", errors="ignore")
    return [list(which.columns[row]) for row in which.to_numpy()]


def test_best_sizes_on_swiss():
    subsets = regsubsets("Fertility ~ .", swiss)
    assert [len(subsets.best(name).params) - 1 for name in ("adjr2", "cp", "bic")] == [5, 4, 4]
    assert list(subsets.table()) == ["size", "variables", "adjr2", "cp", "bic", "aic", "aicc", "aicf"]
    assert str(summary(subsets)) == str(pickle.loads(pickle.dumps(subsets)).summary())


@pytest.mark.parametrize("method", METHODS)
def test_coefficients_are_those_of_the_subset_under_a_dependency(d, method):
    d["xz"], d["one"] = d.x + d.z, 1.0
    subsets = regsubsets("y ~ x + z + xz + one + w + k", d, method=method, weights="g")
    assert len(subsets) == 4
    for id, names in enumerate(chosen(subsets), 1):
        expected = lm("y ~ " + " + ".join(names), d, weights="g")
        pd.testing.assert_series_equal(subsets.coef(id), expected.params)
        pd.testing.assert_frame_equal(subsets.vcov(id), expected.cov_params())
        assert subsets.summary().rss[id - 1] == pytest.approx(expected.ssr)
        assert subsets.fit(id).formula == expected.formula


@pytest.mark.parametrize("eps", [1e-3, 1e-5, 1e-6])
def test_near_collinearity(d, eps):
    d["xe"] = d.x + eps * d.z
    expected = [least(d, ["w", "k", "x", "xe"], size) for size in range(1, 5)]
    assert_allclose(regsubsets("y ~ w + k + x + xe", d).summary().rss, expected, rtol=1e-7)


def test_forcing_and_its_flags(d):
    d["xz"] = d.x + d.z
    subsets = regsubsets("y ~ x + z + xz + w + k", d, force_in="w", force_out="xz")
    assert chosen(subsets) == [["w", "z"], ["w", "x", "z"], ["w", "x", "z", "k"]]
    assert rss(d, ["w", "z"]) < min(rss(d, ["w", "x"]), rss(d, ["w", "k"]))
    lines = [line.split() for line in str(subsets).splitlines()]
    assert lines[4] == ["w", "TRUE", "FALSE"] and lines[8] == ["xz", "FALSE", "TRUE"] and lines[9][-1] == "4"
    variance = rss(d, ["x", "z", "w", "k"]) / (72 - 5)
    assert subsets.summary().cp[0] == pytest.approx(rss(d, ["w", "z"]) / variance + 2 * 3 - 72)
    for same in ([4], [False, False, False, True, False], np.array(["w"])):
        assert str(regsubsets("y ~ x + z + xz + w + k", d, force_in=same, force_out=3)) == str(subsets)
    assert chosen(regsubsets("y ~ x + z + b", d, force_in="b"))[0] == ["bb2", "bb3", "z"]


def test_no_intercept_and_offsets(d):
    expected = [least(d, ["x", "z", "w"], size, intercept=False) for size in (1, 2, 3)]
    for subsets in (regsubsets("y ~ 0 + x + z + w", d), regsubsets("y ~ x + z + w", d, intercept=False)):
        assert_allclose(subsets.summary().rss, expected)
        assert subsets.summary().adjr2[-1] == pytest.approx(lm("y ~ 0 + x + z + w", d).rsquared_adj)
    for subsets in (regsubsets("y ~ x + z + offset(w)", d), regsubsets("y ~ x + z", d, offset="w")):
        assert subsets.summary().rss[-1] == pytest.approx(rss(d.assign(y=d.y - d.w), ["x", "z"]))
        assert_allclose(subsets.predict(d, 2), lm("y ~ x + z + offset(w)", d).fittedvalues)


@pytest.mark.parametrize("seed", range(12))
def test_greedy_methods(seed):
    rng = np.random.default_rng(seed)
    names = list("abcdefg")
    data = pd.DataFrame(rng.normal(size=(30, 7)) @ rng.normal(size=(7, 7)), columns=names)
    data["y"] = data @ rng.normal(size=7) + 3 * rng.normal(size=30)
    found = {method: regsubsets("y ~ .", data, method=method) for method in METHODS}
    best, forward, _, seqrep = (subsets.summary().rss for subsets in found.values())
    assert (best <= seqrep * (1 + 1e-10)).all() and (seqrep <= forward * (1 + 1e-10)).all()
    for model, loss in zip(chosen(found["seqrep"]), seqrep, strict=True):
        swaps = [{*model, new} - {old} for old in model for new in names if new not in model]
        assert all(rss(data, swap) >= loss * (1 - 1e-9) for swap in swaps)
    for method, model in (("forward", set()), ("backward", set(names))):
        expected = [rss(data, model)] * (method == "backward")
        for _ in range(7 - (method == "backward")):
            moves = [model ^ {name} for name in names if (name in model) == (method == "backward")]
            moves.sort(key=lambda move: rss(data, move))
            model, losses = moves[0], [rss(data, move) for move in moves[:2]]
            expected = expected + losses if method == "forward" else losses + expected
        assert_allclose(regsubsets("y ~ .", data, method=method, nbest=2).summary().rss, expected)


@pytest.mark.parametrize("method", METHODS)
def test_more_columns_than_rows(method):
    few = mtcars.iloc[::4]
    subsets = regsubsets("mpg ~ .", few, method=method, nvmax=10)
    found = subsets.summary()
    assert len(subsets) == 7 and found.rss[-1] == 0 and np.isnan(found.cp).all()
    assert_allclose(found.rss[:-1], [rss(few, names, "mpg") for names in chosen(subsets)[:-1]], rtol=1e-6)
    assert subsets.best("bic").df_resid > 0


def test_matrix_form(d):
    x = d[["x", "z", "w", "k"]]
    expected = regsubsets("y ~ x + z + w + k", d)
    plain = regsubsets(x.to_numpy(), d.y.to_numpy())
    assert_allclose(plain.summary().rss, expected.summary().rss)
    assert list(plain.coef(2).index) == ["(Intercept)", "a", "b"] and "Call" not in str(plain)
    assert_allclose(plain.predict(x.to_numpy()[:3], 2), expected.predict(d[:3], 2))
    named = regsubsets(
        x.set_axis(["a b", "y", 3, "k"], axis=1), d.y.sample(frac=1, random_state=0), force_in="a b"
    )
    assert list(named.best().params.index) == ["(Intercept)", "a b", "y"]
    assert_allclose(named.coef(1), expected.coef(2))
    assert_allclose(regsubsets(d.x, list(d.y)).summary().rss, [rss(d, ["x"])])
    with pytest.raises(rstep.DataError, match="72 rows"):
        regsubsets(x.to_numpy(), d.y.to_numpy()[1:])


def test_a_subset_that_splits_a_factor_predicts_from_raw_data(d):
    subsets = regsubsets("y ~ poly(x, 3) + z + b + k", d)
    fit = subsets.fit(3)
    assert list(fit.params.index) == ["(Intercept)", "poly(x, 3)1", "z", "bb2"]
    assert_allclose(fit.predict(d.drop(columns="k").tail(4)), fit.fittedvalues[-4:])
    assert_allclose(summary(fit).coefficients["Std. Error"], fit.bse)
    assert rstep.score(fit, "aicc") == pytest.approx(subsets.table().aicc[3])
    with pytest.raises(rstep.OptionError, match="by='term'"):
        rstep.step(fit)


@pytest.mark.parametrize("family", [None, "poisson", "negative.binomial"])
def test_whole_terms_against_every_legal_model(d, family):
    terms = ["x", "a", "b", "poly(z, 2)", "x:b", "a:b"]
    models = (s for size in range(1, 7) for s in combinations(terms, size))
    legal = [s for s in models if all(part in s for term in s for part in term.split(":"))]
    fits = [
        (glm(f, d, family=family) if family else lm(f, d)) for f in ("cnt ~ " + " + ".join(s) for s in legal)
    ]
    scores = pd.Series(
        [extract[1] for extract in map(rstep.extract_aic, fits)], [len(f.params) - 1 for f in fits]
    )
    subsets = regsubsets("cnt ~ " + " + ".join(terms), d, by="term", family=family, nvmax=None)
    table = subsets.table()
    assert_allclose(table.set_index("size").aic, scores.groupby(level=0).min(), rtol=1e-7)
    for id in table.index:
        refit = rstep.update(fits[0], subsets.fit(id).formula)
        assert rstep.extract_aic(refit) == (table["size"][id] + 1, pytest.approx(table.aic[id]))
    for method in METHODS[1:]:
        greedy = regsubsets(
            "cnt ~ " + " + ".join(terms), d, by="term", family=family, nvmax=None, method=method
        )
        assert all(
            np.isclose(scores[[size]], aic).any() for size, aic in greedy.table()[["size", "aic"]].to_numpy()
        )


def test_forcing_whole_terms_carries_their_margins(d):
    table = regsubsets(
        "y ~ a * b + x * c + z", d, by="term", force_in="b:a", force_out="c", nvmax=None
    ).table()
    assert table.variables.tolist() == ["a, b, z, a:b", "a, b, x, z, a:b"] and table["size"].tolist() == [
        6,
        7,
    ]
    assert regsubsets("y ~ b + cut(x, 3)", d, by="term").table()["size"].tolist() == [2, 4]
    with pytest.raises(rstep.OptionError, match="depend on which other terms"):
        regsubsets("y ~ 0 + a + b", d, by="term")


def test_best_warns_where_it_misleads(d):
    with pytest.warns(RStepWarning, match="nvmax=2"):
        regsubsets("Fertility ~ .", swiss, nvmax=2).best()
    with pytest.warns(RStepWarning, match="none of the free columns"):
        regsubsets("e ~ w + k + a", d.assign(e=lm("y ~ w + k + a", d).resid + d.w / 99)).best()
    with pytest.warns(RStepWarning, match="perfect fit"):
        assert regsubsets("I(x - z) ~ w + d_x + d_z + k", d.assign(d_x=d.x, d_z=d.z)).best().df_model == 2


def test_a_robust_covariance_names_an_interaction_as_coef_does():
    subsets = regsubsets("mpg ~ wt * hp", datasets.load("mtcars"), criterion="raic", force_out="wt")
    assert list(subsets.vcov(2)) == list(subsets.coef(2).index) == ["(Intercept)", "hp", "wt:hp"]
    assert_allclose(subsets.vcov(2), subsets.fit(2).cov_params())


def test_a_family_without_a_likelihood_plots_its_deviance():
    subsets = regsubsets("carb ~ wt + hp", datasets.load("mtcars"), family="quasipoisson")
    assert subsets.plot_criterion(ax=Figure().subplots()).get_ylabel() == "deviance"
    with pytest.raises(rstep.RStepError, match="linear models only"):
        subsets.plot("r2")


@pytest.mark.parametrize("method", ["exhaustive", "forward"])
def test_data_that_cannot_be_searched(method):
    x, y = swiss.iloc[:, 1:], swiss["Fertility"]
    with pytest.raises(rstep.RStepError, match="Rescale"):
        regsubsets(x, y * 1e170, method=method)
    with pytest.raises(rstep.RStepError, match="constant or repeated columns"):
        regsubsets(x * 0, y, method=method)


def test_a_factor_that_is_wider_than_nvmax_is_not_left_out_in_silence():
    rng, levels = np.random.default_rng(0), np.arange(120) % 12
    data = pd.DataFrame({"f": pd.Categorical(levels), "x": rng.normal(size=120)})
    data["y"] = levels + 3 * data["x"] + rng.normal(size=120)
    with pytest.warns(RStepWarning, match="no room for some term in nvmax=8"):
        regsubsets("y ~ .", data, by="term").best()
    with pytest.warns(RStepWarning, match="no room for some term in nvmax=8"):
        rstep.cross_validate("y ~ .", data, by="term", seed=0)
    with pytest.raises(rstep.RStepError, match="fits in nvmax=8"):
        regsubsets("I(y - 3 * x) ~ f + x", data, by="term", method="backward")


def test_too_many_subsets_to_keep():
    with pytest.raises(rstep.RStepError, match="Lower nbest"):
        regsubsets(np.eye(50)[:, :40], np.arange(50), nvmax=None, nbest=10**9, really_big=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force_in": "Eduction"}, "Did you mean 'Education'"),
        ({"force_in": 0}, "counts from 1"),
        ({"force_in": 1, "force_out": "Agriculture"}, "both take 'Agriculture'"),
        ({"force_in": [1, 2, 3], "nvmax": 2}, "the 3 forced ones"),
        ({"force_out": [1, 2, 3, 4, 5]}, "no columns left"),
        ({"nbest": 41}, "really_big"),
        ({"nvmax": 0}, "nvmax must be"),
        ({"method": "lasso"}, "method must be"),
        ({"intercept": "no"}, "intercept must be True or False"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"time_limit": -1}, "time_limit must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rstep.RStepError, match=message):
        regsubsets("Fertility ~ .", swiss, **options)
