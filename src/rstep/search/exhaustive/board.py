"""Kernels that keep the best subsets, and say whether a bound leaves room for a better one.

Every subset on the board was fitted by its own QR, in column order, so its RSS does not depend on the path
that led to it. Subsets are ranked by their GRADE, which is the RSS rounded down to a fine grid, and then
lexicographically. That is a strict order, unlike a comparison with a tolerance, and so the winners are the
same in whatever order the threads come upon them.
"""

from math import expm1, floor, log1p, sqrt

from rstep.arrays import Floats, Ints
from rstep.search.exhaustive.rows import profile, project, solve
from rstep.search.exhaustive.state import (
    FIXED,
    FREE,
    GRADE,
    HEAD,
    HIGH,
    LOSS,
    LOW,
    NOISE,
    SOLUTION,
    SPENT,
    SQUARES,
    SUBSET,
    Board,
    Problem,
    Space,
)

# The grid is on the residual's length: its step is relative, down to the rounding error of y itself.
_RELATIVE_STEP = 2e-11
_KNEE = 1e-15 / _RELATIVE_STEP


def _order(subset: Ints, board: Board, size: int, place: int) -> int:
    """Negative, zero or positive as a subset comes before, equals or follows the one at a place."""
    for j in range(size):
        if subset[j] != board.members[size, place, j]:
            return subset[j] - board.members[size, place, j]
    return 0


def offer(problem: Problem, board: Board, space: Space, columns: Ints, size: int) -> bool:
    """Fit the first `size` columns, and put them on the board if they earn it. Return whether they are legal."""
    subset, scratch, scores = space.indices[SUBSET], space.check_scratch, board.scores
    for j in range(size):
        subset[j] = columns[j]
    space.meter[SPENT] += len(space.check) * (size + 8) ** 2 // 16
    if not project(problem, subset, size, size, space.check, scratch):
        return False
    profile(space.check, size, size, scratch)
    solve(space.check, size, size, scratch)
    noise = NOISE * problem.norms[-1]
    for j in range(size):
        noise += NOISE * abs(scratch[SOLUTION, j]) * problem.norms[subset[j]]
    loss = scratch[SQUARES, size] if scratch[SQUARES, size] > noise * noise else 0.0
    if abs(sqrt(loss) - sqrt(problem.least[0])) < min(noise, 1e-9 * sqrt(loss)):
        loss = problem.least[0]  # All subsets that span the columns tie, however collinear they are.
    steps = floor(log1p(sqrt(loss) / _KNEE) / _RELATIVE_STEP)
    grade = (_KNEE * expm1(steps * _RELATIVE_STEP)) ** 2

    last = scores.shape[1] - 1
    place = last + 1
    while place and grade <= scores[size, place - 1, GRADE]:
        if grade == scores[size, place - 1, GRADE]:
            order = _order(subset, board, size, place - 1)
            if order == 0:
                return True
            if order > 0:
                break
        place -= 1
    if place > last:
        return True
    space.meter[SPENT] += (last - place) * size // 4
    for i in range(last, place - 1, -1):
        scores[size, i, LOSS] = scores[size, i - 1, LOSS] if i > place else loss
        scores[size, i, GRADE] = scores[size, i - 1, GRADE] if i > place else grade
        for j in range(size):
            board.members[size, i, j] = board.members[size, i - 1, j] if i > place else subset[j]

    # The margin covers the rounding of a bound. It is capped, or it would swallow a residual that is
    # itself hardly more than rounding.
    length = sqrt(scores[size, last, LOSS])
    length += 1e-9 * length + min(4e-15, 1e-4 * length) + 1e-15 if length else 2 * noise
    board.ceilings[size] = min(board.ceilings[size], length * length)
    return True


def _is_open(board: Board, node: Ints, size: int, bound: float, marks: Ints) -> bool:
    """Whether a node may hold a winner of a size, given a lower bound on its RSS at that size."""
    last = board.scores.shape[1] - 1
    if bound > board.ceilings[size]:
        return False
    if bound < board.scores[size, last, GRADE]:
        return True
    # At best a tie, which the node wins only if the earliest of its subsets does.
    for j in range(len(marks)):
        marks[j] = 0
    for j in range(node[FIXED] + node[FREE]):
        marks[node[HEAD + j]] = 2 if j < node[FIXED] else 1
    spare, place = size - node[FIXED], 0
    for column in range(len(marks)):
        if marks[column] == 2 or (marks[column] == 1 and spare > 0):
            spare -= 2 - marks[column]
            if column != board.members[size, last, place]:
                return column < board.members[size, last, place]
            place += 1
    return False


def narrow(board: Board, node: Ints, bounds: Floats, marks: Ints) -> bool:
    """Shrink a node's range of sizes, given a bound for each size. Return whether any size is left."""
    node[HIGH] = min(node[HIGH], node[FIXED] + node[FREE])
    for end in range(LOW, HIGH + 1):
        while node[LOW] <= node[HIGH] and not _is_open(board, node, node[end], bounds[node[end]], marks):
            node[end] += 1 if end == LOW else -1
    return node[LOW] <= node[HIGH]
