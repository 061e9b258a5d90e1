"""What the kernels work on. They allocate nothing, and between calls a search is only a stack of nodes.

A node stands for every subset that has all of its fixed columns, any of its free columns, and a size from
LOW to HIGH. Only a subset with one of the first LEADS free columns, or with none at all, can be a winner. A node
is one row of integers: those five counts, then the fixed columns, then the free ones.
"""

from typing import NamedTuple

import numpy as np

from rstep.arrays import Floats, Ints
from rstep.errors import LimitError
from rstep.search.exhaustive.lanes import LANES, padded

FIXED, FREE, LEADS, LOW, HIGH, HEAD = range(6)
"""The places in a node."""

TOP, SPENT, BUDGET = range(3)
"""The places in `Space.meter`: the height of the stack, the work done in this call, and the work allowed."""

SUMS, SQUARES, PRODUCTS, SOLUTION, LENGTHS, KEYS, RANKS, BOUNDS, SPARE = range(9)
"""The rows of `Space.scratch`. From SPARE on, four are for any kernel to use while it runs."""

SUBSET, ORDER, MARKS, NODE = range(4)
"""The rows of `Space.indices`."""

COLUMNS, COEFFICIENTS, DIAGONAL, COSTS, FLOORS, WEIGHTS, LIVE, RSS, FRAME_ROWS = range(9)
"""The rows at the head of a node's run in `Space.blocks`."""

LOSS, GRADE = range(2)
"""The places in a row of `Board.scores`."""

NOISE = 2e-14
"""What rounding can leave of a vector, as a share of the lengths that went into it."""

MOST_FACTORED = 1000
"""Factoring a larger square than this would keep the user's interrupt waiting."""

_BLOCK_CELLS = 1 << 23
_MOST_MEMBERS = 1 << 28


class Problem(NamedTuple):
    """[X y] with columns of unit length."""

    system: Floats
    gram: Floats
    norms: Floats
    """Each column's length before the projection, on the same scale."""
    least: Floats
    """One number, which no subset's RSS is below. Seeding the search raises it to the RSS of all columns."""


class Board(NamedTuple):
    """The best subsets of each size that one thread has seen, best first."""

    members: Ints
    scores: Floats
    ceilings: Floats
    """By size, the RSS above which a subset is of no interest. Threads share it, and any of them may win
    a race to lower it, since every value written is valid."""

    def entries(self) -> dict[tuple[int, ...], float]:
        """Each subset with its RSS, by size and then by rank."""
        members, losses = self.members.tolist(), self.scores[..., LOSS].tolist()
        return {
            tuple(columns[:size]): loss
            for size in range(1, len(members))
            for columns, loss in zip(members[size], losses[size], strict=True)
            if loss < np.inf
        }


class Space(NamedTuple):
    """One thread's working memory."""

    work: Floats
    """The QR of the node in hand."""
    scratch: Floats
    check: Floats
    """The QR of a subset that is offered to the board."""
    check_scratch: Floats
    blocks: Floats
    """The inverse Gram blocks of a descent, or the correlations of a screen."""
    frames: Ints
    indices: Ints
    stack: Ints
    meter: Ints
    hungry: Ints
    """Shared by the threads, and not zero while one of them has nothing to do."""

    @property
    def room(self) -> int:
        """How many nodes a slice may start with. Half of the stack is kept for unwinding a descent."""
        return len(self.stack) // 4


def aligned(rows: int, columns: int) -> Floats:
    """A table of zeros in which no vector straddles two cache lines."""
    width = padded(columns)
    cells = np.zeros(rows * width + LANES)
    start = -cells.ctypes.data // cells.itemsize % LANES
    return cells[start : start + rows * width].reshape(rows, width)


def new_board(max_size: int, nbest: int) -> Board:
    if nbest * max_size**2 > _MOST_MEMBERS:
        raise LimitError(
            f"Keeping {nbest:,} subsets of each of {max_size} sizes needs too much memory. Lower nbest or nvmax."
        )
    members = np.zeros((max_size + 1, nbest, max_size), np.intp)
    return Board(members, np.full((max_size + 1, nbest, 2), np.inf), np.full(max_size + 1, np.inf))


def new_space(problem: Problem, max_size: int, hungry: Ints) -> Space:
    rows, width = problem.system.shape
    factored = min(rows, width, MOST_FACTORED) + 1 + FRAME_ROWS
    levels = max(3, min(factored - FRAME_ROWS + 1, _BLOCK_CELLS // (factored * width)))
    screened = width if max_size > 1 else 1
    return Space(
        work=aligned(rows, width),
        check=aligned(rows, max_size + 1),
        check_scratch=aligned(SPARE + 4, max_size + 1),
        scratch=aligned(SPARE + 4, width),
        blocks=aligned(max(levels * factored, screened), width),
        frames=np.zeros((levels, HEAD), np.intp),
        indices=np.zeros((NODE + 1, HEAD + width + LANES), np.intp),
        stack=np.empty((2 * (levels + 1) * (max_size + 2) + 512, HEAD + width), np.intp),
        meter=np.zeros(3, np.intp),
        hungry=hungry,
    )
