"""The p-value rule, against a plain loop over statsmodels' fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from rstep import criteria, datasets, step, step_aic

TERMS = ["a", "b", "c", "d", "f", "a:f"]
FAMILIES = {
    None: sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "quasipoisson": sm.families.Poisson(),
    "Gamma": sm.families.Gamma(),
}


def simulated(seed, family):
    """`d` is a noisy sum of `a` and `b`, so it tends to enter first and to leave later."""
    random, n = np.random.default_rng(seed), 120
    data = pd.DataFrame(random.normal(size=(n, 3)), columns=list("abc"))
    data["d"] = data["a"] + data["b"] + 0.7 * random.normal(size=n)
    data["f"] = random.choice(list("pqr"), n)
    eta = data["a"] + data["b"] + (data["f"] == "q") * (0.8 + 0.5 * data["a"])
    if family is None:
        return data.assign(y=eta + random.normal(size=n))
    if family == "binomial":
        return data.assign(y=random.binomial(1, 1 / (1 + np.exp(-eta))))
    if family == "Gamma":
        return data.assign(y=random.gamma(30, 1 / (30 * (9 + eta))))
    return data.assign(y=random.poisson(np.exp(1 + eta / 3)))


def plain_loop(data, family, start, direction, enter, remove):
    def p_value(small, large):
        small, large = (
            smf.glm("y ~ " + " + ".join(["1", *sorted(terms)]), data, family=FAMILIES[family]).fit()
            for terms in (small, large)
        )
        gain, df = small.deviance - large.deviance, small.df_resid - large.df_resid
        if family in ("binomial", "poisson"):
            return stats.chi2.sf(gain, df)
        return stats.f.sf(gain / df / (large.deviance / large.df_resid), df, large.df_resid)

    here, moves = set(start), []
    while True:
        held = {"a", "f"} if "a:f" in here else set()
        leaving = [(p_value(here - {term}, here), term) for term in here - held if direction != "forward"]
        if leaving and max(leaving)[0] > remove:
            p, term = max(leaving)
        else:
            allowed = [term for term in TERMS if term not in here and set(term.split(":")) <= here | {term}]
            entering = [(p_value(here, here | {term}), term) for term in allowed if direction != "backward"]
            if not entering or min(entering)[0] >= enter:
                return moves
            p, term = min(entering)
        moves.append((f"{'-' if term in here else '+'} {term}", p))
        here ^= {term}


@pytest.mark.filterwarnings("ignore:The InversePower link")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("seed", "start", "direction"), [(0, [], "both"), (1, [], "forward"), (2, TERMS, "backward")]
)
def test_the_rule_equals_a_plain_loop(family, seed, start, direction):
    data = simulated(seed, family)
    expected = plain_loop(data, family, start, direction, 0.1, 0.15)
    fit = step(
        "y ~ " + " + ".join(start or "1"),
        "~ " + " + ".join(TERMS),
        data=data,
        family=family,
        direction=direction,
        criterion=criteria.pvalue(enter=0.1, remove=0.15),
        trace=0,
    )
    assert expected
    assert [each.change.replace("f:a", "a:f") for each in fit.trace[1:]] == [move for move, _ in expected]
    first_rows = [each.table.iloc[0, -1] for each in fit.trace[: len(expected)]]
    assert first_rows == pytest.approx([p for _, p in expected], rel=1e-4)


@pytest.mark.parametrize("search", [step, step_aic])
def test_the_textbook_path_on_halds_data(search):
    rule, cement = criteria.pvalue(enter=0.1, remove=0.1), datasets.load("cement")
    fit = search("y ~ 1", "~ x1 + x2 + x3 + x4", data=cement, criterion=rule, trace=0)
    assert fit.anova["Step"].tolist() == ["", "+ x4", "+ x1", "+ x2", "- x4"]


def test_nvmax_overrules_significance():
    cement, rule = datasets.load("cement"), criteria.pvalue
    assert step("y ~ .", data=cement, criterion=rule, nvmax=1, trace=0).formula == "y ~ x2"
    assert (
        step("y ~ 1", "~ x1 + x2 + x3 + x4", data=cement, criterion=rule, nvmax=1, trace=0).formula
        == "y ~ x4"
    )


def test_a_term_that_would_enter_and_leave_for_ever_does_not():
    # Each test uses the dispersion of the current model, so x is significant from outside and not from inside.
    data = pd.DataFrame({"x": [0.0, 1, 2, 3, 4, 5], "y": [1.9, 2.7, 1.2, 4.1, 1.0, 1.1]})
    model = {"data": data, "family": "Gamma", "test": "Chisq", "trace": 0}
    outside = step("y ~ 1", "~ x", direction="forward", **model).trace[0].table["Pr(>Chi)"]["+ x"]
    inside = step("y ~ x", **model).trace[0].table["Pr(>Chi)"]["- x"]
    assert outside < inside
    level = (outside + inside) / 2
    fit = step("y ~ 1", "~ x", criterion=criteria.pvalue(enter=level, remove=level), **model)
    assert fit.anova["Step"].tolist() == ["", "+ x"]
