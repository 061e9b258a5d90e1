"""The criterion of one model, and of its neighbours."""

from collections.abc import Mapping
from typing import Any

from pandas.api.types import is_list_like

from rstep.api import options
from rstep.api.subjects import from_fit, is_fit, updated
from rstep.criteria import Criterion, PValueRule, resolve
from rstep.errors import OptionError, listed, suggestion, warn
from rstep.fit.families import Binomial, Family, Poisson
from rstep.fit.model import Model, draw
from rstep.fit.solve import Huber, Kind, estimates_theta
from rstep.formula.algebra import Key
from rstep.formula.scope import Scope
from rstep.formula.terms import Formula, Term
from rstep.models.origin import Results
from rstep.report.moves import Names, single_term_heading
from rstep.report.table import Table
from rstep.search.moves import Survey
from rstep.threads import one_blas_thread


def read_test(test: Any, kind: Kind, *, mass: bool = False) -> str | None:
    """None, ``"F"``, ``"Chisq"`` or ``"Rao"``."""
    test = options.choice("test", test or "none", ("none", "F", "Chisq", "LRT", "Rao"))
    if test == "none":
        return None
    if isinstance(kind, Huber):
        raise OptionError("A robust fit has no F or chi-square test. Leave out test.")
    if test == "Rao" and not isinstance(kind, Family):
        raise OptionError("The Rao test is for GLMs. For a linear model use test='F' or 'Chisq'.")
    if test in ("F", "Rao") and mass and estimates_theta(kind):
        raise OptionError(
            "With theta estimated in every row, the test is the likelihood ratio. Use test='Chisq'."
        )
    if test == "F" and isinstance(kind, Binomial | Poisson) and not kind.quasi:
        warn(f"The F test assumes the quasi{kind.name} family.")
    return "Chisq" if test == "LRT" else test


def _survey(
    model: Model, upper: Formula | None, criterion: Criterion, k: Any, scale: Any, test: Any = None
) -> Survey:
    if isinstance(criterion, PValueRule):
        raise OptionError("A p-value rule steers step and is not a value. Use test= here.")
    sample = draw(model, upper)
    if upper is not None and sample.gaps and len(sample.design) < len(draw(model).design):
        sample.warn_of_gaps()
    k, scale, test = options.amount("k", k), options.amount("scale", scale), read_test(test, model.kind)
    return Survey(sample, upper or model.formula, criterion, k=k, scale=scale, test=test)


def _named_terms(model: Model, scope: Any) -> tuple[Model, Formula, list[Term] | None]:
    """The formula that a scope stands for. Terms that are listed, as in R's character scope, come back in order."""
    if is_fit(scope) or (isinstance(scope, str) and "~" in scope):
        return (*updated(model, scope), None)
    labels = (
        list(scope) if is_list_like(scope, allow_sets=False) and not isinstance(scope, Mapping) else [scope]
    )
    if not (labels and all(isinstance(label, str) for label in labels)):
        raise OptionError(f"scope must be a formula, a fit, or a list of terms, not {scope!r}.")
    terms = [term for label in labels for term in updated(model, f"~ {label}")[1].terms]
    return (*updated(model, "~ " + " + ".join(labels)), list(dict.fromkeys(terms)))


def _table(survey: Survey, terms: list[Term], *, adding: bool) -> Table:
    formula = survey.sample.model.formula
    place = survey.visit(formula)
    moves = (
        survey.adds(place, terms) if adding else survey.drops(place, [formula.terms.index(t) for t in terms])
    )
    survey.troubles.report()
    if survey.judge.is_perfect(place.fitted):
        warn("The fit is essentially perfect, so no criterion or test can rank its neighbours.")
    heading = single_term_heading(place, survey.judge.scale, adding=adding)
    return Table.of(Names.of(survey).grid(moves, signed=False, heading=heading))


