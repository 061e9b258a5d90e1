"""A statsmodels fit goes in, and the fit that its owner would get comes out."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import rstep
from rstep import add1, drop1, glm, glm_nb, lm, regsubsets, step, summary, update

F, L = sm.families, sm.families.links
HAS_ENGINES = hasattr(statsmodels.formula, "options")
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")


# The response, the owner's way to fit, and the same model written for rstep.
MODELS = {
    "ols": ("y", lambda f, d: smf.ols(f, d).fit(), lm),
    "wls": ("y", lambda f, d: smf.wls(f, d, weights=d.w).fit(), lambda f, d: lm(f, d, weights="w")),
    "hc3": ("y", lambda f, d: smf.ols(f, d).fit(cov_type="HC3"), lm),
    "hac": ("y", lambda f, d: smf.ols(f, d).fit(cov_type="HAC", cov_kwds={"maxlags": 2}, use_t=True), lm),
    "cluster": ("y", lambda f, d: smf.ols(f, d).fit(cov_type="cluster", cov_kwds={"groups": d.k}), lm),
    "hac, no lags": ("y", lambda f, d: smf.ols(f, d).fit(cov_type="HAC", cov_kwds={"maxlags": None}), lm),
    "two-way": (
        "y",
        lambda f, d: smf.ols(f, d).fit(cov_type="cluster", cov_kwds={"groups": d[["k", "s"]]}),
        lm,
    ),
    "hasconst": ("y", lambda f, d: smf.ols(f, d, hasconst=False).fit(), lm),
    **{
        f"gamma, {options}": (
            "g",
            lambda f, d, options=options: smf.glm(f, d, family=F.Gamma(L.Log())).fit(**options),
            lambda f, d: glm(f, d, family="Gamma", link="log"),
        )
        for options in (
            {"method": "newton"},
            {"method": "newton", "cov_type": "eim"},
            {"scale": "dev"},
            {"scale": 2.0},
        )
    },
    "gtol": (
        "yb",
        lambda f, d: smf.logit(f, d).fit(disp=0, method="bfgs", gtol=1e-3),
        lambda f, d: glm(f, d, family="binomial"),
    ),
    "gaussian": ("y", lambda f, d: smf.glm(f, d).fit(), glm),
    "gamma": (
        "g",
        lambda f, d: smf.glm(f, d, family=F.Gamma(L.Log()), var_weights=d.w).fit(cov_type="HC0"),
        lambda f, d: glm(f, d, family="Gamma", link="log", weights="w"),
    ),
    "exposure": (
        "cnt",
        lambda f, d: smf.glm(f, d, family=F.Poisson(), exposure=d.w, offset=d.g / 9).fit(),
        lambda f, d: glm(f, d, family="poisson", offset=np.log(d.w) + d.g / 9),
    ),
    "frequencies": (
        "g",
        lambda f, d: smf.glm(f, d, family=F.Gamma(L.Log()), freq_weights=d.s + 1).fit(),
        lambda f, d: glm(f, d.loc[d.index.repeat(d.s + 1)], family="Gamma", link="log"),
    ),
    "fixed alpha": (
        "cnt",
        lambda f, d: smf.glm(f, d, family=F.NegativeBinomial(alpha=0.5)).fit(),
        lambda f, d: glm(f, d, family=F.NegativeBinomial(alpha=0.5)),
    ),
    "loglog": (
        "yb",
        lambda f, d: smf.glm(f, d, family=F.Binomial(L.LogLog())).fit(),
        lambda f, d: glm(f.replace("yb", "I(1 - yb)"), d, family="binomial", link="cloglog"),
    ),
    "two counts": (
        "s + f",
        lambda f, d: smf.glm(f, d, family=F.Binomial()).fit(),
        lambda f, d: glm(f.replace("s + f", "cbind(s, f)"), d, family="binomial"),
    ),
    "text": (
        "yn",
        lambda f, d: smf.glm(f, d, family=F.Binomial(L.CLogLog())).fit(),
        lambda f, d: glm(f.replace("yn", "I(yn == 'no')"), d, family="binomial", link="cloglog"),
    ),
    "logit": ("yb", lambda f, d: smf.logit(f, d).fit(disp=0), lambda f, d: glm(f, d, family="binomial")),
    "probit": (
        "yb",
        lambda f, d: smf.probit(f, d, offset=d.w / 9).fit(disp=0, cov_type="HC1"),
        lambda f, d: glm(f, d, family="binomial", link="probit", offset=d.w / 9),
    ),
    "poisson": (
        "cnt",
        lambda f, d: smf.poisson(f, d, exposure=d.w).fit(disp=0),
        lambda f, d: glm(f, d, family="poisson", offset=np.log(d.w)),
    ),
    "negativebinomial": ("cnt", lambda f, d: smf.negativebinomial(f, d).fit(disp=0), glm_nb),
}


def assert_same_fit(ours, theirs, new, rtol=1e-9):
    assert (type(ours), type(ours._results), type(ours.model)) == (
        type(theirs),
        type(theirs._results),
        type(theirs.model),
    )
    pd.testing.assert_series_equal(ours.params, theirs.params, rtol=rtol)
    pd.testing.assert_series_equal(ours.bse, theirs.bse, rtol=rtol)
    assert_allclose(ours.pvalues, theirs.pvalues, rtol=100 * rtol)
    assert_allclose(ours.predict(new), theirs.predict(new), rtol=rtol)
    assert_allclose([ours.aic, ours.df_resid], [theirs.aic, theirs.df_resid], rtol=rtol)


@pytest.mark.parametrize("name", MODELS)
def test_search_is_ours_and_result_is_the_owners(d, engine, name):
    response, theirs, ours = MODELS[name]
    formula = f"{response} ~ x + z + k + b + a"
    found = step(theirs(formula, d), "~ . + x:b + z:k + c", trace=0)
    expected = step(ours(formula, d), "~ . + x:b + z:k + c", trace=0)
    assert found.anova["Step"].tolist() == expected.anova["Step"].tolist()
    assert_allclose(found.anova["AIC"], expected.anova["AIC"], rtol=1e-7)
    assert_same_fit(found, theirs(found.formula, d), d.head(9))
    assert_same_fit(pickle.loads(pickle.dumps(found)), found, d.head(9))
    assert "Dep. Variable" in str(found.summary())


@pytest.mark.parametrize("name", ["ols", "wls", "gamma", "logit", "negativebinomial"])
def test_single_terms_subsets_and_summaries(d, engine, name):
    response, theirs, ours = MODELS[name]
    a, b = theirs(f"{response} ~ x + z + b", d), ours(f"{response} ~ x + z + b", d)
    assert str(drop1(a, test="Chisq")) == str(drop1(b, test="Chisq"))
    assert str(add1(a, "~ .^2 + k")) == str(add1(b, "~ .^2 + k"))
    assert set(summary(a).coefficients.index) <= set(a.params.index)
    subsets = regsubsets(a)
    assert_allclose(subsets.summary().rss, regsubsets(b).summary().rss, rtol=1e-6)
    for id in range(1, 5):
        fit = subsets.fit(id)
        assert type(fit.model) is type(a.model)
        assert_allclose(fit.params[subsets.coef(id).index], subsets.coef(id), atol=2e-3)
        assert_allclose(subsets.predict(d, id), regsubsets(b).predict(d, id), rtol=2e-3)
    whole = regsubsets(a, by="term").fit(3)
    assert_same_fit(whole, theirs(whole.formula, d), d.head())


def test_owners_spelling_environment_and_stateful_transforms(d, engine):
    def inside():
        shift = 2  # noqa: F841 (the formula uses it)

        def twice(v):
            return 2 * v

        data = d.rename(columns={"z": "my z"})
        quoted = 'Q("my z")' if engine == "patsy" else "`my z`"
        formula = f"y ~ np.log(x + shift) + twice({quoted}) + center(w) + C(b, Sum) + I(k**2) + bs(g, df=4)"
        formula = formula.replace("Sum", "Sum" if engine == "patsy" else "contr.sum")
        found = step(
            smf.ols(formula, data).fit(), "~ . + factor(a) + I(k^2) + I(x^3) + sqrt(x)", k=0, trace=0
        )
        assert found.formula.startswith(formula)
        assert set(found.formula.removeprefix(formula).split(" + ")) == {"", "C(a)", "I(x**3)", "np.sqrt(x)"}
        if engine == "patsy":
            assert_same_fit(found, smf.ols(found.formula, data).fit(), data.head())
        assert step(found, trace=0).formula.startswith("y ~ ")

    inside()


def test_pickle_loads_in_a_new_process(d, tmp_path):
    def squared(v):
        return v * v

    fits = [
        step(smf.ols("y ~ squared(x) + center(z) + C(b) + k", d).fit(), trace=0),
        step(smf.logit("yb ~ np.exp(z) + k", d).fit(disp=0), trace=0),
        step(lm("y ~ squared(x) + poly(z, 2) + C(b, Sum) + k", d), trace=0),
        step(glm("cnt ~ x + k + offset(log(w))", d, family="poisson"), trace=0),
        step("y ~ x + z + k", data=d, criterion="raic", trace=0),
    ]
    expected = [(fit.predict(d.head()).tolist(), str(fit.trace), str(drop1(fit))) for fit in fits]
    (tmp_path / "fits").write_bytes(pickle.dumps((fits, d.head(), expected)))
    d["z"] *= 3
    code = (
        "import pickle, rstep; fits, new, expected = pickle.load(open('fits', 'rb'))\n"
        "assert [(f.predict(new).tolist(), str(f.trace), str(rstep.drop1(f))) for f in fits] == expected"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_rows_stay_those_of_the_whole_scope(d, engine):
    d.loc[[3, 4], "k"], d.loc[7, "g"] = np.nan, np.nan
    if engine == "patsy":  # formulaic itself fails on a repeated index with missing values.
        d.index = [i // 2 for i in range(len(d))]
    groups = d.dropna(subset="k").s
    start = smf.wls("y ~ x + z + k", d, weights=d.w).fit(cov_type="cluster", cov_kwds={"groups": groups})
    with pytest.warns(rstep.RStepWarning, match="3 of 72 rows"):
        found = step(start, "~ . + g", k=8, trace=0)
    rows = d.dropna()
    expected = smf.wls("y ~ x + z", rows, weights=rows.w).fit(cov_type="cluster", cov_kwds={"groups": rows.s})
    assert_same_fit(found, expected, rows.head())
    with pytest.warns(rstep.RStepWarning, match="3 of 72 rows"):
        found = step(start, "~ . + np.log(g)", k=0, trace=0)
    assert_allclose(found.params, smf.wls(found.formula, rows, weights=rows.w).fit().params)


def test_subset_polars_and_zero_weights(d):
    import polars as pl

    found = step(smf.ols("y ~ x + z + k + b", d, subset=d.k > 3).fit(), trace=0)
    assert_same_fit(found, smf.ols(found.formula, d[d.k > 3]).fit(), d.head())
    found = step(smf.wls("y ~ x + z + k + b", d, weights=d.w * (d.k > 3)).fit(), trace=0)
    assert_same_fit(found, smf.wls(found.formula, d[d.k > 3], weights=d.w[d.k > 3]).fit(), d.head())
    if HAS_ENGINES:
        assert step(smf.ols("y ~ x + z + k", pl.from_pandas(d)).fit(), trace=0).formula == "y ~ x + z"


@pytest.mark.parametrize("cls", [sm.OLS, sm.Logit, sm.GLM, sm.Poisson])
def test_array_interface(d, cls):
    x = sm.add_constant(d[["k", "z", "x", "w"]].rename(columns={"z": "z z", "x": 7}), prepend=False)
    y = d.yb if cls in (sm.Logit, sm.Poisson) else d.y
    options = {"disp": 0} if cls in (sm.Logit, sm.Poisson) else {}
    found = step(cls(y, x).fit(**options), trace=0)
    kept = list(found.params.index)
    assert "z z" in kept and kept[-1] == "const" and "k" not in kept
    assert_same_fit(found, cls(y, x[kept]).fit(**options), x[kept].head())
    bare = step(cls(y.to_numpy(), x.to_numpy()).fit(**options), trace=0)
    assert isinstance(bare.params, np.ndarray) and bare.model.exog_names[0] == "x2"
    assert_allclose(bare.params, found.params)
    small = cls(y, x[["const"]]).fit(**options)
    assert set(step(small, cls(y, x).fit(**options), trace=0).params.index) == set(map(str, kept))


@pytest.mark.parametrize("name", ["ols", "hc3", "gamma", "logit", "poisson", "negativebinomial"])
def test_a_cubic_in_calendar_years_keeps_its_columns(d, name):
    response, theirs, _ = MODELS[name]
    d["year"] = 1951.0 + np.arange(72)
    d["t"] = (d.year - 1986) / 20
    cubic = "~ . + year + I(year^2) + I(year^3)"
    found = step(theirs(f"{response} ~ z", d), cubic, k=0, direction="forward", trace=0)
    expected = theirs(f"{response} ~ z + t + I(t**2) + I(t**3)", d)
    assert found.df_resid == 67
    assert_allclose(found.predict(d), expected.predict(d), rtol=1e-3 if name == "negativebinomial" else 1e-6)
    assert_allclose([found.llf, found.bse["z"]], [expected.llf, expected.bse["z"]], rtol=1e-3)


def test_aliased_columns_share_their_effect_as_in_statsmodels(d):
    data = d[(d.a != "a2") | (d.b != "b3")]
    for name in ("ols", "exposure"):
        response, theirs, _ = MODELS[name]
        found = step(theirs(f"{response} ~ a * b + x", data), {"lower": "~ a * b + x"}, steps=0, trace=0)
        expected = theirs(found.formula, data)
        assert_allclose(found.params, expected.params, atol=1e-6)
        assert_allclose(found.bse, expected.bse, atol=1e-6)
        assert found.aliased == ["a[T.a2]:b[T.b3]"]


def test_separation_returns_a_logit(d):
    d["sure"] = d.yb + d.w / 100
    with pytest.warns(rstep.RStepWarning, match="'sure'.*separation"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        found = step(smf.logit("yb ~ z", d).fit(disp=0), "~ . + sure", trace=0)
    assert found.formula == "yb ~ sure" and isinstance(found.model, sm.Logit)
    assert_allclose(found.predict(d), d.yb, atol=1e-4)


@pytest.mark.parametrize(
    "make", [smf.logit, smf.probit, lambda *given: smf.glm(*given, family=sm.families.Binomial())]
)
def test_separation_gives_one_warning(d, make):
    d["sure"] = d.yb + d.w / 100
    start = make("yb ~ z", d).fit(disp=0)
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        step(start, "~ . + sure", trace=0)
    assert [warning.category for warning in given] == [rstep.RStepWarning]


def test_update_and_the_empty_model(d):
    assert_same_fit(
        update(smf.ols("y ~ x", d).fit(), "log(.) ~ . + b"), smf.ols("np.log(y) ~ x + b", d).fit(), d
    )
    empty = step(smf.ols("z ~ 0 + k", d).fit(), k=50, trace=0)
    assert empty.params.empty and empty.predict(d.head(2)).tolist() == [0, 0]


def test_robust_covariance_reaches_the_summary(d):
    fit = smf.ols("y ~ x + z", d).fit(cov_type="HC3")
    assert_allclose(summary(fit).coefficients.iloc[:, [1, 3]], np.column_stack([fit.bse, fit.pvalues]))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.__setitem__("x", d.x * 2), "'x' has other values"),
        (lambda d: d.__setitem__("y", d.y + 1), "response 'y'"),
        (lambda d: d.loc.__setitem__(99, d.loc[3]), "its rows"),
        (lambda d: d.loc.__setitem__((3, "x"), np.nan), "missing values"),
        (lambda d: d.__delitem__("x"), "no column 'x'"),
        (lambda d: d.__setitem__("b", d.b.to_numpy()[::-1]), "changed"),
    ],
)
def test_a_changed_frame_is_named(d, edit, cause):
    fit = smf.ols("y ~ x + b", d).fit()
    edit(d)
    with pytest.raises(rstep.RStepError, match=cause):
        step(fit)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda d: smf.ols("y ~ I(k^2) + x", d).fit(), "XOR"),
        (lambda d: smf.ols("y ~ I((k > 2) ^ (k > 5))", d).fit(), "XOR"),
        (lambda d: update(smf.logit("yb ~ x", d).fit(disp=0), "yn ~ ."), "one column of numbers"),
        (lambda d: smf.ols("y ~ x + z", d, drop_cols=["z"]).fit(), "drop_cols"),
        (lambda d: smf.ols("y ~ x", d.astype({"x": object})).fit(), "dtype object"),
        (lambda d: smf.ols("y ~ x", d), r"Call \.fit"),
        (lambda d: smf.gls("y ~ x", d).fit(), "GLS"),
        (lambda d: smf.quantreg("y ~ x", d).fit(), "QuantReg"),
        (lambda d: smf.mnlogit("k ~ x", d).fit(disp=0), "MNLogit"),
        (lambda d: smf.gee("y ~ x", "k", d).fit(), "GEE"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=0.1), "regularized"),
        (lambda d: smf.logit("yb ~ x", d).fit_regularized(disp=0), "regularized"),
        (lambda d: smf.glm("g ~ x", d, family=F.Tweedie()).fit(), "Tweedie"),
        (lambda d: smf.glm("cnt ~ x", d, family=F.Poisson()).fit(scale="X2"), "no likelihood"),
        (lambda d: smf.negativebinomial("cnt ~ x", d, loglike_method="nb1").fit(disp=0), "nb1"),
    ],
)
def test_refusals_name_the_cause(d, make, cause):
    with pytest.raises(rstep.RStepError, match=cause):
        step(make(d))


def test_a_scope_that_their_engine_lacks_is_refused(d):
    with pytest.raises(rstep.FormulaError, match="ns"):
        step(smf.ols("y ~ x", d).fit(), "~ . + ns(z, 2)")
    with pytest.raises(rstep.FormulaError, match="Did you mean 'cnt'"):
        step(smf.ols("y ~ x", d).fit(), "~ . + cont")


@pytest.mark.parametrize(
    "term",
    ["I(z*1e-3)", "I(((z)))", "C(b, [[1], [0], [-1]])", "C(n)", "C(k) + center(k)", "b + I(b < 'b2'):z"],
)
def test_terms_keep_their_names_and_columns(d, engine, term):
    d["n"] = d.k.astype("Int64" if engine == "formulaic" else "int8")
    fit = smf.ols(f"y ~ {term}", d).fit()
    same = step(fit, steps=0, trace=0)
    pd.testing.assert_series_equal(same.params, fit.params)
    assert_allclose(same.predict(d), fit.fittedvalues)
    subsets = regsubsets(fit, nvmax=1)
    assert_allclose(subsets.fit(1).ssr, subsets.summary().rss[0])


def test_a_scope_may_have_nullable_columns(d, engine):
    data = d.assign(n=d.k.astype("Int64").where(d.index > 1), t=d.L.astype("boolean"))
    with pytest.warns(rstep.RStepWarning, match="2 of 72"):
        found = step(smf.ols("y ~ x", data).fit(), "~ . + n + t", k=0, trace=0)
    assert_allclose(found.ssr, lm("y ~ x + k + L", d[2:]).ssr)


@pytest.mark.filterwarnings("ignore:Using dict:DeprecationWarning")
def test_a_dict_may_hold_more_than_columns(d):
    data = {"y": d.y.to_numpy(), "m": d[["x", "z"]].to_numpy(), "k": d.k.to_numpy(), "unused": [1, 2]}
    assert step(smf.ols("y ~ m + k", data).fit(), trace=0).formula == "y ~ m"


def test_later_names_do_not_hide_the_engines_own(d):
    fit = smf.ols("y ~ center(x) + k", d).fit()
    center = 3  # noqa: F841 (only there to be seen)
    assert step(fit, trace=0).formula == "y ~ center(x)"


def test_repeated_labels_are_kept(d):
    x, y = sm.add_constant(d[["x", "z", "k"]]).set_axis(["c", "v", "v", "v"], axis=1), d.y.rename("v")
    found = step(sm.OLS(y, x).fit(), trace=0)
    assert_same_fit(found, sm.OLS(y, x.iloc[:, :3]).fit(), x.iloc[:, :3])
    assert found.model.endog_names == "v"


def test_a_later_fit_of_the_same_model_does_not_matter(d):
    model = smf.glm("cnt ~ x + k", d, family=F.Poisson())
    plain, quasi = model.fit(), model.fit(scale="X2")
    assert step(plain, trace=0).scale == 1
    model.fit()
    assert_allclose(update(quasi, "~ .").bse, quasi.bse)


def test_the_owners_family_keeps_its_trials(d):
    d.loc[3, "z"] = np.nan
    fit = smf.glm("s + f ~ x", d, family=F.Binomial()).fit()
    update(fit, "~ . + z")
    assert len(fit.resid_response) == len(fit.model.family.n) == 72


def test_update_adds_no_rows_without_a_cluster(d):
    d.loc[[3, 40], "z"] = np.nan
    options = {"cov_type": "cluster", "cov_kwds": {"groups": d.dropna().k}}
    found = update(smf.ols("y ~ x + z", d).fit(**options), "~ . - z")
    assert_same_fit(found, smf.ols("y ~ x", d.dropna()).fit(**options), d)


def test_a_level_that_goes_with_the_scopes_rows_has_no_column(d, engine):
    d["k"] = d.k.where(d.b != "b1")
    with pytest.warns(rstep.RStepWarning, match="missing values"):
        found = step(smf.ols("y ~ x + b", d).fit(), "~ . + k", steps=0, trace=0)
    rows = d.dropna()
    assert_same_fit(pickle.loads(pickle.dumps(found)), smf.ols("y ~ x + b", rows).fit(), rows)
    again = update(found.get_robustcov_results("HC1"), "~ . - x")
    assert_same_fit(again, smf.ols("y ~ b", rows).fit(cov_type="HC1", use_t=True), rows)


@pytest.mark.parametrize("name", ["ols", "gaussian"])
def test_a_subset_that_splits_a_term(d, engine, name):
    fit = regsubsets(MODELS[name][1]("y ~ b + x", d), force_in=[1], force_out=[2]).fit(1)
    fit = pickle.loads(pickle.dumps(fit))
    assert len(fit.params) == 3
    assert_allclose(fit.get_prediction(d).summary_frame(), fit.get_prediction().summary_frame())
    assert len(fit.wald_test_terms(scalar=True).table) == 3
    assert_allclose(step(fit.model.fit(), steps=0, trace=0).params, fit.params)


@pytest.mark.skipif(not HAS_ENGINES, reason="statsmodels 0.14 has one engine")
def test_the_engine_may_have_changed_since_the_fit(d, engine, monkeypatch):
    fit = smf.ols("y ~ center(x) + b + k", d).fit()
    monkeypatch.setattr(
        statsmodels.formula.options, "formula_engine", "formulaic" if engine == "patsy" else "patsy"
    )
    found = step(fit, trace=0)
    assert_allclose(found.predict(d), found.fittedvalues)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", [F.Gamma(), F.InverseGaussian(), F.Poisson(L.Identity())])
@pytest.mark.parametrize("seed", range(4))
def test_the_result_is_the_traces_model_where_their_iterations_stray(family, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=30)
    y = random.poisson(np.exp(1 + x)) if isinstance(family, F.Poisson) else random.gamma(2, np.exp(x))
    data = pd.DataFrame({"x": x, "y": y})
    found = step(smf.glm("y ~ 1", data, family=family).fit(), "~ x", trace=0)
    assert_allclose(found.predict(data), glm("y ~ x", data, family=family).fittedvalues, rtol=0.01, atol=0.05)
    assert "Dep. Variable" in str(found.summary())
