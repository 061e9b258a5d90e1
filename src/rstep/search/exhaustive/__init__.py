"""The exact search for the least-squares subsets of each size.

It is a branch and bound over nodes, each of which fixes some columns and leaves others free. `design` prepares
the data, `crew` shares the nodes among threads, and `engine` runs the kernels, interpreted or compiled. Among
the kernels, start at `tree`. They only ever rule subsets out: `board` fits each survivor by QR and ranks it.
"""

from collections.abc import Iterator
from math import comb

import numpy as np

from rstep.arrays import Floats
from rstep.fit.leastsq import LM_TOLERANCE, LeastSquares
from rstep.search.exhaustive.crew import Crew
from rstep.search.exhaustive.design import Design, prepare
from rstep.search.exhaustive.state import new_board
from rstep.search.records import Subset
from rstep.search.watch import Watch

__all__ = ["best_subsets"]


def best_subsets(
    system: Floats, norms: Floats, *, max_size: int, nbest: int, watch: Watch, n_jobs: int
) -> list[Subset]:
    """The `nbest` full-rank subsets of each size with the least RSS, by size and then by RSS.

    `system` is [X y] with the forced columns projected out, and `norms` are its column norms before that.
    Of subsets that tie, the lexicographically earlier comes first. If the `watch` runs out, the result is the
    best that was found, with a row for every size.
    """
    design = prepare(system, norms)
    max_size = min(max_size, len(system), len(design.columns))
    if max_size < 1:
        return []
    count = system.shape[1] - 1
    board = new_board(max_size, min(nbest, comb(count, min(max_size, count // 2))))
    crew = Crew(design.problem, board, watch)
    finished = crew.search(design.columns, n_jobs)
    expanded: set[tuple[int, ...]] = set()
    while design.next_twin and (fresh := board.entries().keys() - expanded):
        expanded |= fresh
        crew.offer([twin for subset in fresh for twin in design.twins_of(subset)])
    found = list(board.entries().items())
    if not finished and (missing := set(range(1, max_size + 1)) - {len(columns) for columns, _ in found}):
        found += [row for row in _stand_ins(design, max(missing)) if len(row[0]) in missing]
        found.sort(key=lambda row: len(row[0]))
    return [Subset(columns, loss * design.total) for columns, loss in found]


def _stand_ins(design: Design, max_size: int) -> Iterator[tuple[tuple[int, ...], float]]:
    """Forward selection without the kernels, for when the time runs out before they have reached every size."""
    system = design.problem.system
    solver = LeastSquares(system[:, :-1], system[:, -1])
    solver.floors = LM_TOLERANCE * design.problem.norms
    for size in range(1, max_size + 1):
        scores = solver.adds([(j,) for j in range(system.shape[1] - 1)])
        solver.move_to([*solver.basis, int(np.where(scores.rank == size, scores.loss, np.inf).argmin())])
        if solver.rank < size:
            return
        yield tuple(sorted(solver.basis)), solver.rss
