"""Where a model came from, which decides the kind of fit that is handed back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from rstep.arrays import Floats
from rstep.fit.model import Model, Sample
from rstep.fit.solve import Solution, solve
from rstep.fit.trouble import Troubles, culprits
from rstep.formula.terms import Term

Results = Any
"""A statsmodels results object."""


@dataclass(frozen=True)
class Columns:
    """A model's design as its owner knows it."""

    x: Floats
    names: Sequence[str]
    owners: Sequence[Term]
    """The term of each column, with ``()`` for the intercept."""
    maker: Any
    """Whatever the origin needs to make these columns again."""

    def take(self, chosen: Sequence[int]) -> "Columns":
        names, owners = [self.names[j] for j in chosen], [self.owners[j] for j in chosen]
        return replace(self, x=self.x[:, list(chosen)], names=names, owners=owners)


class Origin(Protocol):
    def columns(self, sample: Sample) -> Columns:
        """All the columns of the sample's formula."""

    def result(self, sample: Sample, columns: Columns, solution: Solution) -> Results: ...


class Subject(NamedTuple):
    model: Model
    origin: Origin

    def solved(self, sample: Sample) -> tuple[Columns, Solution]:
        columns = self.origin.columns(sample)
        if sample.model.only is not None:
            columns = columns.take(sample.model.only)
        return columns, solve(columns.x, sample.response, sample.model.kind)

    def fit(self, sample: Sample, *, quiet: bool = False) -> Results:
        """The statsmodels fit of `sample`, which remembers this subject."""
        columns, solution = self.solved(sample)
        if solution.fitted.trouble and not quiet:
            terms = culprits(
                columns.x, sample.response, solution, [":".join(term) for term in columns.owners]
            )
            Troubles().note(solution.fitted.trouble, terms).report()
        result = self.origin.result(sample, columns, solution)
        kept = set(solution.kept)
        aliased = [name for j, name in enumerate(columns.names) if j not in kept]
        formula = sample.model.formula.text
        if sample.model.only is not None:
            formula = f"{sample.model.formula.response_label} ~ {' + '.join(columns.names)}"
        attach(result, _rstep=self, formula=formula, aliased=aliased)
        result.model._rstep = self  # For the results of model.fit() and get_robustcov_results().
        for holder in (result._results, result.model):
            holder._data_attr.append("_rstep")  # So that remove_data() removes our copy too.
        return result


def attach(result: Results, **attributes: Any) -> None:
    vars(result._results).update(attributes)


def fit_sample(sample: Sample, origin: Origin, *, quiet: bool = False) -> Results:
    """A fit that stays on the rows of `sample`, whatever is done with it later."""
    return Subject(sample.model, origin).fit(sample, quiet=quiet)
