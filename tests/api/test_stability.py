import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

from rstep import RStepError, RStepWarning, criteria, datasets, glm, glm_nb, lm, stability, step

CASES = {
    "linear": (lambda d: lm("y ~ x + z + a + b + k", d), {}),
    "weights, offset": (lambda d: lm("y ~ x + z + a + offset(k / 9)", d, weights="w", offset="w"), {"k": 3}),
    "interactions": (lambda d: lm("y ~ 1", d), {"scope": "~ (x + a + z)^2"}),
    "no intercept": (lambda d: lm("y ~ b + c + x - 1", d), {"criterion": "bic"}),
    "subset": (lambda d: lm("y ~ x + z + k", d, subset="w > 1"), {"nvmax": 1}),
    "binomial": (lambda d: glm("cbind(s, f) ~ x + z + a", d, family="binomial"), {}),
    "poisson": (lambda d: glm("cnt ~ x + z + b", d, family="poisson"), {"criterion": criteria.pvalue()}),
    "negative binomial": (lambda d: glm_nb("Days ~ Eth + Sex + Lrn", d), {}),
    "robust": (lambda d: lm("y ~ x + z + k", d), {"criterion": "raic"}),
    "statsmodels": (lambda d: smf.ols("y ~ x + C(a, Sum) + np.log(w) + z", d).fit(), {}),
    "statsmodels logit": (lambda d: smf.logit("I(1 * (cnt > 2)) ~ x + z + b", d).fit(disp=0), {}),
    "statsmodels arrays": (lambda d: sm.OLS(d.y, sm.add_constant(d[["x", "z", "k"]])).fit(), {}),
}


def unordered(coefficients):
    return {frozenset(name.split(":")): value for name, value in coefficients.items() if value}


@pytest.mark.parametrize("case", CASES)
def test_each_resample_is_step_on_its_rows(d, case):
    start, options = CASES[case]
    d = datasets.load("quine") if case == "negative binomial" else d
    result = stability(start(d), resamples=5, seed=3, **options)
    assert result.fit.formula == step(start(d), trace=0, **options).formula
    assert unordered(result.coefficients["estimate"]) == pytest.approx(unordered(result.fit.params), rel=1e-4)
    for i in range(1, 6):
        assert len(result.rows(i)) == result.fit.nobs
        fit = step(start(d.iloc[result.rows(i)].reset_index(drop=True)), trace=0, **options)
        assert unordered(result.draws.loc[i]) == pytest.approx(unordered(fit.params), rel=1e-4)


def test_the_tables_summarise_the_resamples():
    result = stability("Fertility ~ .", data=datasets.load("swiss"), resamples=40, seed=0)
    chosen = result.draws.iloc[:, 1:] != 0
    assert result.chosen.equals(chosen)
    assert result.terms["frequency"].to_dict() == chosen.mean().to_dict()
    assert result.terms["frequency"].is_monotonic_decreasing
    assert set(result.terms.index[result.terms["selected"]]) == set(result.fit.params.index[1:])
    formulas = pd.Series(["Fertility ~ " + " + ".join(chosen.columns[row]) for row in chosen.to_numpy()])
    assert result.models.set_index("formula")["frequency"].to_dict() == dict(formulas.value_counts() / 40)
    assert result.models["formula"][result.models["selected"]].tolist() == [result.fit.formula]
    draws = result.draws.to_numpy()
    expected = [draws.mean(0), draws.std(0, ddof=1), *np.percentile(draws, [2.5, 50, 97.5], axis=0)]
    np.testing.assert_allclose(result.coefficients.iloc[:, 1:].T, expected)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_seeds(d):
    first, again, other = (stability("y ~ x + z", data=d, resamples=5, seed=seed) for seed in (1, 1, 2))
    assert first.draws.equals(again.draws)
    assert not first.draws.equals(other.draws)


def test_transforms_are_those_of_the_data(d):
    result = stability("y ~ scale(x)", data=d, resamples=1, seed=0, steps=0)
    rows = d.assign(u=(d.x - d.x.mean()) / d.x.std()).iloc[result.rows(1)]
    np.testing.assert_allclose(result.draws.loc[1], lm("y ~ u", rows).params)


