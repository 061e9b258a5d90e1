"""What step does besides matching R: its result, and the places where it corrects R."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import rstep
from rstep import RStepWarning, add1, anova, datasets, drop1, extract_aic, glm, lm, step, step_aic

pytestmark = pytest.mark.filterwarnings("error::rstep.RStepWarning")
swiss, mtcars, airquality = map(datasets.load, ["swiss", "mtcars", "airquality"])


def plain_aic(data, response, columns):
    x = np.column_stack([np.ones(len(data)), data[columns]])
    rss = np.linalg.lstsq(x, data[response], rcond=None)[1][0]
    return len(data) * math.log(rss / len(data)) + 2 * x.shape[1]


def test_trace_holds_each_step_and_is_the_printed_text(capsys):
    fit = step("Fertility ~ .", data=swiss)
    assert capsys.readouterr().out == str(fit.trace)
    quiet = step(lm("Fertility ~ .", swiss), trace=0)
    assert capsys.readouterr() == ("", "") and str(quiet.trace) == str(fit.trace)
    first, last = fit.trace
    assert (round(first.value, 2), last.change, last.formula) == (190.69, "- Examination", fit.formula)
    assert isinstance(first.table, pd.DataFrame) and str(first.table) in str(fit.trace)
    assert first.table.loc["- Examination", "AIC"] == pytest.approx(last.value)


def test_trace_is_printed_as_it_is_made(capsys):
    printed = []

    def watching(model):
        printed.append(capsys.readouterr().out)
        return model.misfit + 2 * model.p

    step("mpg ~ .", data=mtcars, criterion=watching)
    assert sum("Step:" in text for text in printed) == 7


def test_keep_has_a_column_for_each_model():
    fit = step("mpg ~ .", data=mtcars, keep=lambda model, aic: {"rss": model.ssr, "aic": aic}, trace=0)
    assert_allclose(fit.keep.loc[["rss", "aic"]].T, fit.anova[["Resid. Dev", "AIC"]])
    assert step("mpg ~ .", data=mtcars, keep=lambda model, aic: aic, trace=0).keep.shape == (1, 8)
    assert (
        step("mpg ~ .", data=mtcars, keep=lambda model, aic: model, trace=0).keep.iloc[0, -1].formula
        == fit.formula
    )
    assert step("mpg ~ .", data=mtcars, trace=0).keep is None


def test_one_set_of_rows_under_missing_values():
    with pytest.warns(RStepWarning, match="42 of 153 rows.*'Ozone', 'Solar.R'"):
        fit = step(lm("Ozone ~ 1", airquality), "~ Temp + Wind + Solar.R", k=12, trace=0)
    complete = airquality.dropna()
    assert (fit.formula, fit.nobs) == ("Ozone ~ Temp + Wind", 111)
    assert extract_aic(fit)[1] == pytest.approx(plain_aic(complete, "Ozone", ["Temp", "Wind"]))
    assert str(fit.trace) == str(
        step(lm("Ozone ~ 1", complete), "~ Temp + Wind + Solar.R", k=12, trace=0).trace
    )
    with pytest.warns(RStepWarning, match="Solar.R"):
        table = add1(lm("Ozone ~ Temp", airquality), "~ . + Solar.R")
    assert_allclose(
        table["AIC"], [plain_aic(complete, "Ozone", names) for names in (["Temp"], ["Temp", "Solar.R"])]
    )


def test_what_r_ignores_is_honoured_or_refused():
    small, large = lm("mpg ~ 1", mtcars), lm("mpg ~ .", mtcars)
    assert step(small, large, trace=0).formula == "mpg ~ wt + cyl + hp"
    assert step(small, large, criterion="BIC", trace=0).formula == "mpg ~ wt + cyl"
    assert step(lm("mpg ~ 1", mtcars[["mpg"]]), large, trace=0).formula == "mpg ~ wt + cyl + hp"
    with pytest.raises(TypeError, match="directions"):
        step(large, directions="both")


def test_the_better_model_is_returned_when_a_refit_raises_aic(d):
    start = glm("g ~ x + z", d, family="Gamma", link="log")
    fit = step(start, k=0.85, trace=0)
    assert [round(each.value, 2) for each in fit.trace] == [183.32, 183.37]
    assert fit.formula == "g ~ x + z" and len(fit.anova) == 1


@pytest.mark.parametrize("family", [None, "poisson"])
def test_the_earlier_twin_wins_a_tie(family):
    rng = np.random.default_rng(0)
    for _ in range(25):
        data = pd.DataFrame({"celsius": rng.normal(20, 5, 40), "z": rng.normal(size=40)})
        data = data.assign(fahrenheit=1.8 * data.celsius + 32, y=rng.poisson(np.exp(data.celsius / 8)))
        for first, second in [("celsius", "fahrenheit"), ("fahrenheit", "celsius")]:
            fit = step("y ~ z", f"~ z + {first} + {second}", data=data, family=family, trace=0)
            assert fit.anova["Step"][2] == f"+ {first}"


@pytest.mark.parametrize("options", [{}, {"family": "gaussian"}, {"family": "Gamma", "link": "log"}])
def test_a_row_of_zero_weight_is_absent(d, options):
    fit = glm if options else lm
    d["w0"] = d.w * (d.b != "b1")
    with_zeros = step(fit("g ~ x + z + k + b", d, weights="w0", **options), trace=0)
    without = step(fit("g ~ x + z + k + b", d[d.w0 > 0], weights="w0", **options), trace=0)
    assert str(with_zeros.trace) == str(without.trace) and with_zeros.nobs == 48
    pd.testing.assert_series_equal(with_zeros.bse, without.bse)


def test_step_aic_has_the_right_chi_square_for_a_deletion():
    small, large = lm("mpg ~ wt", mtcars), lm("mpg ~ wt + drat", mtcars)
    table = step_aic(large, test="Chisq", trace=0).trace[0].table
    assert table.loc["- drat", "Pr(Chi)"] == pytest.approx(
        stats.chi2.sf(32 * math.log(small.ssr / large.ssr), 1)
    )


@pytest.mark.parametrize("rest", ["+ offset(log(w))", "- 1"])
def test_rao_statistic_with_an_offset_or_without_an_intercept(d, rest):
    small, large = (glm(f"cnt ~ x {more} {rest}", d, family="poisson") for more in ("", "+ z"))
    x, mean = large.model.exog, small.fittedvalues.to_numpy()
    slope = x.T @ (d.cnt - mean)
    expected = pytest.approx(slope @ np.linalg.solve(x.T * mean @ x, slope), rel=1e-3)
    assert add1(small, "z", test="Rao").loc["z", "Rao score"] == expected
    assert drop1(large, test="Rao").loc["z", "Rao score"] == expected
    assert anova(small, large, test="Rao").loc[2, "Rao"] == expected


def test_separation_gives_one_warning_that_names_the_term(d):
    d["event"] = d.yb * (d.b != "b3")
    with pytest.warns(RStepWarning) as caught:
        fit = step("event ~ z", "~ z + x + b + k", data=d, family="binomial", trace=0)
    assert [str(each.message)[:20] for each in caught] == ["With 'b', separation"]
    assert "b" in fit.formula and caught[0].filename == __file__
    with pytest.warns(RStepWarning, match="With 'b', separation"):
        glm("event ~ z + x + b", d, family="binomial")


def test_a_fit_that_diverges_in_r_reaches_its_minimum():
    data = datasets.load("birthwt").drop(columns="bwt").astype({"race": "category"})
    with pytest.warns(RStepWarning, match="separation|convergence"):
        fit = glm("low ~ .^2", data, family="binomial")
    x = np.linalg.qr(fit.model.exog)[0] * 14
    by_gradient = sm.Logit(data.low, x).fit(
        method="lbfgs", maxiter=5000, disp=0, skip_hessian=True, warn_convergence=False
    )
    assert fit.deviance <= -2 * by_gradient.llf + 1e-3


def test_a_perfect_fit_stops_the_search_and_keeps_the_path(d):
    with pytest.warns(RStepWarning, match="perfect fit"):
        fit = step("I(1 + 2 * x - z) ~ 1", "~ k + x + z + w", data=d, trace=0)
    assert fit.anova["Step"].tolist() == ["", "+ x", "+ z"]
    assert_allclose(fit.params, [1, 2, -1])


def test_a_saturated_model_stops_the_search():
    few = mtcars.iloc[[0, 4, 9, 14, 19, 29]]
    with pytest.warns(RStepWarning, match="saturated"):
        fit = step("mpg ~ 1", lm("mpg ~ .", few), data=few, trace=0)
    assert fit.df_resid == 0 and len(fit.anova) == 6
    with pytest.raises(rstep.FitError, match="saturated"):
        step("mpg ~ .", data=few)


@pytest.mark.parametrize("options", [{"scope": "mpg ~ ."}, {"direction": "forward"}])
def test_a_search_without_candidates_says_so(options):
    with pytest.warns(RStepWarning, match="no terms to add or drop"):
        assert step("mpg ~ 1", data=mtcars, trace=0, **options).formula == "mpg ~ 1"


def test_a_scope_too_large_to_load_at_once_gives_the_same_search(d, monkeypatch):
    def search():
        return str(step("y ~ 1", "~ (a + b + x + z + k)^3", data=d, k=1, trace=0).trace)

    expected = search()
    monkeypatch.setattr("rstep.search.pool._PRELOAD_CELLS", 0)
    assert search() == expected


def test_blas_threads_are_as_they_were_afterwards():
    from threadpoolctl import threadpool_info

    step("mpg ~ .", data=mtcars, trace=0)
    before = threadpool_info()
    with pytest.raises(rstep.FormulaError):
        step("mpg ~ nothing", data=mtcars)
    assert threadpool_info() == before


dobson = pd.DataFrame(
    {"n": [18, 17, 15, 20, 10, 20, 25, 13, 12], "outcome": list("abc" * 3), "treatment": list("aaabbbccc")}
)


def test_a_search_starts_from_a_saturated_log_linear_model():
    fit = step(glm("n ~ outcome * treatment", dobson, family="poisson"), trace=0)
    assert fit.formula == "n ~ outcome" and fit.anova["Resid. Dev"].iloc[0] == 0
    assert_allclose(fit.anova["AIC"].iloc[0], 18 - 2 * stats.poisson.logpmf(dobson.n, dobson.n).sum())


def test_a_term_that_gains_nothing_has_a_p_value_of_one():
    table = anova(glm("n ~ outcome + treatment", dobson, family="poisson"))
    assert table.loc["treatment", ["Deviance", "Pr(>Chi)"]].tolist() == [0, 1]


@pytest.mark.parametrize("table", [anova, drop1, rstep.summary, lambda fit: add1(fit, "qsec")])
@pytest.mark.parametrize("formula", ["I(1 + 2 * wt) ~ wt + hp", "mpg ~ wt + offset(mpg)"])
def test_the_tables_of_a_perfect_fit_warn(table, formula):
    with pytest.warns(RStepWarning, match="essentially perfect") as caught:
        str(table(lm(formula, mtcars)))
    assert len(caught) == 1


@pytest.mark.parametrize("link", ["identity", "log", "sqrt"])
@pytest.mark.parametrize("seed", range(8))
def test_a_fit_on_the_edge_of_the_range_stays_inside_and_warns(link, seed):
    data = pd.DataFrame(np.random.default_rng(seed).random((20, 3)), columns=list("xzv"))
    with pytest.warns(RStepWarning, match="are on the edge"):
        fit = glm("I(x > 0.4) ~ x + z + v", data, family="binomial", link=link)
    assert fit.fittedvalues.between(-1e-9, 1 + 1e-9).all()


def test_a_log_link_warns_of_a_mean_that_would_be_negative():
    with pytest.warns(RStepWarning, match="coefficients are infinite"):
        glm("I(-mpg) ~ wt", mtcars, link="log")


@pytest.mark.parametrize("value", [np.eye(2), pd.DataFrame(np.eye(2)), {1, 2}])
def test_keep_holds_whole_what_is_not_a_vector(value):
    kept = step(lm("Fertility ~ .", swiss), keep=lambda fit, aic: value, trace=0).keep
    assert kept.shape == (1, 2) and kept.iloc[0, 1] is value


def test_arguments_as_numpy_and_pandas_give_them(capsys):
    fit = step(lm("Fertility ~ .", swiss), steps=np.inf, trace=np.False_)
    assert len(fit.trace) == 2 and capsys.readouterr().out == ""
    assert add1(lm("Fertility ~ 1", swiss), swiss.columns[1:]).index[1:].equals(swiss.columns[1:])


def test_update_refuses_a_bare_change_that_would_lose_the_other_terms():
    with pytest.raises(rstep.RStepError, match=r"\. ~ \. - hp"):
        rstep.update(lm("mpg ~ wt + hp", mtcars), "- hp")
