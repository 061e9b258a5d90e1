"""One subset search on arrays, by whichever method suits it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from rstep.arrays import Floats
from rstep.fit.linear import LinearEngine
from rstep.fit.records import Engine, Fitted, Group, Response
from rstep.fit.solve import Kind, estimates_theta, make_engine
from rstep.search.greedy import Greedy
from rstep.search.records import Subset
from rstep.search.watch import Watch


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

    def run(self, x: Floats, response: Response, kind: Kind, watch: Watch, n_jobs: int) -> Outcome:
        engine = make_engine(x, response, kind, self.max_rank if self.method == "forward" else None)
        smallest = engine.fit(self.forced)
        room = self.max_rank - smallest.rank
        plain = all(len(group) == 1 for group in self.groups) and not any(self.margins)
        subsets = self._search(engine, x, response, kind, room, plain, watch, n_jobs) if room > 0 else []
        rows = []
        for subset in subsets:
            columns = tuple(chain(self.forced, *map(self.groups.__getitem__, subset.columns)))
            if plain and isinstance(engine, LinearEngine):
                rows.append(Found(columns, engine.describe(smallest.rank + len(subset.columns), subset.loss)))
            else:
                rows.append(Found(columns, engine.fit(columns)))
        return Outcome(rows, smallest)

    def _search(
        self,
        engine: Engine,
        x: Floats,
        response: Response,
        kind: Kind,
        room: int,
        plain: bool,
        watch: Watch,
        n_jobs: int,
    ) -> list[Subset]:
        if self.method != "exhaustive":
            greedy = Greedy(
                engine,
                self.forced,
                self.groups,
                self.margins,
                max_size=room,
                nbest=self.nbest,
                by_misfit=estimates_theta(kind),
            )
            return greedy.run(self.method, watch)
        if plain and isinstance(engine, LinearEngine):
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
