"""Each criterion in each function, against its definition on statsmodels' fits."""

import math
import pickle
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm

from rstep import add1, criteria, datasets, drop1, glm, lm, regsubsets, score, step, step_aic
from rstep.criteria import Criterion

pytestmark = pytest.mark.filterwarnings("ignore:AICF rises", "ignore:The best subset by")

CEMENT = datasets.load("cement")
CARS = datasets.load("mtcars")[["mpg", "cyl", "disp", "hp", "drat", "wt", "qsec"]].astype(float)
NAMES = list(CARS.columns[1:])
HANNAN_QUINN = Criterion("HQ", lambda s: s.misfit + 2 * s.p * math.log(math.log(s.n)), needs="likelihood")
EXPLAINED = Criterion("Gain", lambda s: 1 - s.rss / s.tss - s.p / 100, maximize=True, vectorized=True)
GIVEN = {
    "AIC": "aic",
    "BIC": "BIC",
    "AICC": "AICc",
    "AICF": "aicf",
    "Cp": "CP",
    "adjR2": "adjr2",
    "HQ": HANNAN_QUINN,
    "Gain": EXPLAINED,
}
every_criterion = pytest.mark.parametrize("label", GIVEN)


def ols(names):
    return sm.OLS(CARS["mpg"], CARS[list(names)].assign(one=1.0)).fit()


def defined(label, names):
    fit, n, p = ols(names), len(CARS), len(names) + 1
    misfit = n * math.log(fit.ssr / n)
    return {
        "AIC": misfit + 2 * p,
        "BIC": misfit + math.log(n) * p,
        "AICC": misfit + 2 * p + 2 * (p + 1) * (p + 2) / (n - p - 2),
        "AICF": n / (fit.ssr / n) * (n * p / (n - p - 2) + 2),
        "Cp": fit.ssr / ols(NAMES).scale + 2 * p - n,
        "adjR2": fit.rsquared_adj,
        "HQ": misfit + 2 * p * math.log(math.log(n)),
        "Gain": fit.rsquared - p / 100,
    }[label]


def sign(label):
    return -1 if label in ("AICF", "adjR2", "Gain") else 1


def terms(formula):
    return set(formula.partition(" ~ ")[2].split(" + ")) - {"1"}


@pytest.mark.parametrize(
    ("subset", "equation_7", "aicf"),
    [
        ("12", 43.4200, 20.0654),
        ("13", 83.1167, 0.9469),
        ("14", 46.7417, 15.5410),
        ("123", 46.5826, 33.1201),
        ("124", 46.5453, 33.2153),
        ("134", 47.2990, 31.3444),
        ("234", 52.1473, 21.5869),
        ("1234", 53.9443, 45.3128),
    ],
)
def test_reference_values_on_halds_data(subset, equation_7, aicf):
    fit = lm("y ~ " + " + ".join(f"x{i}" for i in subset), CEMENT)
    assert score(fit, "aicc") + 13 == pytest.approx(equation_7, abs=5e-5)
    assert score(fit, "aicf") == pytest.approx(aicf, abs=5e-5)


@every_criterion
def test_score(label):
    known = {"scale": ols(NAMES).scale} if label == "Cp" else {}
    value = score(lm("mpg ~ wt + hp", CARS), GIVEN[label], **known)
    assert value == pytest.approx(defined(label, ["wt", "hp"]))


@every_criterion
def test_drop1_and_add1(label):
    dropped = drop1(lm("mpg ~ .", CARS), criterion=GIVEN[label])[label]
    assert dropped.to_dict() == pytest.approx(
        {name: defined(label, set(NAMES) - {name}) for name in ["<none>", *NAMES]}
    )
    added = add1(lm("mpg ~ cyl", CARS), NAMES[1:], criterion=GIVEN[label])[label]
    assert added.to_dict() == pytest.approx(
        {"<none>": defined(label, ["cyl"])} | {name: defined(label, ["cyl", name]) for name in NAMES[1:]}
    )


@every_criterion
@pytest.mark.parametrize(
    ("search", "start", "nvmax"), [(step, [], None), (step_aic, NAMES, None), (step, [], 2), (step, NAMES, 1)]
)
def test_stepwise_search_equals_a_plain_loop(label, search, start, nvmax):
    here, most = frozenset(start), nvmax or len(NAMES)
    path = [here]
    while True:
        moves = [here - {name} for name in here]
        if len(here) <= most:
            moves += [here, *(here | {name} for name in NAMES if len(here) < most)]
        best = min(moves, key=lambda names: sign(label) * defined(label, names))
        if best == here:
            break
        path.append(here := best)
    formula, scope = "mpg ~ " + " + ".join(start or "1"), "~ " + " + ".join(NAMES)
    fit = search(formula, scope, data=CARS, criterion=GIVEN[label], nvmax=nvmax, trace=0)
    assert [terms(each.formula) for each in fit.trace] == path
    assert fit.anova[label].tolist() == pytest.approx([defined(label, names) for names in path])
    assert fit.ssr == pytest.approx(ols(here).ssr)
    assert str(fit.trace).startswith(f"Start:  {label}=")
    for each in fit.trace:
        assert (sign(label) * each.table[label]).is_monotonic_increasing


