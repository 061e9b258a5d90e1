"""Refusals, undefined values, nvmax and the warning about AICF."""

import math
import warnings

import numpy as np
import pytest

import rstep
from rstep import FitError, OptionError, RStepWarning, criteria, datasets, glm, lm, regsubsets, score, step
from rstep.criteria import Criterion
from rstep.search.subsets import SubsetSearch

CEMENT = datasets.load("cement")
SCOPE = "~ x1 + x2 + x3 + x4"
CALLS = {
    "step": rstep.step,
    "step_aic": rstep.step_aic,
    "add1": lambda fit, **options: rstep.add1(fit, "~ . + g", **options),
    "drop1": rstep.drop1,
    "score": rstep.score,
    "regsubsets": rstep.regsubsets,
}


@pytest.fixture
def no_search(monkeypatch, capsys):
    monkeypatch.setattr(SubsetSearch, "run", lambda *_: pytest.fail("The search started."))
    yield
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("criterion", ["aicf", "raic", "cp", "adjr2", lambda s: s.rss])
def test_a_glm_refuses_the_criteria_of_linear_models(call, criterion, d, no_search):
    with pytest.raises(OptionError, match="linear models only"):
        CALLS[call](glm("cnt ~ x + z", d, family="poisson"), criterion=criterion)


@pytest.mark.parametrize("call", CALLS)
def test_a_quasi_family_refuses_likelihood_criteria(call, d, no_search):
    with pytest.raises(FitError, match="no likelihood, so it has no AICC"):
        CALLS[call](glm("cnt ~ x + z", d, family="quasipoisson"), criterion="aicc")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("criterion", ["aiccc", 2])
def test_an_unknown_criterion_gets_the_list(call, criterion, d, no_search):
    with pytest.raises(OptionError, match="one of 'aic', 'bic', 'aicc'"):
        CALLS[call](lm("y ~ x + z", d), criterion=criterion)


@pytest.mark.parametrize("call", ["add1", "drop1", "score", "regsubsets"])
def test_a_p_value_rule_is_for_stepwise_searches(call, d, no_search):
    with pytest.raises(OptionError, match="step"):
        CALLS[call](lm("y ~ x + z", d), criterion=criteria.pvalue())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"criterion": name, "k": 3}, "k does not apply")
            for name in ("bic", "aicf", "cp", "adjr2", "raic")
        ),
        *(({"criterion": name, "scale": 3}, "scale does not apply") for name in ("aicf", "adjr2", "raic")),
        ({"criterion": "raic", "test": "F"}, "no F or chi-square test"),
        ({"criterion": np.array([1, 2])}, "criterion must be"),
        ({"criterion": lambda s: None}, "one number for each model"),
        ({"criterion": lambda s: "1"}, "one number for each model"),
        ({"criterion": lambda s: [1, 2]}, "one number for each model"),
        ({"criterion": Criterion("flat", lambda s: 1.0, vectorized=True)}, "one number for each model"),
        ({"nvmax": -1}, "nvmax"),
        ({"nvmax": 2, "direction": "forward"}, "more than nvmax=2"),
    ],
)
def test_step_refuses_before_it_prints(options, message, no_search):
    with pytest.raises(OptionError, match=message):
        step("y ~ .", data=CEMENT, **options)


def test_cp_needs_a_variance(no_search):
    with pytest.raises(FitError, match="needs the variance"):
        step("y ~ 1", SCOPE, data=CEMENT.head(5), criterion="cp")
    with pytest.raises(FitError, match="needs the variance"):
        regsubsets("y ~ .", CEMENT.head(5), criterion="cp")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: criteria.raic(c=0), "c must be"),
        (lambda: criteria.raic(alpha=-1), "alpha must be"),
        (lambda: criteria.raic(scale=math.nan), "scale must be"),
        (lambda: criteria.pvalue(enter=0), "enter must be"),
        (lambda: criteria.pvalue(remove="0.1"), "remove must be"),
        (lambda: criteria.pvalue(enter=0.2, remove=0.1), "enter only to leave"),
        (lambda: Criterion("size", abs), "label"),
        (lambda: Criterion(abs, "mine"), "label"),
        (lambda: Criterion("mine", 3), "function must"),
        (lambda: Criterion("mine", abs, needs="deviance"), "needs must be"),
    ],
)
def test_a_faulty_definition_is_refused(make, message):
    with pytest.raises(OptionError, match=message):
        make()


@pytest.mark.parametrize("criterion", ["aicc", "aicf"])
@pytest.mark.filterwarnings("ignore:AICF rises")
def test_a_model_with_too_few_rows_has_no_value_and_is_never_chosen(criterion):
    six = CEMENT.head(6)
    assert math.isnan(score(lm("y ~ x1 + x2 + x3", six), criterion))
    subsets = regsubsets("y ~ .", six)
    assert subsets.table()[criterion].isna().tolist() == [False, False, True, True]
    assert len(subsets.best(criterion).params) <= 3
    for start in ("y ~ 1", "y ~ ."):
        fit = step(start, SCOPE, data=six, criterion=criterion, trace=0)
        assert len(fit.params) <= 3
        assert math.isfinite(fit.trace[-1].value)
    assert str(fit.trace).startswith(f"Start:  {criterion.upper()}=NA\n")


def test_aicc_with_no_defined_model_is_an_error():
    with pytest.raises(FitError, match="undefined for every subset"):
        regsubsets("y ~ x1 + x2", CEMENT.head(4)).best("aicc")
    with pytest.raises(OptionError, match="too many for AICC on 3 rows"):
        step("y ~ x1", data=CEMENT.head(3), criterion="aicc", trace=0)


@pytest.mark.parametrize("nvmax", [None, 4, 9])
def test_aicf_without_a_binding_limit_warns_and_takes_everything(nvmax):
    with pytest.warns(RStepWarning, match="largest model by construction"):
        stepped = step("y ~ 1", SCOPE, data=CEMENT, criterion="aicf", nvmax=nvmax, trace=0)
    with pytest.warns(RStepWarning, match="largest model by construction"):
        best = regsubsets("y ~ .", CEMENT, nvmax=nvmax).best("aicf")
    assert len(stepped.params) == len(best.params) == 5


def test_aicf_with_a_limit_is_silent():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RStepWarning)
        assert step("y ~ .", data=CEMENT, criterion="aicf", nvmax=3, trace=0).formula == "y ~ x1 + x2 + x4"
        assert regsubsets("y ~ .", CEMENT, nvmax=3).best("aicf").formula == "y ~ x1 + x2 + x4"


@pytest.mark.parametrize(("nvmax", "chosen"), [(0, "1"), (1, "wool"), (2, "tension"), (3, "tension + wool")])
def test_nvmax_counts_columns_and_keeps_factors_whole(nvmax, chosen):
    fit = step("breaks ~ 1", "~ wool * tension", data=datasets.load("warpbreaks"), nvmax=nvmax, trace=0)
    assert fit.formula == f"breaks ~ {chosen}"


def test_nvmax_below_the_lower_scope_is_an_error():
    with pytest.raises(OptionError, match="more than nvmax=1"):
        step("y ~ .", {"lower": "~ x1 + x2"}, data=CEMENT, nvmax=1, trace=0)
