"""What must not change the answer, and NIST's certified values."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rstep import datasets, lm, regsubsets, step

pytestmark = pytest.mark.filterwarnings("ignore::rstep.RStepWarning")
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
NUMERIC = list("abcde")


def simulate(seed, family):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(80, 5)) + rng.normal(size=(80, 1)), columns=NUMERIC)
    signal = data @ (rng.normal(size=5) * rng.integers(0, 2, 5)) / 4
    data["group"] = rng.permutation(np.resize(["p", "Q", "r"], 80))
    data["y"] = rng.poisson(np.exp(signal + 1)) if family else signal + rng.normal(size=80)
    return data, rng


def terms(fit):
    return {frozenset(term.split(":")) for term in fit.formula.partition(" ~ ")[2].split(" + ")}


@quick
@given(st.integers(0, 10**6), st.sampled_from([None, "poisson"]), st.sampled_from(["aic", "bic", "aicc"]))
def test_order_and_units_do_not_change_the_chosen_model(seed, family, criterion):
    data, rng = simulate(seed, family)
    other = data.sample(frac=1, random_state=seed)[rng.permutation(data.columns)]
    other[NUMERIC] = (other[NUMERIC] + rng.uniform(-50, 50, 5)) * 10.0 ** rng.integers(-6, 7, 5)
    if family is None:
        other["y"] = other.y * 1e5 - 7
    options = {"family": family, "criterion": criterion}
    for search in (
        lambda frame: step("y ~ .", "~ .^2", data=frame, trace=0, **options),
        lambda frame: regsubsets("y ~ .", frame, by="term", **options).best(),
    ):
        assert terms(search(data)) == terms(search(other))


@quick
@given(st.integers(0, 10**6), st.integers(6, 30), st.integers(1, 8), st.integers(1, 3))
def test_exhaustive_search_equals_brute_force(seed, rows, count, nbest):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, count)) @ rng.normal(size=(count, count)), rng.normal(size=rows)
    expected = []
    for size in range(1, min(count, rows - 2) + 1):
        designs = (np.column_stack([np.ones(rows), x[:, list(s)]]) for s in combinations(range(count), size))
        expected += sorted(np.linalg.lstsq(design, y, rcond=None)[1][0] for design in designs)[:nbest]
    found = regsubsets(x * 10.0 ** rng.integers(-8, 9, count), y, nvmax=min(count, rows - 2), nbest=nbest)
    assert_allclose(found.summary().rss, expected, rtol=1e-6)


# NIST's Statistical Reference Datasets, Longley: the estimates and their standard deviations.
CERTIFIED = np.array(
    [
        [-3482258.63459582, 890420.383607373],
        [15.0618722713733, 84.9149257747669],
        [-0.358191792925910e-01, 0.334910077722432e-01],
        [-2.02022980381683, 0.488399681651699],
        [-1.03322686717359, 0.214274163161675],
        [-0.511041056535807e-01, 0.226073200069370],
        [1829.15146461355, 455.478499142212],
    ]
)


def test_longley_agrees_with_nist_to_ten_digits():
    data = (datasets.load("longley") * [1, 1000, 10, 10, 1000, 1, 1000]).round(1)  # NIST's units.
    fit, subsets = lm("Employed ~ .", data), regsubsets("Employed ~ .", data)
    assert_allclose(np.column_stack([fit.params, fit.bse]), CERTIFIED, rtol=1e-10)
    assert_allclose(
        np.column_stack([subsets.coef(6), np.sqrt(np.diag(subsets.vcov(6)))]), CERTIFIED, rtol=1e-10
    )
    assert_allclose([fit.ssr, subsets.summary().rss[-1]], 836424.055505915, rtol=1e-10)
    assert_allclose([fit.rsquared, subsets.summary().rsq[-1]], 0.995479004577296, rtol=1e-10)
