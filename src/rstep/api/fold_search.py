"""One fold of `cross_validate`: the whole subset search on its training rows, judged on its test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rstep.arrays import Floats
from rstep.criteria import Criterion
from rstep.errors import FitError
from rstep.fit.folds import Fold, mean_error
from rstep.fit.huber import HuberLoss
from rstep.fit.linear import LinearEngine
from rstep.fit.records import Response
from rstep.fit.solve import Huber, Kind, is_least_squares, make_engine, solve
from rstep.search.subsets import Found, SubsetSearch
from rstep.search.watch import Watch


class FoldErrors(NamedTuple):
    errors: Floats
    notes: list[str]


@dataclass(frozen=True)
class FoldSearch:
    """`yardstick` has the one theta or robust scale under which the errors of all folds and sizes compare."""

    x: Floats
    response: Response
    kind: Kind
    yardstick: Kind
    search: SubsetSearch
    criterion: Criterion
    ranks: Sequence[int]
    time_limit: float | None

    def __call__(self, fold: Fold, threads: int) -> FoldErrors:
        train, test = fold
        x, response, search = self.x[train], self.response.take(train), self.search
        try:
            kind = search.kind_under(self.criterion, x, response, self.kind)
            with Watch(self.time_limit) as watch:
                rows, smallest = search.run(x, response, kind, watch, threads)
            # Reversed, so that the best of each rank is the one that stays.
            best = {row.fitted.rank: row for row in [*rows[::-1], Found(tuple(search.forced), smallest)]}
            models = [best[max((r for r in best if r <= rank), default=smallest.rank)] for rank in self.ranks]
            slopes = np.array(list(_coefficients(x, response, kind, models)))
        except FitError as error:
            raise FitError(f"In the {len(train)} training rows of a fold: {error}") from None
        held_out = self.response.take(test)
        errors = self._errors(slopes @ self.x[test].T + held_out.shift, held_out)
        notes = [f"{row.fitted.trouble}." for row in models if row.fitted.trouble]
        if watch.expired:
            notes.append("the search reached time_limit.")
        elif not best.keys() >= set(self.ranks):
            notes.append(
                "the training rows lack a level or are too few for some size, so the next smaller model stood in."
            )
        if not np.isfinite(errors).all():
            notes.append("a predicted mean left the family's range, which makes that size's error infinite.")
        return FoldErrors(np.where(np.isfinite(errors), errors, np.inf), notes)

    def _errors(self, eta: Floats, test: Response) -> Floats:
        if isinstance(huber := self.yardstick, Huber):
            return HuberLoss(test, huber.scale, huber.c).value(eta) * huber.scale**2 / len(test.y)
        return mean_error(eta, test, huber)


def _coefficients(x: Floats, response: Response, kind: Kind, models: Sequence[Found]) -> Iterator[Floats]:
    """With 0 for the columns that are out or aliased. Least-squares models share one factorisation."""
    engine = make_engine(x, response, kind) if is_least_squares(kind) else None
    for model in models:
        columns, padded = np.array(sorted(model.columns), dtype=np.intp), np.zeros(x.shape[1])
        if isinstance(engine, LinearEngine) and model.fitted.rank == len(columns):
            solver = engine.solver.move_to(columns.tolist())
            padded[solver.basis] = solver.coefficients
        else:
            solution = solve(x[:, columns], response, kind)
            padded[columns[solution.kept]] = solution.coefficients
        yield padded