@one_blas_thread
def add1(
    model: Results,
    scope: Any,
    *,
    k: float = 2,
    criterion: Any = "aic",
    scale: float = 0,
    test: str | None = None,
) -> Table:
    """The table of single term additions.

    Parameters
    ----------
    model
        A fit.
    scope
        A formula or a fit, whose terms are tried if the model has their margins, or a list of terms to try.
    k, criterion, scale, test
        As in `step`.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> add1(lm("mpg ~ wt", datasets.load("mtcars")), "~ . + hp + am")
    Single term additions
    <BLANKLINE>
    Model:
    mpg ~ wt
           Df Sum of Sq    RSS    AIC
    <none>              278.32 73.217
    hp      1    83.274 195.05 63.840
    am      1     0.002 278.32 75.217
    """
    ours, named, terms = _named_terms(from_fit(model).model, scope)
    formula = ours.formula
    present = set(map(Key, formula.terms))
    if terms is None:
        spelled = {Key(term): term for term in named.terms}
        whole = formula.with_terms(
            [*formula.terms, *(t for key, t in spelled.items() if key not in present)], named.variables
        )
        terms = [spelled[Key(term)] for term in Scope(formula, (), whole).addable(formula)]
    if not (terms := [term for term in terms if Key(term) not in present]):
        raise OptionError(
            "The scope has no terms to add. In a scope '.' means the model, so name the new terms."
        )
    upper = formula.with_terms([*formula.terms, *terms], named.variables)
    return _table(_survey(ours, upper, resolve(criterion), k, scale, test), terms, adding=True)


@one_blas_thread
def drop1(
    model: Results,
    scope: Any = None,
    *,
    k: float = 2,
    criterion: Any = "aic",
    scale: float = 0,
    test: str | None = None,
) -> Table:
    """The table of single term deletions.

    Parameters
    ----------
    model
        A fit.
    scope
        The terms to try, as a formula or a list. By default, those that no interaction contains.
    k, criterion, scale, test
        As in `step`.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> drop1(lm("mpg ~ wt + hp", datasets.load("mtcars")), test="F")["F value"].round(2).tolist()
    [nan, 37.56, 12.38]
    """
    ours = from_fit(model).model
    formula = ours.formula
    if scope is None:
        terms = [formula.terms[i] for i in Scope(formula).droppable(formula)]
    else:
        _, named, wanted = _named_terms(ours, scope)
        present, wanted = {Key(term): term for term in formula.terms}, wanted or list(named.terms)
        if absent := [":".join(term) for term in wanted if Key(term) not in present]:
            raise OptionError(
                f"scope has {listed(absent)}, which the model lacks.{suggestion(absent[0], formula.labels)}"
            )
        terms = [present[Key(term)] for term in wanted]
    return _table(_survey(ours, None, resolve(criterion), k, scale, test), terms, adding=False)


@one_blas_thread
def _scored(model: Results, criterion: Any, k: Any, scale: Any) -> tuple[int, float]:
    subject = from_fit(model, whole_terms=False)
    survey = _survey(subject.model, None, resolve(criterion), k, scale)
    if subject.model.only is None:
        fitted = survey.visit(subject.model.formula).fitted
    else:
        fitted = subject.solved(survey.sample)[1].fitted
    return fitted.rank, survey.judge.value(fitted)


def extract_aic(model: Results, *, k: float = 2, scale: float = 0) -> tuple[int, float]:
    """R's ``extractAIC``: the number of coefficients, and the AIC that `step` prints.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> edf, value = extract_aic(lm("Fertility ~ .", datasets.load("swiss")))
    >>> edf, round(value, 2)
    (6, 190.69)
    """
    return _scored(model, "aic", k, scale)


def score(model: Results, criterion: Any = "aic", *, k: float = 2, scale: float = 0) -> float:
    """One model's value of a criterion, or NaN where it is undefined.

    Cp and RAIC take their scale from the largest model in scope, which here is `model` itself. To compare
    models, give all the same one: ``scale=`` for Cp, and ``criteria.raic(scale=...)``.

    Examples
    --------
    >>> from rstep import datasets, lm
    >>> round(score(lm("y ~ x1 + x2", datasets.load("cement")), "aicf"), 4)
    20.0654
    """
    return _scored(model, criterion, k, scale)[1]
