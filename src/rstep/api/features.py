"""The searches as a choice among the columns of a numeric matrix, which is what the scikit-learn selectors need."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstep.api import options
from rstep.api.cross_validation import CrossValidation
from rstep.api.findings import Findings
from rstep.api.problem import read_problem
from rstep.api.stepping import Plan, run
from rstep.api.subjects import from_either, from_fit
from rstep.api.subsets import Subsets
from rstep.arrays import Floats, Ints
from rstep.criteria import CrossValidated, resolve
from rstep.errors import FitError
from rstep.fit.model import draw
from rstep.formula.tokens import spell_name
from rstep.models.origin import Results, fit_sample
from rstep.search.greedy import Greedy
from rstep.search.watch import Watch

_METHODS = {"forward": "forward", "backward": "backward", "both": "seqrep"}


@dataclass(frozen=True)
class Features:
    x: Floats
    y: Floats
    names: list[str]
    counts: Floats | None
    """How many identical rows each row stands for."""
    family: Any

    @property
    def rows(self) -> int:
        return len(self.y) if self.counts is None else int(np.count_nonzero(self.counts))

    def filled(self, chosen: list[int], size: int) -> list[int]:
        """A search stops short when the other columns add nothing, and then the first of them make up the number."""
        return [*chosen, *sorted(set(range(len(self.names))) - set(chosen))][:size]


class StepwiseChoice:
    """`ranking` is 1 for the chosen columns, and counts on from 2 for the others, nearest miss first."""

    def __init__(
        self, features: Features, criterion: Any, direction: str, k: float, size: int | None
    ) -> None:
        direction = options.choice("direction", direction, tuple(_METHODS))
        count, response = len(features.names), "y"
        while response in features.names:
            response += "."
        data = pd.DataFrame(np.column_stack([features.y, features.x]), columns=[response, *features.names])
        everything = " + ".join(map(spell_name, features.names))
        has_room = features.rows > count + 1
        if direction == "backward" and not has_room:
            raise FitError(
                f"A backward search needs more than {count + 1} samples for {count} features, but there are "
                f"{features.rows}. Use direction='forward'."
            )
        start = everything if direction != "forward" and has_room else "1"
        subject = from_either(f"{response} ~ {start}", data, features.family)
        subject = subject._replace(model=replace(subject.model, counts=features.counts))
        plan = Plan(
            subject.model,
            f"~ {everything}",
            direction=direction,
            k=k,
            criterion=criterion,
            mass=size is not None,
        )
        survey, upper = plan.search(plan.sample).survey, plan.scope.upper
        self._groups, self._constant = survey.pool.groups(upper.terms), survey.pool.constant
        self._engine = survey.pool.engine
        self._by_misfit = isinstance(plan.criterion, CrossValidated) or survey.refit_theta
        if size is None:
            self.result: Results = run(subject, plan, None, 0)
            place = {label: j for j, label in enumerate(upper.labels)}
            chosen = [place[label] for label in from_fit(self.result).model.formula.labels]
            path = [{place[label] for label in step._place.formula.labels} for step in self.result.trace]
        else:
            path = self._greedy(_METHODS[direction], count if direction == "backward" else size)
            chosen = features.filled(sorted(next((each for each in path if len(each) <= size), ())), size)
            formula = upper.with_terms(upper.terms[j] for j in sorted(chosen))
            self.result = fit_sample(survey.sample.with_formula(formula), subject.origin)
        others = sorted(set(range(count)) - set(chosen))
        if direction == "backward":
            order = np.argsort([-sum(j in each for each in path) for j in others], kind="stable")
        else:
            order = self._by_gain(chosen, others)
        self.ranking = np.ones(count, dtype=np.intp)
        self.ranking[np.array(others, dtype=np.intp)[order]] = np.arange(len(others)) + 2

    def _greedy(self, method: str, max_size: int) -> list[set[int]]:
        """The model of each size, largest first."""
        margins = [()] * len(self._groups)
        greedy = Greedy(
            self._engine,
            self._constant,
            self._groups,
            margins,
            max_size=max_size,
            nbest=1,
            by_misfit=self._by_misfit,
        )
        with Watch() as watch:
            return [set(subset.columns) for subset in reversed(greedy.run(method, watch))]

    def _by_gain(self, chosen: list[int], others: list[int]) -> Ints:
        self._engine.fit([*self._constant, *(self._groups[j][0] for j in chosen)])
        scores = self._engine.adds([self._groups[j] for j in others])
        return np.argsort(np.asarray(scores.misfit if self._by_misfit else scores.loss), kind="stable")


def best_subset(
    features: Features,
    criterion: Any,
    size: int | None,
    n_jobs: int | None,
    *,
    nvmax: int | None,
    **search: Any,
) -> tuple[list[int], Subsets | CrossValidation]:
    """The chosen columns and the search's result. Under ``criteria.cv`` the size is cross-validated."""
    rule, counts = resolve(criterion), features.counts
    problem = read_problem(
        pd.DataFrame(features.x, columns=features.names),
        features.y,
        nvmax=nvmax if size is None else size,
        weights=counts,
        family=features.family,
        criterion=None if isinstance(rule, CrossValidated) else rule,
        **search,
    )
    if counts is not None:
        problem = replace(problem, sample=draw(replace(problem.sample.model, weights=None, counts=counts)))
    result: Subsets | CrossValidation
    if size is None and isinstance(rule, CrossValidated):
        result = CrossValidation(problem, rule.folds, rule.seed, n_jobs)
        found = result.subsets._found
        row = found.rows[bisect_left(found.sizes, result.best_size)]
    else:
        result = Subsets(found := Findings(problem, options.workers(n_jobs)))
        row = found.rows[-1] if size else found.judge.best(problem.criterion, found.rows, found.smallest)
    chosen = [j - 1 for j in row.columns if j]
    return chosen if size is None else features.filled(chosen, size), result
