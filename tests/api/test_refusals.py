"""What is ambiguous or wrong gets an error that names the column and the remedy."""

import numpy as np
import pandas as pd
import pytest

from rstep import DataError, FormulaError, OptionError, RStepError, RStepWarning, glm, lm, regsubsets, step

ENTRIES = {
    "lm": lambda data: lm("y ~ .", data),
    "glm": lambda data: glm("y ~ .", data),
    "step": lambda data: step("y ~ .", data=data, trace=0),
    "regsubsets": lambda data: regsubsets("y ~ .", data),
    "matrix": lambda data: regsubsets(data.drop(columns="y"), data.y),
}
COLUMNS = {
    "decimal commas": (lambda d: d.x.astype(str).str.replace(".", ","), "decimal="),
    "stray mark": (lambda d: d.x.astype(object).mask(d.index == 3, "?"), r"'\?'.*errors='coerce'"),
    "stray mark in counts": (lambda d: d.k.astype(str).mask(d.index == 3, "?"), r"'\?'"),
    "numbers as text": (lambda d: d.x.astype(str), r"pd.to_numeric, or write factor\(v\)"),
    "percentages": (lambda d: d.x.map("{:.1f}%".format), "as text"),
    "units": (lambda d: d.x.map("{} kg".format), "Strip the units"),
    "dates as text": (lambda d: pd.date_range("2020", periods=72).strftime("%d.%m.%Y"), "pd.to_datetime"),
    "identifier": (lambda d: d.index.map("patient {}".format), r"identifier.*'\. - v'"),
    "infinity": (lambda d: d.x.mask(d.index == 3, -np.inf), "infinite in 1 of the rows, first at 3"),
    "too large to square": (lambda d: d.x * 1e170, "limits are 1e-150 and 1e.150.*Rescale"),
    "too small to square": (lambda d: d.x * 1e-170, "limits are 1e-150 and 1e.150.*Rescale"),
    "empty": (lambda d: np.nan, "no values.*Drop it"),
    "empty text": (lambda d: pd.array([None] * 72, "string"), "no values.*Drop it"),
    "one level": (lambda d: "same", "only the level 'same'"),
    "lists": (lambda d: [[1, 2]] * 72, "each cell one value"),
    "complex": (lambda d: d.x + 1j, "complex"),
    "no complete row": (lambda d: d.x.where(d.index == 0), "No row is complete"),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("fault", COLUMNS)
@pytest.mark.filterwarnings("ignore::rstep.RStepWarning")
def test_a_bad_column(d, entry, fault):
    make, says = COLUMNS[fault]
    with pytest.raises(DataError, match=says) as caught:
        ENTRIES[entry](d[["y"]].assign(z=d.z.mask(d.index == 0), v=make(d)))
    assert "'v'" in str(caught.value)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("family", [None, "Gamma"])
def test_a_product_that_cannot_be_squared(d, unit, family):
    with pytest.raises(DataError, match=r"'x:z' has numbers of size.*Rescale"):
        step("g ~ x * z", data=d.assign(x=d.x * unit, z=d.z * unit), family=family, trace=0)


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_bad_response_or_header(d, entry):
    with pytest.raises(DataError, match="'y' is constant"):
        ENTRIES[entry](d[["x", "z"]].assign(y=1))
    with pytest.raises(DataError, match="'y' holds text"):
        ENTRIES[entry](d[["x", "z"]].assign(y=d.b))
    with pytest.raises(DataError, match="2 columns named 'x'"):
        ENTRIES[entry](d[["y", "x", "x"]])
    with pytest.raises(DataError, match="no rows"):
        ENTRIES[entry](d[["y", "x"]].head(0))


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ("data.csv", "not str"),
        (np.ones((3, 2)), "not ndarray"),
        ({"y": [1, 2, 3], "x": [1, 2]}, r"'x' has shape \(2,\)"),
        ({"y": [1, 2, 3], "x": [[1], [2, 3]]}, "one length"),
    ],
)
def test_data_that_are_not_a_table(data, says):
    with pytest.raises(DataError, match=says):
        lm("y ~ x", data)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"weights": "z"}, "column 'z' are negative, first at row 0"),
        ({"weights": "cnts"}, "Did you mean 'cnt'"),
        ({"weights": "b"}, "weights 'b'.*text"),
        ({"weights": [1, 2]}, "72 rows"),
        ({"weights": [[1], [1, 2]]}, "unequal lengths"),
        ({"weights": np.zeros(72)}, "no rows"),
        ({"weights": pd.Series(1.0, range(1, 73))}, "index of weights"),
        ({"weights": pd.Series(1.0, pd.MultiIndex.from_product([range(8), range(9)]))}, "index of weights"),
        ({"offset": "log(w)"}, "Compute it as a column"),
        ({"offset": np.full(72, np.inf)}, "infinite at row 0"),
        ({"subset": "k"}, "Write a comparison"),
        ({"subset": "k > 2 and L"}, "Write & for it"),
        ({"subset": [0, 1] * 36}, "truth values"),
        ({"subset": slice(10)}, "not slice"),
    ],
)
def test_a_bad_vector(d, options, says):
    with pytest.raises(RStepError, match=says):
        lm("y ~ x", d, **options)


