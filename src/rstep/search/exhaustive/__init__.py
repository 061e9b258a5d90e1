"""The exact search for the least-squares subsets of each size."""

from math import comb

import numpy as np

from rstep.arrays import Floats
from rstep.search.exhaustive.board import LOSS
from rstep.search.exhaustive.crew import Crew
from rstep.search.exhaustive.design import prepare
from rstep.search.exhaustive.state import Board, new_board
from rstep.search.records import Subset
from rstep.search.watch import Watch

__all__ = ["best_subsets"]


def best_subsets(
    system: Floats, norms: Floats, *, max_size: int, nbest: int, watch: Watch, n_jobs: int
) -> list[Subset]:
    """The `nbest` full-rank subsets of each size with the least RSS, by size and then by RSS."""
    design = prepare(system, norms)
    max_size = min(max_size, design.rank, len(design.columns))
    if max_size < 1:
        return []
    count = system.shape[1] - 1
    board = new_board(max_size, min(nbest, comb(count, min(max_size, count // 2))))
    crew = Crew(design.problem, board, watch)
    for other in crew.search(design.columns, n_jobs):
        crew.offer(list(_entries(other).keys() - _entries(board).keys()))
    expanded: set[tuple[int, ...]] = set()
    while design.next_twin and (fresh := _entries(board).keys() - expanded):
        expanded |= fresh
        crew.offer([twin for subset in fresh for twin in design.twins_of(subset)])
    return [Subset(columns, loss * design.total) for columns, loss in _entries(board).items()]


def _entries(board: Board) -> dict[tuple[int, ...], float]:
    members, losses = board.members.tolist(), board.scores[..., LOSS].tolist()
    return {
        tuple(columns[:size]): loss
        for size in range(1, len(members))
        for columns, loss in zip(members[size], losses[size], strict=True)
        if loss < np.inf
    }
