"""A finished subset search: its rows, and any set of its columns as a fit."""

from collections.abc import Sequence
from dataclasses import replace

from rstep.api.problem import Problem
from rstep.api.subset_judge import SubsetJudge
from rstep.errors import OptionError, warn
from rstep.fit.solve import Solution, solve
from rstep.fit.trouble import Troubles, culprits
from rstep.formula.algebra import Key
from rstep.models.origin import Results, fit_sample
from rstep.search.watch import Watch
from rstep.threads import one_blas_thread


class Findings:
    """`rows` are by size and then by loss, and `smallest` is the model of the forced columns alone."""

    def __init__(self, problem: Problem, n_jobs: int) -> None:
        self.problem, self.n_jobs = problem, n_jobs
        sample, search, x = problem.sample, problem.search, problem.columns.x
        self.kind = search.kind_under(problem.criterion, x, sample.response, sample.model.kind)
        self.judge = SubsetJudge(problem, self.kind)
        with Watch(problem.time_limit) as watch:
            self.rows, self.smallest = search.run(x, sample.response, self.kind, watch, n_jobs)
        self.proven = not watch.expired
        self.sizes = [row.fitted.rank - problem.intercept for row in self.rows]
        if not self.rows:
            raise OptionError(self._why_empty())
        if not self.proven:
            warn(f"At time_limit={problem.time_limit:g} the subsets are the best found, not proven best.")
        if troubled := next((row.columns for row in self.rows if row.fitted.trouble), None):
            columns, solution = problem.columns.take(troubled), self.solve(troubled)
            labels = [":".join(term) for term in columns.owners]
            terms = culprits(columns.x, sample.response, solution, labels)
            Troubles().note(solution.fitted.trouble, terms).report()

    def _why_empty(self) -> str:
        search, intercept = self.problem.search, self.problem.intercept
        if self.smallest.rank + max(map(len, search.groups)) > search.max_rank:
            return (
                f"No subset was found that fits in nvmax={search.max_rank - intercept}, which counts columns, the "
                f"{self.smallest.rank - intercept} forced ones among them. Raise nvmax."
            )
        return (
            "No subset adds anything to the intercept and the forced columns. "
            "Check for constant or repeated columns, or raise nvmax."
        )

    def variables(self, chosen: Sequence[int]) -> list[str]:
        """The names of some columns, or in a search by term those of their terms."""
        columns, by_term = self.problem.columns, self.problem.by_term
        present = (j for j in sorted(chosen) if columns.owners[j])
        return list(
            dict.fromkeys(":".join(columns.owners[j]) if by_term else columns.names[j] for j in present)
        )

    @one_blas_thread
    def solve(self, chosen: Sequence[int]) -> Solution:
        return solve(self.problem.columns.x[:, list(chosen)], self.problem.sample.response, self.kind)

    @one_blas_thread
    def fit(self, chosen: Sequence[int], *, keep_names: bool = False) -> Results:
        """With a real formula where there is one, unless `keep_names`: R calls a:b "b:a" in a model without a."""
        sample, owners = self.problem.sample, self.problem.columns.owners
        formula, design = sample.model.formula, sample.design
        present = {Key(owners[j]) for j in chosen}
        terms = [term for term in formula.terms if Key(term) in present]
        coded = dict(zip(formula.terms, design.pieces(formula.terms, formula.intercept), strict=True))
        is_whole = not keep_names and len(chosen) == sum(Key(owner) in present for owner in owners)
        if is_whole and design.pieces(terms, formula.intercept) == [coded[term] for term in terms]:
            model = replace(sample.model, kind=self.kind, formula=formula.with_terms(terms))
        else:
            model = replace(sample.model, kind=self.kind, only=tuple(sorted(chosen)))
        return fit_sample(replace(sample, model=model), self.problem.origin, quiet=True)