@pytest.mark.parametrize(
    ("right", "new", "says"),
    [
        ("b", {"b": "b9"}, "'b' has the new level 'b9'; the fit knows 'b1'"),
        ("factor(k)", {"k": 11}, "new level '11'"),
        ("x", {"x": "3,5"}, "'x' held numbers"),
        ("x", {"x": pd.Timestamp("2020")}, "'x' held numbers"),
        ("t", {"t": "2020-01-01"}, "'t' held dates.*to_datetime"),
        ("x:z", {"x": np.inf, "z": 1}, "'x' is infinite"),
        ("x:z", {"x": 1e200, "z": 1e200}, "'x:z' is too large"),
        ("x + cnt", {"x": 1, "Cnt": 1}, "no column 'cnt'. Did you mean 'Cnt'"),
        ("pd.get_dummies(b)", {"b": "b1"}, "3 columns in the fit"),
        ("x", np.ones((2, 2)), "needs a DataFrame"),
        ("x", [1, 2], "must be a DataFrame"),
    ],
)
def test_bad_new_data(d, right, new, says):
    fit = lm(f"y ~ {right}", d.assign(t=pd.date_range("2020", periods=72)))
    with pytest.raises(RStepError, match=says):
        fit.predict(new)


@pytest.mark.parametrize("contrast", ["Treatment('b9')", "5", "[[1], [0]]"])
def test_a_bad_contrast(d, contrast):
    with pytest.raises(DataError, match=r"The contrast of 'C\(b, "):
        lm(f"y ~ C(b, {contrast})", d)


def test_unknown_names_in_options(d):
    with pytest.raises(FormulaError, match="Did you mean 'cnt'"):
        step(lm("y ~ x", d), "~ . + cnts")
    with pytest.raises(OptionError, match="Did you mean 'cnt'"):
        step(lm("y ~ x + cnt", d), {"lower": "~ cnts"})
    with pytest.raises(OptionError, match="Did you mean 'cnt'"):
        regsubsets("y ~ x + z + cnt", d, force_in="cnts")


@pytest.mark.parametrize("options", [{"k": -1}, {"steps": 1.5}, {"direction": "up"}, {"scale": np.nan}])
def test_an_option_out_of_range(d, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        step(lm("y ~ x", d), **options)


def test_swapped_arguments(d):
    with pytest.raises(OptionError, match="formula comes first"):
        lm(d, "y ~ x")


def test_counts_without_trials(d):
    with pytest.raises(DataError, match="no trials"):
        glm("cbind(s, f) ~ x", d.assign(s=0, f=0), family="binomial")


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "patient_id", "PassengerId"])
def test_a_numeric_identifier_is_refused_unless_it_is_asked_for(d, name):
    data = d[["y", "x"]].assign(**{name: d.index})
    with pytest.raises(DataError, match="looks like an identifier"):
        lm("y ~ .", data)
    assert len(lm(f"y ~ . - `{name}` + I(`{name}`)", data).params) == 3


@pytest.mark.filterwarnings("error")
def test_other_whole_numbers_are_not_identifiers(d):
    lm("y ~ . - id", d[["y"]].assign(year=d.index + 1950, acid=d.index**2, id=d.index, site_id=d.k))


def test_levels_that_differ_by_spaces_are_pointed_out(d):
    with pytest.warns(RStepWarning, match="'b1' and 'b1 '"):
        lm("y ~ b", d.assign(b=d.b.mask(d.index == 0, "b1 ")))


def test_a_third_outcome_in_a_text_response(d):
    with pytest.raises(DataError, match=r"'yn' has '\?' among its outcomes"):
        glm("yn ~ x", d.assign(yn=d.yn.mask(d.k == 1, "?")), family="binomial")
    with pytest.warns(RStepWarning, match="'no' is failure, and 'No', 'yes' are all success"):
        glm("yn ~ x", d.assign(yn=d.yn.mask(d.k == 1, "No")), family="binomial")


def test_a_file_read_with_the_wrong_separator():
    with pytest.raises(FormulaError, match="They have 'y;dose;group'"):
        lm("y ~ dose", {"y;dose;group": ["1;2;a", "3;4;b"]})
