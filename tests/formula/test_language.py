"""Spellings that R's stored outputs cannot cover, and what is said of a faulty formula."""

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

from rstep import FormulaError, RStepWarning, lm, update


@pytest.mark.parametrize(
    "right",
    [
        "C(b, Sum)",
        "C(b, Helmert)",
        "C(b, Diff())",
        "C(b, Poly)",
        "C(b, Poly([1, 2, 9]))",
        "C(b, Treatment('b2'))",
        "C(b, Treatment(reference=2))",
        "C(k, Treatment(reference=3))",
        "C(b, levels=['b3', 'b1', 'b2'])",
        "C(b, [[1, 0], [2, 1], [0, 0]])",
        "Q('x') + np.log(g) + I(k**2)",
        "(x + z + w)**2",
        "center(x) + standardize(z)",
        "bs(x, df=5)",
        "cr(x, df=4, constraints='center')",
        "cc(x, df=4, constraints='center')",
        "te(cr(x, df=3), cr(z, df=3), constraints='center')",
        "x.clip(2, 6) + np.where(L, z, 0) + I(x // 2)",
    ],
)
def test_patsy_spelling_gives_patsy_columns(d, right):
    fit, theirs = lm(f"y ~ {right}", d), patsy.dmatrix(right, d)
    assert_allclose(fit.model.exog, theirs, atol=1e-10)
    assert_allclose(fit.predict(d.tail(3)), fit.fittedvalues.tail(3))


@pytest.mark.parametrize(
    "right",
    [
        "scale(x) + poly(z, 3)",
        "cut(x, 3) + ns(z, 3)",
        "cut(x, quantile(x), include.lowest = TRUE)",
        "I(x - mean(x)) + I(z / z.std()) + I(w > np.median(w)) + I(g / len(g))",
        "factor(b, labels = c('p', 'q', 'r')) + as.numeric(factor(c))",
        "relevel(b, 'b2') + ordered(k)",
    ],
)
def test_one_new_row_is_transformed_as_the_data_were(d, right):
    fit = lm(f"y ~ {right}", d)
    assert_allclose(fit.predict(d.tail(1)), fit.fittedvalues.tail(1))


@pytest.mark.parametrize(
    "term", ["scale(x)", "center(x)", "poly(x, 2)", "bs(x, 4)", "cr(x, df=3)", "I(x > 3)"]
)
def test_a_missing_value_costs_a_transform_only_its_row(d, term):
    holed = d.assign(x=d.x.mask(d.index == 5))
    fit = lm(f"y ~ {term}", holed)
    assert_allclose(fit.fittedvalues, lm(f"y ~ {term}", holed.dropna()).fittedvalues)
    assert fit.predict(holed.loc[[5]]).isna().all()


def test_a_run_of_comparisons_is_a_range(d):
    assert lm("y ~ x", d, subset="2 < k <= 5").nobs == d.k.between(3, 5).sum()


@pytest.mark.parametrize("left", ["y.abs()", "np.exp(y.values)", "I(y[:])", "I(d['y'])", "d.y"])
def test_dot_leaves_out_a_response_written_in_python(d, left):
    assert list(lm(f"{left} ~ .", d[["y", "x"]]).params.index) == ["(Intercept)", "x"]


def test_a_subtracted_offset_is_gone(d):
    assert update(lm("y ~ x + offset(w)", d), "~ . - offset(w)").formula == "y ~ x"


def test_update_keeps_the_brackets_that_a_comparison_needs(d):
    assert update(lm("y ~ (!L) + (k > 3)", d), "~ . + x").formula == "y ~ (!L) + (k > 3) + x"


def test_text_levels_sort_as_in_an_english_locale(d):
    fit = lm("y ~ 0 + v", d.assign(v=np.resize(["Z", "b", "_z", "A", "é", "a", "B"], len(d))))
    assert [name[1:] for name in fit.params.index] == ["_z", "a", "A", "b", "B", "é", "Z"]


def test_numbers_that_print_alike_are_one_level(d):
    fit = lm("y ~ 0 + factor(v)", d.assign(v=np.resize([0.1 + 0.2, 0.3, 1e5], len(d))))
    assert list(fit.params.index) == ["factor(v)0.3", "factor(v)1e+05"]


def test_bs_warns_beyond_its_knots(d):
    with pytest.warns(RStepWarning, match="boundary knots"):
        lm("y ~ bs(x, 4)", d).predict({"x": 100})


@pytest.mark.parametrize(
    ("formula", "fault", "says"),
    [
        ("y ~ x + * z", "*", "Expected a term"),
        ("y ~ (x + z", "", r"Expected '\)'"),
        ("y ~ x z", "z", "backticks"),
        ("y ~ `x", "`", "never closed"),
        ("y ~ x + 2", "2", r"inside I\(\)"),
        ("y ~ x^0.5", "0.5", "whole number"),
        ("y ~ 'x'", "'x'", "not in quotes"),
        ("y ~ d$x", "$", "name alone"),
        ("y = x", "=", "joined by ~"),
        ("y ~ x + (1 | b)", "1 | b", "Random effects"),
        ("y ~ log(.)", ".", "Name the columns"),
        ("y ~ x + log(cnts)", "cnts", "Did you mean 'cnt'"),
        ("y ~ X", "X", "Did you mean 'x'"),
        ("y ~ sqr(x)", "sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ sqrt(x, z)", "sqrt(x, z)", "takes 1 positional argument"),
        ("y ~ poly(x, 1.5)", "poly(x, 1.5)", "whole number"),
        ("y ~ np.log(b)", "np.log(b)", "Column 'b' holds text"),
        ("y ~ relevel(b, 'b9')", "relevel(b, 'b9')", "not one of its levels"),
        ("y ~ x + offset(cbind(x, z))", "offset(cbind(x, z))", "one column"),
        ("y ~ mean(x)", "mean(x)", "one value for each"),
    ],
)
def test_a_fault_is_pointed_at(d, formula, fault, says):
    with pytest.raises(FormulaError, match=says) as caught:
        lm(formula, d)
    line, carets = str(caught.value).splitlines()[-2:]
    assert line[carets.index("^") : len(carets)] == fault


def test_carets_allow_for_wide_characters():
    with pytest.raises(FormulaError) as caught:
        lm("身長 ~ 体重", pd.DataFrame({"身長": [1, 2]}))
    assert str(caught.value).splitlines()[-1] == " " * 11 + "^^^^"


def test_a_column_that_is_there_in_another_way_is_found(d):
    with pytest.raises(FormulaError, match="Write `dose-mg`"):
        lm("y ~ dose-mg", d.assign(**{"dose-mg": d.x}))
    with pytest.raises(FormulaError, match="reset_index"):
        lm("y ~ x", d.set_index("x"))
    with pytest.raises(FormulaError, match="Did you mean ' x '"):
        lm("y ~ x", d.rename(columns={"x": " x "}))


def test_update_writes_the_response_first_in_an_interaction(d):
    assert update(lm("y ~ x", d), "~ . + z:y").formula == "y ~ x + y:z"