@pytest.mark.parametrize("level", ["0first", "zlast"])
def test_a_level_that_a_resample_lacks(d, level):
    d.loc[0, "a"] = level
    result = stability("y ~ x + a", {"lower": "~ x + a"}, data=d, resamples=12, seed=0, steps=0)
    lacking = np.array([0 not in result.rows(i) for i in range(1, 13)])
    assert 0 < lacking.sum() < 12
    assert result.draws[~lacking].notna().all(axis=None)
    unknown = result.draws.columns.drop("x") if level == "0first" else ["azlast"]
    assert result.draws[lacking].isna().mean().to_dict() == {name: name in unknown for name in result.draws}


def test_two_levels_of_which_a_resample_has_one(d):
    d["rare"] = np.where(d.index == 0, "yes", "no")
    d.loc[0, "y"] += 50
    result = stability("y ~ x + rare", data=d, resamples=12, seed=0)
    assert result.chosen["rare"].tolist() == [0 in result.rows(i) for i in range(1, 13)]


def test_missing_values_warn_once_and_are_never_drawn(d):
    d.loc[[2, 5], "z"] = np.nan
    with pytest.warns(RStepWarning, match="2 of 72 rows") as caught:
        result = stability("y ~ x", "~ x + z", data=d, resamples=10, seed=0)
    assert len(caught) == 1
    assert not any({2, 5} & set(result.rows(i)) for i in range(1, 11))


def test_frequency_weights_are_resampled_as_their_rows(d):
    counts = np.arange(72) % 3 + 1
    start = smf.glm("cnt ~ x + z", d, family=sm.families.Poisson(), freq_weights=counts).fit()
    result = stability(start, resamples=1, seed=0)
    assert len(result.rows(1)) == counts.sum()
    fit = step("cnt ~ x + z", data=d.iloc[result.rows(1)], family="poisson", trace=0)
    np.testing.assert_allclose(list(unordered(result.draws.loc[1]).values()), fit.params, rtol=1e-5)


def test_copies_of_a_row_stay_in_its_fold(d):
    d["fold"] = np.arange(72) % 5
    formula, rule = "y ~ x + z + a + b + k + w", criteria.cv(folds="fold")
    result = stability(formula, data=d, criterion=rule, resamples=6, seed=0)
    for i in range(1, 7):
        fit = step(formula, data=d.iloc[result.rows(i)].reset_index(), criterion=rule, trace=0)
        assert unordered(result.draws.loc[i]) == pytest.approx(unordered(fit.params))


def test_trouble_in_many_resamples_is_one_warning():
    with pytest.warns(
        RStepWarning, match=r"In \d+ of 30 resamples: the chosen model has separation"
    ) as caught:
        stability("am ~ wt + drat", data=datasets.load("mtcars"), family="binomial", resamples=30, seed=0)
    assert len(caught) == 1


def test_failed_resamples_are_counted_and_left_out():
    with pytest.warns(RStepWarning, match=r"failed on \d+ resamples.*Cp needs") as caught:
        result = stability(
            "y ~ .", data=datasets.load("cement").head(9), criterion="cp", resamples=20, seed=0
        )
    assert len(caught) == 1
    assert 0 < result.failed == 20 - result.resamples == 20 - len(result.draws)


def test_a_model_that_was_already_selected_warns(d):
    with pytest.warns(RStepWarning, match="Pass the starting model"):
        stability(step("y ~ x + z", data=d, trace=0), resamples=2)


@pytest.mark.parametrize(
    "options",
    [{"resamples": 0}, {"resamples": 2.5}, {"seed": "x"}, {"n_jobs": 0}, {"direction": "up"}],
    ids=str,
)
def test_bad_options(d, options):
    with pytest.raises(RStepError, match=next(iter(options))):
        stability("y ~ x + z", data=d, **options)


def test_unknown_keyword_and_resample(d):
    with pytest.raises(TypeError, match="stability"):
        stability("y ~ x + z", data=d, samples=3)
    with pytest.raises(RStepError, match="from 1 to 2"):
        stability("y ~ x + z", data=d, resamples=2).rows(0)


def test_plots(d):
    result = stability("y ~ x + z + a + k", data=d, resamples=20, seed=0)
    left, right = Figure().subplots(1, 2)
    assert result.plot(left) is left
    assert [label.get_text() for label in left.get_yticklabels()] == list(result.terms.index)
    bars = sorted(left.patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in bars] == result.terms["frequency"].tolist()
    assert result.plot_coefficients(right) is right
    assert {label.get_text() for label in right.get_yticklabels()} == set(result.draws.columns[1:])
