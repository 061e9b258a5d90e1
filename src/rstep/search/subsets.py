"""One subset search on arrays, by whichever method suits it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from rstep.arrays import Floats
from rstep.criteria import Criterion, Robust
from rstep.fit.linear import LinearEngine
from rstep.fit.records import Engine, Fitted, Group, Response
from rstep.fit.solve import Kind, estimates_theta, make_engine
from rstep.search.greedy import Greedy, are_single
from rstep.search.judge import robust_kind
from rstep.search.records import Subset
from rstep.search.watch import Watch

GRACE_SECONDS = 0.3
"""How long forward selection may take to fill the sizes that a search had no time to reach."""


class Found(NamedTuple):
    """One row of the answer."""

    columns: tuple[int, ...]
    """All of the model's columns, the forced ones first."""
    fitted: Fitted


class Outcome(NamedTuple):
    rows: list[Found]
    smallest: Fitted
    """The model of the forced columns alone."""


@dataclass(frozen=True)
class SubsetSearch:
    """`forced` columns are in every model, and each of the `groups` enters whole, after its `margins`."""

    forced: Sequence[int]
    groups: Sequence[Group]
    margins: Sequence[Sequence[int]]
    method: str
    max_rank: int
    nbest: int

    @property
    def allowed(self) -> list[int]:
        """The columns that are not forced out."""
        return list(chain(self.forced, *self.groups))

    def is_cramped(self, columns: Sequence[int], rank: int) -> bool:
        """Whether some group could join a model, but for `max_rank`."""
        present = [group[0] in columns for group in self.groups]
        return any(
            not is_in and rank + len(group) > self.max_rank and all(present[i] for i in needs)
            for is_in, group, needs in zip(present, self.groups, self.margins, strict=True)
        )

    def kind_under(self, criterion: Criterion, x: Floats, response: Response, kind: Kind) -> Kind:
        """What is fitted: under RAIC, Huber's loss at the scale of the largest model allowed."""
        if isinstance(criterion, Robust):
            return robust_kind(criterion, response, lambda: x[:, self.allowed])
        return kind

    def run(self, x: Floats, response: Response, kind: Kind, watch: Watch, n_jobs: int) -> Outcome:
        engine = make_engine(x, response, kind, self.max_rank if self.method == "forward" else None)
        smallest = engine.fit(self.forced)
        floor, room = smallest.rank, self.max_rank - smallest.rank
        if room < 1:
            return Outcome([], smallest)
        if self.method == "exhaustive":
            subsets = self._exact(engine, x, response, kind, room, watch, n_jobs)
        else:
            subsets = self._greedy(engine, kind, room).run(self.method, watch)
        rows = self._rows(engine, floor, subsets)
        if watch.expired and (gaps := set(range(1, room + 1)) - {row.fitted.rank - floor for row in rows}):
            subsets = self._greedy(engine, kind, max(gaps)).run("forward", Watch(GRACE_SECONDS))
            rows += [row for row in self._rows(engine, floor, subsets) if row.fitted.rank - floor in gaps]
            rows.sort(key=lambda row: row.fitted.rank)
        return Outcome(rows, smallest)

    def _rows(self, engine: Engine, floor: int, subsets: list[Subset]) -> list[Found]:
        if isinstance(engine, LinearEngine) and are_single(self.groups, self.margins):
            column_of = self.allowed[len(self.forced) :].__getitem__
            return [
                Found((*self.forced, *map(column_of, chosen)), engine.describe(floor + len(chosen), loss))
                for chosen, loss in subsets
            ]
        models = (tuple(chain(self.forced, *map(self.groups.__getitem__, chosen))) for chosen, _ in subsets)
        return [Found(columns, engine.fit(columns)) for columns in models]

    def _greedy(self, engine: Engine, kind: Kind, room: int) -> Greedy:
        return Greedy(
            engine,
            self.forced,
            self.groups,
            self.margins,
            max_size=room,
            nbest=self.nbest,
            by_misfit=estimates_theta(kind),
        )

    def _exact(
        self, engine: Engine, x: Floats, response: Response, kind: Kind, room: int, watch: Watch, n_jobs: int
    ) -> list[Subset]:
        if isinstance(engine, LinearEngine) and are_single(self.groups, self.margins):
            from rstep.search.exhaustive import best_subsets

            columns, solver = [*(group[0] for group in self.groups), -1], engine.solver
            system, norms = solver.residuals[:, columns], solver.norms[columns]
            return best_subsets(system, norms, max_size=room, nbest=self.nbest, watch=watch, n_jobs=n_jobs)
        from rstep.search.bounded import best_groups

        return best_groups(
            x,
            response,
            kind,
            forced=self.forced,
            groups=self.groups,
            margins=self.margins,
            max_size=room,
            nbest=self.nbest,
            watch=watch,
        )
