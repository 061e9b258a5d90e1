"""The caller's own functions and variables."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rstep import FormulaError, lm, step


def test_local_names_outlive_their_function_and_their_process(d):
    def fit():
        from patsy import Treatment, cr  # noqa: F401

        power, order = 3, ["b2", "b3", "b1"]  # noqa: F841

        def bend(v):
            return np.abs(v) ** power

        return lm("y ~ bend(z) + poly(w, power) + C(b, levels=order) + C(a, Treatment(1)) + cr(x, df=3)", d)

    code = (
        "import pickle, sys, rstep; fit, rows = pickle.load(sys.stdin.buffer); "
        "print(*fit.predict(rows), *rstep.update(fit, '~ .').predict(rows))"
    )
    given = pickle.dumps((found := fit(), d.head(2)))
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True, check=True)
    assert_allclose([*map(float, done.stdout.split())], [*found.fittedvalues[:2]] * 2)


def test_a_comprehension_sees_its_function_and_its_own_variable(d):
    shift = 1  # noqa: F841
    assert [len(lm("y ~ poly(x + shift, p)", d).params) for p in (1, 2)] == [2, 3]


def test_a_scope_sees_local_names(d):
    def twice(v):
        return 2 * v

    assert step(lm("y ~ 1", d), "~ twice(x)", trace=0).formula == "y ~ twice(x)"


def test_a_keyword_or_a_string_does_not_capture_a_variable(d):
    df = b2 = threading.Lock()  # noqa: F841
    pickle.dumps(lm("y ~ bs(x, df=4) + relevel(b, 'b2')", d))


def test_later_edits_to_a_variable_do_not_change_a_fit(d):
    scores, extra = {"b1": 1, "b2": 2, "b3": 5}, d.z.to_numpy(copy=True)
    fit = lm("y ~ b.map(scores) + extra", d)
    scores["b1"], extra[:] = 100, 0
    assert_allclose(fit.predict(d), fit.fittedvalues)


def test_a_series_can_be_a_table_to_look_up(d):
    means = d.groupby("b").y.mean()
    assert_allclose(lm("y ~ b.map(means)", d).predict(d.head(3)), means[d.b.head(3)])


def test_a_column_from_outside_is_not_reused_for_other_rows(d):
    extra = d.z.sample(frac=1, random_state=0)  # noqa: F841
    fit = lm("y ~ extra", d)
    assert_allclose(fit.params, lm("y ~ z", d).params)
    with pytest.raises(FormulaError, match="outside the data"):
        fit.predict(d.tail(3).reset_index())
    assert_allclose(fit.predict({"extra": d.z}), fit.fittedvalues)


def test_a_result_is_matched_by_its_labels_only_if_it_kept_them(d):
    def reordered(v):
        return v.sort_values()

    def rebuilt(v):
        return pd.Series(v.to_numpy())

    d = d.sample(frac=1, random_state=0)
    assert_allclose(lm("y ~ reordered(x) + rebuilt(z)", d).params, lm("y ~ x + z", d).params)


def test_a_function_cannot_change_the_data(d):
    def spoil(v):
        v[:] = np.arange(len(v))
        return v

    before = d.copy()
    assert_allclose(lm("y ~ spoil(x) + x", d).model.exog[:, 2], before.x)
    pd.testing.assert_frame_equal(d, before)


def test_an_own_function_hides_one_of_r_and_an_imported_one_does_not(d):
    from math import log  # noqa: F401

    def scale(v):
        return v / 10

    assert_allclose(lm("y ~ scale(x) + log(g)", d).model.exog[:, 1:], np.c_[d.x / 10, np.log(d.g)])


def test_columns_do_not_hide_functions(d):
    named = d.assign(C=d.x, I=d.z, np=d.w, log=d.g)
    assert_allclose(
        lm("y ~ C(b) + C + I(I^2) + np.log(np) + log(log)", named).params,
        lm("y ~ b + x + I(z^2) + log(w) + log(g)", d).params,
    )
