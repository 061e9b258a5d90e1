"""What holds for every formula, and for every text."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rstep import RStepError, lm
from rstep.formula.collation import collated, collation_key
from rstep.formula.terms import read_formula, update_formula
from rstep.formula.tokens import spell_name

pytestmark = pytest.mark.filterwarnings("ignore::rstep.RStepWarning", "ignore::SyntaxWarning")
quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)

_rng = np.random.default_rng(0)
DATA = pd.DataFrame({"y": _rng.random(12), "x": _rng.random(12), "g": list("abc") * 4})
DATA = DATA.assign(L=DATA.x > 0.5, m=DATA.y.mask(DATA.x > 0.8), t=pd.date_range("2020", periods=12))

PIECES = "x g y . 0 1 2 1e5 .5 0x1F 3L + - * : / ^ ** %in% %% ( ) [ ] { } , = == < & | ! ~ ` ' \" \\ # I( f( Q( TRUE"
soup = st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "'s'", "`a b`"]), max_size=12).map("".join)

LEAVES = ["x", "g", "L", "m", "t", "2", "0", "-1", "0.5", "1e9", "'a'", "NA", "NULL", "TRUE", "Inf", "x[0]"]
LEAVES += ["poly(x, 2)"]
FUNCTIONS = "I log round pmin max sd quantile factor ordered relevel C cut scale poly bs ns cr cbind offset c"
FUNCTIONS += " ifelse interaction as.numeric as.Date as.character is.na np.log"
OPERATORS = ["+", "-", "*", "/", "^", ":", "%in%", "%%", ">", "==", "&", "|"]
expressions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join),
        st.tuples(st.sampled_from(["({})", "-{}", "!{}"]), inner).map(lambda p: p[0].format(p[1])),
        st.tuples(st.sampled_from(FUNCTIONS.split()), st.lists(inner, max_size=3)).map(
            lambda p: f"{p[0]}({', '.join(p[1])})"
        ),
    ),
    max_leaves=6,
)


@quick
@given(st.text() | soup | soup.map("y ~ {}".format) | soup.map("y ~ I({})".format))
def test_any_text_gives_a_formula_or_our_error(text):
    try:
        read_formula(text, ["y", "x", "g"])
    except RStepError as error:
        assert str(error)


@quick
@given(soup | soup.map("I({})".format) | expressions)
@example("I(x`a b`)")
def test_a_printed_formula_parses_back_to_itself(right):
    try:
        formula = read_formula(f"y ~ {right}", ["y", "x", "g"])
    except RStepError:
        return
    for each in (formula, update_formula(formula, "~ .")):
        for text in (each.text, "\n".join(each.lines)):
            again = read_formula(text, [])
            assert (again.text, again.terms) == (each.text, each.terms)
            assert (again.intercept, again.offsets) == (each.intercept, each.offsets)


@quick
@given(st.text())
def test_any_column_name_can_be_written(name):
    formula = read_formula(f"f(0) ~ {spell_name(name)}", [])
    assert [(node.kind, node.text) for node in formula.variables.values()] == [("name", name)]


@quick
@given(expressions)
@example("poly(x, 2) > 0")
@example("factor(g, ordered = x)")
@example("cbind(L, poly(x, 2))")
@example("cut(poly(x, 2), c(-1, 0, 1))")
@example("as.Date(poly(x, 2))")
def test_any_expression_gives_a_fit_that_predicts_or_our_error(right):
    try:
        fit = lm(f"y ~ {right}", DATA)
    except RStepError:
        return
    np.testing.assert_allclose(fit.predict(DATA)[fit.fittedvalues.index], fit.fittedvalues, 1e-5, 1e-5)
    with contextlib.suppress(RStepError):
        fit.predict(DATA.head(1))


@quick
@given(st.lists(st.text("aAbB1 _-.", max_size=3), unique=True))
def test_ascii_levels_sort_by_the_general_rule(texts):
    assert collated(texts) == sorted(texts, key=collation_key)
