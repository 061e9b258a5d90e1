"""The exact search for the least-squares subsets of each size.

It is a branch and bound over nodes, each of which fixes some columns and leaves others free. `design` prepares
the data, `crew` shares the nodes among threads, and `engine` runs the kernels, interpreted or compiled. Among
the kernels, start at `tree`. They only ever rule subsets out: `board` fits each survivor by QR and ranks it.
"""

from math import comb

from rstep.arrays import Floats
from rstep.search.exhaustive.crew import Crew
from rstep.search.exhaustive.design import prepare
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
    best that was found, and may lack some sizes.
    """
    design = prepare(system, norms)
    max_size = min(max_size, len(system), len(design.columns))
    if max_size < 1:
        return []
    count = system.shape[1] - 1
    board = new_board(max_size, min(nbest, comb(count, min(max_size, count // 2))))
    crew = Crew(design.problem, board, watch)
    crew.search(design.columns, n_jobs)
    expanded: set[tuple[int, ...]] = set()
    while design.next_twin and (fresh := board.entries().keys() - expanded):
        expanded |= fresh
        crew.offer([twin for subset in fresh for twin in design.twins_of(subset)])
    return [Subset(columns, loss * design.total) for columns, loss in board.entries().items()]
