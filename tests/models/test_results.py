"""Models written as text are real statsmodels results."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import rstep
from rstep import glm, glm_nb, lm, step

F, L = sm.families, sm.families.links
PAIRS = {
    "ols": (lambda d: lm("y ~ b + x", d), lambda d: smf.ols("y ~ b + x", d).fit()),
    "wls": (lambda d: lm("y ~ b + x", d, weights="w"), lambda d: smf.wls("y ~ b + x", d, weights=d.w).fit()),
    "poisson": (
        lambda d: glm("cnt ~ b + x", d, family=F.Poisson(), weights="k"),
        lambda d: smf.glm("cnt ~ b + x", d, family=F.Poisson(), var_weights=d.k).fit(),
    ),
    "proportions": (
        lambda d: glm("I(s / 10) ~ b + x", d, family="binomial(link='probit')", weights=d.s + d.f),
        lambda d: smf.glm("s + f ~ b + x", d, family=F.Binomial(L.Probit())).fit(),
    ),
    "gamma": (
        lambda d: glm("g ~ b + x", d, family="gamma", link=L.Log()),
        lambda d: smf.glm("g ~ b + x", d, family=F.Gamma(L.Log())).fit(use_t=True),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_results_equal_statsmodels_own(d, name):
    ours, theirs = (make(d) for make in PAIRS[name])
    assert isinstance(ours._results, type(theirs._results)) and isinstance(ours.model, type(theirs.model))
    linear = ["rsquared", "rsquared_adj", "fvalue", "resid", "HC3_se", "condition_number", "df_model"]
    generalized = ["deviance", "null_deviance", "resid_deviance", "resid_pearson", "df_model"]
    for attribute in [
        "params",
        "bse",
        "pvalues",
        "aic",
        "fittedvalues",
        *(linear if "ls" in name else generalized),
    ]:
        assert_allclose(
            getattr(ours, attribute), getattr(theirs, attribute), rtol=2e-4, atol=1e-4, err_msg=attribute
        )
    new = d.tail(5)
    pd.testing.assert_frame_equal(
        ours.get_prediction(new).summary_frame(),
        theirs.get_prediction(new).summary_frame().set_axis(new.index),
        rtol=2e-4,
    )
    assert_allclose(ours.get_prediction().summary_frame(), theirs.get_prediction().summary_frame(), rtol=2e-4)
    if name != "wls":
        assert_allclose(
            ours.get_influence().cooks_distance[0], theirs.get_influence().cooks_distance[0], atol=1e-4
        )
    tests = [fit.wald_test_terms(scalar=True).table["pvalue"].astype(float) for fit in (ours, theirs)]
    assert_allclose(*tests, rtol=1e-3)
    assert "bb2" in str(ours.summary()) and "bb2" in str(ours.summary2())
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(new), ours.predict(new))
    assert_allclose(ours.model.fit().params, ours.params, atol=1e-4)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_lm(d, engine, kind):
    ours = sm.stats.anova_lm(lm("y ~ a * b + x", d), typ=kind)
    theirs = sm.stats.anova_lm(smf.ols("y ~ a + b + x + a:b", d).fit(), typ=kind)
    rows = theirs.index if kind > 1 else ["a", "b", "Residual"]
    assert_allclose(ours.loc[rows], theirs.loc[rows])


def test_anova_lm_agrees_with_r_on_an_empty_cell(d):
    fit = lm("y ~ a * b", d[(d.a != "a2") | (d.b != "b3")], weights="w")
    assert_allclose(sm.stats.anova_lm(fit)[["df", "sum_sq"]], rstep.anova(fit)[["Df", "Sum Sq"]])


def test_offsets_reach_predictions_and_intervals(d):
    for fit in (
        lm("y ~ x + offset(z)", d, offset="w"),
        glm("cnt ~ x + offset(z)", d, family="poisson", offset="w"),
    ):
        assert_allclose(fit.predict(d), fit.fittedvalues)
        assert_allclose(fit.predict(), fit.fittedvalues)
        assert_allclose(fit.get_prediction(d).summary_frame()["mean"], fit.fittedvalues)
        assert_allclose(fit.get_prediction().summary_frame(), fit.get_prediction(d).summary_frame())
    fit = lm("y ~ x", d, offset=d.w.to_numpy())
    assert_allclose(fit.fittedvalues + fit.resid, d.y)
    assert_allclose(fit.predict(d, offset=d.w), fit.fittedvalues)
    with pytest.raises(rstep.OptionError, match="offset="):
        fit.predict(d)


def test_predict_takes_one_row_and_keeps_missing_rows(d):
    fit = lm("y ~ poly(x, 2) + b", d)
    expected = fit.fittedvalues.iloc[3]
    for new in (d.iloc[3], d.iloc[[3]], {"x": d.x[3], "b": d.b[3]}):
        assert_allclose(fit.predict(new), [expected])
    new = pd.DataFrame({"x": [d.x[3], np.nan, 1.0], "b": [d.b[3], "b1", None]}, index=[5, 5, 2])
    pd.testing.assert_series_equal(fit.predict(new), pd.Series([expected, np.nan, np.nan], new.index))
    assert_allclose(fit.predict(fit.model.exog, transform=False), fit.fittedvalues)


def test_remove_data_leaves_a_fit_that_predicts(d):
    fit = step(glm("cnt ~ x + b + k", pd.concat([d] * 100), family="poisson"), trace=0)
    expected = fit.predict(d)
    fit.remove_data()
    stored = pickle.dumps(fit)
    assert len(stored) < 100_000
    assert_allclose(pickle.loads(stored).predict(d), expected)
    with pytest.raises(rstep.RStepError, match="remove_data"):
        rstep.drop1(fit)


def test_glm_nb_agrees_with_statsmodels_maximum(d):
    ours, theirs = (
        glm_nb("cnt ~ x + z", d),
        smf.negativebinomial("cnt ~ x + z", d).fit(method="newton", disp=0),
    )
    assert_allclose([*ours.params, 1 / ours.theta, ours.llf], [*theirs.params, theirs.llf], rtol=1e-5)


def test_tests_take_r_names(d, engine):
    fit = lm("y ~ poly(x, 2) + (z > 0)", d)
    assert_allclose(fit.t_test(", ".join(fit.params.index)).tvalue, fit.tvalues)
    assert_allclose(
        fit.f_test(["(Intercept) = 2 * poly(x, 2)1", "poly(x, 2)2 = 1"]).fvalue,
        fit.f_test(([[1, -2, 0, 0], [0, 0, 1, 0]], [0, 1])).fvalue,
    )


@pytest.mark.parametrize("make", [lm, lambda *given: glm(*given, family="poisson")])
def test_a_model_that_is_fitted_again_keeps_its_terms_and_offset(d, make):
    d["year"] = 1951.0 + np.arange(72)
    fit = make("cnt ~ b + k + year + I(year^2) + I(year^3) + offset(log(w))", d)
    robust = fit.model.fit(cov_type="HC1")
    assert_allclose(robust.predict(d), fit.fittedvalues, rtol=1e-4)
    found = step(robust, trace=0)
    assert (found.formula, found.cov_type) == (step(fit, trace=0).formula, "HC1")
    assert_allclose(found.bse, make(found.formula, d).model.fit(cov_type="HC1").bse)


def test_robust_results_predict(d):
    fit = lm("y ~ b + x", d, offset="w")
    assert_allclose(fit.get_robustcov_results("HC3").predict(d), fit.fittedvalues)


def test_average_predictions_and_distributions_of_a_glm(d):
    fit = glm("cnt ~ b + x", d, family="poisson")
    assert_allclose(fit.get_prediction(d, which="mean", average=True).predicted, d.cnt.mean())
    assert_allclose(fit.get_distribution().mean(), fit.fittedvalues)
