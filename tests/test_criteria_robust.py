"""RAIC, against a general-purpose minimiser of Huber's loss."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import least_squares

import rstep
from rstep import FitError, OptionError, add1, criteria, datasets, drop1, lm, regsubsets, score, step

CEMENT = datasets.load("cement")
SCALE = 2.89335961
"""From ``MASS::rlm(y ~ ., cement, scale.est = "Huber")``."""
REFERENCE = {
    "x1, x2": 12.91355,
    "x1, x3": 86.90334,
    "x1, x4": 14.73781,
    "x1, x2, x3": 13.74608,
    "x1, x2, x4": 13.73046,
    "x1, x3, x4": 14.07250,
    "x2, x3, x4": 16.66857,
    "x1, x2, x3, x4": 15.71727,
}


def huber(data, names, scale, c=1.345):
    """Twice the least loss, and the coefficients."""
    x, y = np.column_stack([np.ones(len(data)), data[list(names)]]) / scale, data["y"].to_numpy() / scale
    start, tight = np.linalg.lstsq(x, y, rcond=None)[0], dict.fromkeys(["ftol", "xtol", "gtol"], 1e-14)
    found = least_squares(
        lambda b: x @ b - y, start, lambda b: x.copy(), loss="huber", f_scale=c, max_nfev=9999, **tight
    )
    return 2 * found.cost, found.x


def contaminated(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(30, 5)) + random.normal(size=(30, 1)), columns=list("abcde"))
    data["y"] = data["a"] + data["b"] + random.normal(size=30)
    data.loc[:3, "y"] += 12 * data.loc[:3, "e"]
    return data


def test_reference_values_share_the_scale_of_the_largest_model():
    table = regsubsets("y ~ .", CEMENT, nbest=6, criterion="RAIC").table().set_index("variables")
    assert table["raic"][list(REFERENCE)].to_dict() == pytest.approx(REFERENCE, abs=1e-5)
    for names, value in REFERENCE.items():
        fit = lm("y ~ " + names.replace(",", " +"), CEMENT)
        assert score(fit, criteria.raic(scale=SCALE)) == pytest.approx(value, abs=1e-5)


def test_drop1_and_add1_take_the_scale_from_their_largest_model():
    dropped = drop1(lm("y ~ .", CEMENT), criterion="raic")["RAIC"]
    assert dropped.tolist() == pytest.approx([15.71727, 16.66857, 14.07250, 13.73046, 13.74608], abs=1e-5)
    added = add1(lm("y ~ x1", CEMENT), "~ . + x2 + x3 + x4", criterion="raic")["RAIC"]
    assert added.tolist()[1:] == pytest.approx([12.91355, 86.90334, 14.73781], abs=1e-5)


@pytest.mark.parametrize("search", [rstep.step, rstep.step_aic])
@pytest.mark.parametrize("start", ["y ~ 1", "y ~ ."])
def test_every_row_of_a_trace_is_at_one_scale(search, start):
    fit = search(start, "~ x1 + x2 + x3 + x4", data=CEMENT, criterion="raic", trace=0)
    assert fit.formula in ("y ~ x1 + x2", "y ~ x2 + x1")
    for each in fit.trace:
        here = set(each.formula[4:].split(" + ")) - {"1"}
        assert each.table["RAIC"].is_monotonic_increasing
        for move, value in each.table["RAIC"].items():
            names = here if move == "<none>" else here ^ {move[2:]}
            assert value == pytest.approx(huber(CEMENT, names, SCALE)[0] + 2 * (len(names) + 1))


@pytest.mark.parametrize(("seed", "c", "alpha"), [(0, 1.345, 2), (1, 1.345, 2), (2, 0.8, 4), (3, 2.0, 1)])
def test_subsets_equal_brute_force(seed, c, alpha):
    data, given = contaminated(seed), criteria.raic(c=c, alpha=alpha, scale=1.25)
    table = regsubsets("y ~ .", data, nbest=2, criterion=given).table()
    for size, rows in table.groupby("size"):
        ranked = sorted((huber(data, names, 1.25, c)[0], names) for names in combinations("abcde", size))[:2]
        assert rows["variables"].tolist() == [", ".join(names) for _, names in ranked]
        assert rows["raic"].tolist() == pytest.approx([loss + alpha * (size + 1) for loss, _ in ranked])


def test_the_winner_is_not_taken_from_the_least_squares_winners():
    data = CEMENT.copy()
    data.loc[data.index[[5, 7]], "y"] = 150
    subsets = regsubsets("y ~ .", data)
    assert "x1, x4" not in subsets.table()["variables"].tolist()
    assert subsets.best("raic").formula == "y ~ x1 + x4"
    with pytest.warns(rstep.RStepWarning, match="none of the free columns is better"):
        assert regsubsets("y ~ .", data, criterion="raic").best("aicc").formula == "y ~ x4"


@pytest.mark.parametrize(
    "search",
    [lambda **given: step("y ~ .", trace=0, **given), lambda **given: regsubsets("y ~ .", **given).best()],
)
def test_the_result_is_the_robust_fit(search):
    data = CEMENT.copy()
    data.loc[data.index[5], "y"] = 150
    fit = search(data=data, criterion="raic")
    assert isinstance(fit.model, sm.RLM)
    assert fit.formula == "y ~ x1 + x2"
    assert fit.scale == pytest.approx(regsubsets("y ~ .", data, criterion="raic").fit(4).scale)
    loss, coefficients = huber(data, ["x1", "x2"], fit.scale)
    assert fit.params.tolist() == pytest.approx(coefficients, rel=1e-5)
    assert fit.predict(data).tolist() == pytest.approx(fit.fittedvalues.tolist())
    assert score(fit, "raic") == pytest.approx(loss + 6)


@pytest.mark.parametrize("c", [1.345, 2.0])
def test_an_rlm_fit_is_searched_by_raic_with_its_own_constant(c):
    theirs = smf.rlm("y ~ x1 + x2 + x3 + x4", CEMENT, M=sm.robust.norms.HuberT(c)).fit()
    fit, written = step(theirs, trace=0), step("y ~ .", data=CEMENT, criterion=criteria.raic(c=c), trace=0)
    assert isinstance(fit.model, sm.RLM)
    assert fit.model.M.t == c
    assert fit.params.index.tolist() == ["Intercept", "x1", "x2"]
    assert str(fit.trace) == str(written.trace)
    assert regsubsets(theirs).best().params.tolist() == pytest.approx(fit.params.tolist())


def test_what_raic_cannot_take_is_refused():
    with pytest.raises(OptionError, match="not defined for a robust fit"):
        step(smf.rlm("y ~ x1 + x2", CEMENT).fit(), criterion="aicc")
    with pytest.raises(OptionError, match="HuberT"):
        step(smf.rlm("y ~ x1 + x2", CEMENT, M=sm.robust.norms.TukeyBiweight()).fit())
    with pytest.raises(OptionError, match="weights"):
        step(lm("y ~ x1 + x2", CEMENT, weights="x3"), criterion="raic")


@pytest.mark.parametrize("call", [step, drop1, score, regsubsets])
@pytest.mark.parametrize("outlier", [0, 30])
def test_a_zero_scale_is_an_error_with_the_remedy(call, outlier):
    data = CEMENT.assign(y=2.0 * CEMENT["x1"] + CEMENT["x2"])
    data.loc[data.index[0], "y"] += outlier
    with pytest.raises(FitError, match=r"robust scale is zero.*criteria.raic\(scale="):
        call(lm("y ~ .", data), criterion="raic")
    assert step("y ~ .", data=data, criterion=criteria.raic(scale=1), trace=0).formula == "y ~ x1 + x2"


def test_units_do_not_change_raic():
    values = [
        step("y ~ .", data=CEMENT.assign(y=CEMENT["y"] * unit), criterion="raic", trace=0)
        .anova["RAIC"]
        .tolist()
        for unit in (1e-8, 1e8)
    ]
    assert values == [pytest.approx([15.71727, 13.73046, 12.91355], abs=1e-5)] * 2
