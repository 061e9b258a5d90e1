"""Large jobs work, jobs past a limit are refused before they allocate, and threads keep apart."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rstep import LimitError, lm, regsubsets, step, update


def wide(rows, columns):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=data.x1 * 5 + np.sin(data.index))


def test_5000_terms():
    data = wide(30, 5000)
    right = " + ".join(data.columns[:-1])
    assert len(lm("y ~ .", data).aliased) == 5001 - 30
    assert step(lm("y ~ 1", data), f"~ {right}", steps=1, trace=0).formula == "y ~ x1"
    assert regsubsets("y ~ .", data, nvmax=1, method="forward").fit(1).formula == "y ~ x1"
    assert len(lm(f"y ~ I({right})", data).params) == 2


def test_5000_terms_from_a_power():
    data = wide(30, 100)
    assert update(lm("y ~ .^2", data), "~ . - x0:x1").formula.count("+") == 5048


@pytest.mark.parametrize(
    ("right", "says"),
    [
        (".^10", "50,000 terms"),
        (".^1e300", "50,000 terms"),
        (". * . * . * .", "50,000 terms"),
        ("*".join(f"x{i}" for i in range(100)), "50,000 terms"),
        (" + ".join([".^2"] * 100), "counting repeats"),
        ("+".join(["x1"] * 110_000), "names and symbols"),
        ("(" * 51 + "x1" + ")" * 51, "nested"),
        ("-" * 5000 + "x1", "nested"),
        ("^".join(["x1"] * 5000), "nested"),
        ("I(" * 45 + "x1" + ":1 %% 1 * 1 + 1 < 1 & 1 | 1)" * 45, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_past_a_limit(right, says):
    with pytest.raises(LimitError, match=says):
        lm(f"y ~ {right}", wide(5, 100))


def test_a_scope_past_a_limit():
    with pytest.raises(LimitError, match="50,000 terms"):
        step(lm("y ~ .", wide(120, 100)), "~ .^10")


def test_the_deepest_formula_works(d):
    fit = update(lm("y ~ " + "I(1 + " * 50 + "x" + ")" * 50, d), "~ . + z")
    assert_allclose(fit.predict(d), lm("y ~ x + z", d).fittedvalues)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: lm("y ~ a:b", data),
        lambda data: regsubsets("y ~ a * b", data),
        lambda data: step(lm("y ~ 1", data), "~ a * b", trace=0),
        lambda data: lm("y ~ ordered(a)", data),
    ],
)
def test_a_design_past_a_limit_is_not_allocated(call):
    names = [f"id{i}" for i in range(10_000)]
    data = pd.DataFrame({"y": np.sin(np.arange(10_000)), "a": names, "b": names[::-1]})
    lm("y ~ 1", data)  # What it imports is not to be counted.
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            call(data)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_subset_of_very_many_levels_is_in_order():
    names = [f"id{i:05}" for i in (*reversed(range(60_000)), 1)]
    data = pd.DataFrame({"y": np.sin(np.arange(60_001)), "a": names})
    assert list(lm("y ~ a", data, subset=data.a < "id00003").params.index[1:]) == ["aid00001", "aid00002"]
    with pytest.raises(LimitError, match="widest term is 'a'"):
        lm("y ~ a", data)


def test_threads_do_not_disturb_each_other(d):
    shared = lm("y ~ scale(x) + b", d)

    def job(i):
        power, rows = 1 + i % 3, d.iloc[i:]  # noqa: F841
        fit = step(lm("y ~ poly(x, power) + scale(z) + b", rows), "~ . + w", trace=0)
        more = step(shared, "~ . + poly(z, power)", trace=0)
        best = regsubsets("y ~ scale(x) + z + I(w^power)", rows)
        numbers = [*fit.predict(d), *more.params, *shared.predict(rows), *best.summary().rss]
        return str(fit.trace), str(more.trace), np.round(numbers, 9).tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(24))) == list(map(job, range(24)))