@every_criterion
@pytest.mark.parametrize("nvmax", [2, 6])
def test_best_subset_equals_brute_force(label, nvmax):
    every = [names for size in range(1, nvmax + 1) for names in combinations(NAMES, size)]
    best = min(every, key=lambda names: sign(label) * defined(label, names))
    subsets = regsubsets("mpg ~ .", CARS, nvmax=nvmax, criterion=GIVEN[label])
    assert terms(subsets.best().formula) == set(best)
    assert terms(regsubsets("mpg ~ .", CARS, nvmax=nvmax).best(GIVEN[label]).formula) == set(best)
    table = subsets.table()
    expected = np.array([defined(label, names.split(", ")) for names in table["variables"]])
    leaps_origin = len(CARS) * math.log(CARS["mpg"].var(ddof=0)) * (label == "BIC")
    assert table[label.lower()].to_numpy() == pytest.approx(expected - leaps_origin)


@pytest.mark.parametrize("label", ["AIC", "BIC", "AICC", "HQ"])
def test_likelihood_criteria_of_a_glm(label):
    births, names = datasets.load("birthwt"), ["age", "lwt", "smoke", "ht", "ui"]
    n = len(births)

    def value(chosen):
        p = len(chosen) + 1
        penalty = {
            "AIC": 2 * p,
            "BIC": math.log(n) * p,
            "AICC": 2 * p + 2 * p * (p + 1) / (n - p - 1),
            "HQ": 2 * p * math.log(math.log(n)),
        }
        x = births[list(chosen)].assign(one=1).astype(float)
        return penalty[label] - 2 * sm.Logit(births["low"], x).fit(disp=0).llf

    full = glm("low ~ " + " + ".join(names), births, family="binomial")
    assert score(full, GIVEN[label]) == pytest.approx(value(names))
    dropped = drop1(full, criterion=GIVEN[label])[label]
    assert dropped.to_dict() == pytest.approx({name: value(set(names) - {name}) for name in dropped.index})
    for each in step(full, criterion=GIVEN[label], trace=0).trace:
        assert each.value == pytest.approx(value(terms(each.formula)))
    best = min((chosen for size in range(1, 6) for chosen in combinations(names, size)), key=value)
    assert terms(regsubsets(full, criterion=GIVEN[label]).best().formula) == set(best)


def test_a_bare_function_is_a_criterion_under_its_own_name():
    def gcv(s):
        return s.rss / s.n / (1 - s.p / s.n) ** 2

    fit = step("y ~ .", data=CEMENT, criterion=gcv, trace=0)
    assert fit.anova["gcv"].iloc[-1] == pytest.approx(fit.ssr / 13 / (fit.df_resid / 13) ** 2)


def test_a_criterion_can_ask_for_the_variance_of_the_largest_model():
    own = Criterion("mine", lambda s: s.rss / s.variance + 2 * s.p - s.n, needs="variance")
    table = regsubsets("y ~ .", CEMENT, criterion=own).table()
    assert table["mine"].tolist() == pytest.approx(table["cp"].tolist())
    fit = step("y ~ .", data=CEMENT, criterion=own, trace=0)
    assert fit.anova["mine"].tolist() == pytest.approx(table["cp"].tolist()[:0:-1])


def test_weights_and_the_lack_of_an_intercept_reach_the_criteria(d):
    theirs = sm.WLS(d["y"], d[["x", "z"]], weights=d["w"]).fit()
    ours, n = lm("y ~ x + z - 1", d, weights="w"), len(d)
    assert score(ours, "adjr2") == pytest.approx(theirs.rsquared_adj)
    assert score(ours, "aicf") == pytest.approx(n * n / theirs.ssr * (2 * n / (n - 4) + 2))


def test_criteria_survive_pickling():
    assert pickle.loads(pickle.dumps(criteria.resolve("aicf"))) is criteria.resolve("aicf")
    assert pickle.loads(pickle.dumps(criteria.raic(c=2))) == criteria.raic(c=2)
