"""Frames as people have them give the clean result."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rstep import glm, lm, regsubsets, step, update

FORMULA = "y ~ x + I(k^3) + k.pow(4) + np.log(k) + b + L"


@pytest.fixture
def clean(d):
    return d[["y", "x", "k", "b", "L"]]


def assert_same(fit, expected):
    assert list(fit.params.index) == list(expected.params.index)
    assert_allclose(fit.params, expected.params)


def assert_like_clean(data, clean):
    fit, expected = lm(FORMULA, data), lm(FORMULA, clean)
    assert_same(fit, expected)
    assert_allclose(expected.predict(data), expected.predict(clean))
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(clean), expected.predict(clean))
    assert_same(step("y ~ .", data=data, trace=0), step("y ~ .", data=clean, trace=0))
    assert_allclose(regsubsets("y ~ .", data).summary().rss, regsubsets("y ~ .", clean).summary().rss)


def arrow(frame):
    pytest.importorskip("pyarrow")
    return frame.convert_dtypes(dtype_backend="pyarrow")


def polars(frame):
    pytest.importorskip("pyarrow")
    return pytest.importorskip("polars").from_pandas(frame)


FORMS = {
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow dtypes": arrow,
    "object": lambda f: f.astype(object),
    "int8": lambda f: f.astype({"k": "int8"}),
    "nullable uint8": lambda f: f.astype({"k": "UInt8"}),
    "sparse": lambda f: f.astype({"k": "Sparse[int]", "L": "Sparse[bool]"}),
    "decimals among floats": lambda f: f.assign(x=[Decimal(str(f.x[0])), *f.x[1:]]),
    "unused levels": lambda f: f.assign(b=pd.Categorical(f.b, ["a0", "b1", "b2", "b3", "b4"])),
    "bytes": lambda f: f.assign(b=f.b.map(str.encode)),
    "repeated index": lambda f: f.set_axis([7] * len(f)),
    "shuffled index": lambda f: f.set_axis(np.random.default_rng(0).permutation(len(f))),
    "two indexes": lambda f: f.set_axis(pd.MultiIndex.from_arrays([f.b, f.k], names=["p", "q"])),
    "two headers": lambda f: f.set_axis(pd.MultiIndex.from_product([f.columns, [""]]), axis=1),
    "polars": polars,
    "arrow table": lambda f: pytest.importorskip("pyarrow").table(f),
    "dict of lists": lambda f: f.to_dict("list"),
    "dict of arrays": lambda f: {name: f[name].to_numpy() for name in f},
    "dict of column vectors": lambda f: {name: f[[name]].to_numpy() for name in f},
    "list of rows": lambda f: f.to_dict("records"),
    "record array": lambda f: f.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_form(clean, form):
    assert_like_clean(FORMS[form](clean), clean)


@pytest.mark.filterwarnings("ignore::rstep.RStepWarning")
@pytest.mark.parametrize("form", ["nullable", "arrow dtypes", "object", "polars", "repeated index"])
def test_empty_rows_and_cells(clean, form):
    holed = clean.convert_dtypes()
    holed.iloc[10] = pd.NA
    for i in range(holed.shape[1]):
        holed.iloc[i, i] = pd.NA
    data, complete = FORMS[form](holed), clean[holed.notna().all(axis=1)]
    assert_same(fit := lm(FORMULA, data), lm(FORMULA, complete))
    assert_same(step("y ~ .", data=data, trace=0), step("y ~ .", data=complete, trace=0))
    assert np.flatnonzero(fit.predict(data).isna()).tolist() == [1, 2, 3, 4, 10]


def test_polars_categories_and_nested_columns(clean):
    frame, pl = polars(clean), pytest.importorskip("polars")
    frame = frame.with_columns(pl.col("b").cast(pl.Enum(["b3", "b2", "b1"])), pl.struct("x", "k").alias("s"))
    assert list(lm("y ~ b", frame).params.index) == ["(Intercept)", "bb2", "bb1"]


DATES = pd.date_range("2020-01-01", periods=72)


@pytest.mark.parametrize(
    "dates",
    [DATES, DATES.as_unit("s"), DATES.tz_localize("UTC"), DATES.date, DATES.to_period("D")],
    ids=["plain", "seconds", "zoned", "objects", "periods"],
)
def test_dates_are_days(d, dates):
    fit = lm("y ~ t", d.assign(t=dates))
    assert_same(fit, lm("y ~ t", d.assign(t=18262 + d.index)))
    assert_allclose(fit.predict({"t": datetime.date(2020, 1, 1)}), fit.fittedvalues[0])
    assert lm("y ~ x", d.assign(t=dates), subset="t >= '2020-03-01'").nobs == 12
    assert lm("y ~ factor(t)", d.assign(t=dates[d.k % 2])).params.index[1] == "factor(t)2020-01-02"


def test_durations_and_old_dates_are_days(d):
    slope = lm("y ~ k", d).params["k"]
    assert_allclose(lm("y ~ t", d.assign(t=pd.to_timedelta(d.k, "D"))).params["t"], slope)
    assert_allclose(lm("y ~ t", d.assign(t=[datetime.date(1500, 1, k) for k in d.k])).params["t"], slope)


@pytest.mark.parametrize(
    "name",
    ["a b", "größe", "体重", "a+b", "a:b", "class", "if", "TRUE", "True", "T", "NA", ".", "", "y.T", "np.pi", "log(y)",
     "1/0", "__import__('sys').exit()", "`", "a\\", "a\nb", "x # y", "2nd", "(Intercept)", 0, 1.5, ("a", 1)],
)  # fmt: skip
def test_any_name_is_only_a_name(d, name):
    data = pd.DataFrame({"y": d.y, name: d.x, "z": d.z, "w": d.w})
    expected = step("y ~ x + z + w", data=d, trace=0)
    full = lm("y ~ .", data)
    for fit in (step(full, trace=0), step(lm("y ~ 1", data), full, trace=0)):
        assert_allclose(fit.predict(data), expected.fittedvalues)
        assert_allclose(lm(fit.formula, data).fittedvalues, expected.fittedvalues)
    assert_allclose(
        regsubsets("y ~ .", data, force_in=[str(name)]).fit(1).predict(data), expected.fittedvalues
    )


def test_columns_named_by_numbers_alone(d):
    assert lm("`0` ~ .", pd.DataFrame(d[["y", "x", "z"]].to_numpy())).formula == "`0` ~ `1` + `2`"


@pytest.mark.parametrize(
    "levels",
    [["1", "2", "3"], ["0.5", "1", "2"], ["0", "1", "3+"], ["none", "1", "2"], ["<5", "5-10", ">10"],
     ["5 mg", "10 mg"], ["2020-01-01", "2021-01-01"], [f"{i:02}" for i in range(24)]],
)  # fmt: skip
def test_text_codes_are_a_factor(d, levels):
    data = pd.DataFrame({"y": d.y, "v": np.resize(levels, len(d))})
    assert len(lm("y ~ .", data).params) == len(levels)


def test_few_rows_with_a_small_factor():
    assert len(lm("y ~ .", {"y": [1, 3, 2, 5], "v": ["1", "2", "3", "1"]}).params) == 3


def test_long_integer_codes_stay_apart(d):
    data = d.assign(v=d.k + 2**60)
    assert_allclose(lm("y ~ factor(v)", data).predict(data), lm("y ~ factor(k)", d).fittedvalues)


def test_a_subtracted_column_may_hold_anything(d):
    data = d[["y", "x"]].assign(lists=[[1]] * 72, blank=None, huge=np.inf, key=d.x.astype(str))
    assert_same(lm("y ~ . - lists - blank - huge - key", data), lm("y ~ x", d))


def test_weights_offset_and_subset_follow_the_index(d):
    other = d.sample(frac=1, random_state=0)
    fit = lm("y ~ x", d, weights=other.w, offset=other.z, subset=other.L)
    assert_same(fit, lm("y ~ x", d[d.L], weights="w", offset="z"))
    assert_same(lm("y ~ x", d, subset=other.index[other.L]), lm("y ~ x", d, subset="L"))


def test_masked_and_unused_weights_do_not_count(d):
    expected = lm("y ~ x", d[d.L], weights="w")
    assert_same(lm("y ~ x", d, weights=np.ma.array(d.w, mask=~d.L)), expected)
    assert_same(lm("y ~ x", d, weights=d.w.where(d.L, np.inf), subset=d.L), expected)


@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: [row], lambda row: pd.DataFrame([row])])
def test_one_new_row(d, form):
    fit = glm("yb ~ x + b + L + factor(k)", d, family="binomial")
    row = {"x": d.x[0], "b": "b1", "L": 1, "k": "8"}
    assert_allclose(fit.predict(form(row)), fit.fittedvalues[0])
    assert fit.predict(form(row | {"b": None})).isna().all()


def test_new_data_need_not_repeat_the_dtypes(d):
    data = d.assign(size=pd.Categorical(d.k * 100_000, ordered=True), b=pd.Categorical(d.b, ordered=True))
    fit = lm("y ~ size + I(b > 'b1'):x + as.numeric(size):z", data)
    assert_allclose(fit.predict(d.assign(size=d.k * 100_000).tail(2)), fit.fittedvalues.tail(2))
    assert fit.predict(data.head(0)).empty


def test_the_matrix_form_takes_sparse_and_nested_lists(d):
    from scipy.sparse import csr_matrix

    x = d[["x", "z", "w"]].to_numpy()
    for form in (csr_matrix(x), x.tolist()):
        assert_allclose(regsubsets(form, list(d.y)).summary().rss, regsubsets(x, d.y).summary().rss)


def test_the_data_are_never_changed(clean):
    before = clean.copy()
    step(lm("y ~ scale(x) + pmin(x, k, y) + b", clean, weights="k"), "~ .^2", trace=0).predict(clean)
    regsubsets(clean[["x", "k"]], clean.y).best()
    regsubsets(clean, np.sin(np.arange(72)))
    pd.testing.assert_frame_equal(clean, before)


@pytest.mark.parametrize("form", ["frame", "dict of arrays", "record array"])
def test_later_edits_do_not_change_a_fit(clean, form):
    data, weights = clean.copy(), np.arange(1.0, 73)
    data = data if form == "frame" else FORMS[form](data)
    data = {name: column.copy() for name, column in data.items()} if isinstance(data, dict) else data
    fit = lm("y ~ center(x)", data, weights=weights)
    expected = lm("y ~ center(x) + k", clean, weights=weights.copy())
    weights[:] = 1
    for name in "yxk":
        if form == "frame":
            data.loc[:9, name] = 0
        else:
            data[name][:9] = 0
    assert_same(update(fit, "~ . + k"), expected)
    assert_allclose(fit.model.endog, clean.y)


def test_a_date_computed_in_python_is_days_and_is_remembered(d):
    data = d.assign(t=DATES)
    fit = lm("y ~ I(t - t.min()) + I(t > pd.Timestamp('2020-02-01'))", data)
    assert_allclose(fit.params, lm("y ~ i + I(i > 31)", d.assign(i=d.index)).params)
    assert_allclose(fit.predict(data.tail(1)), fit.fittedvalues.tail(1))


def test_the_largest_unsigned_integers_do_not_wrap(d):
    data = d.assign(v=d.k.astype("uint64") * np.uint64(2**60))
    assert_allclose(lm("y ~ np.log(v)", data).fittedvalues, lm("y ~ log(k)", d).fittedvalues)


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_a_code_held_both_as_number_and_as_text_is_one_level(d, kind):
    assert list(lm("y ~ 0 + v", d.assign(v=kind([1, "1", "a"] * 24))).params.index) == ["v1", "va"]
