"""The kernel that takes nodes off the stack and decides what to do with each.

A node is rebuilt from the data by Householder reflections, which is stable whatever the design. Then:

- With at most three columns still to add, `screen` enumerates the ways.
- With free columns that are well conditioned, `drops` searches the whole subtree, fast.
- Otherwise the node is split in two on one column, which is fixed in one half and absent from the other.
  Splitting on the most collinear column soon cures both halves: without it the dependency is gone, and with it
  fixed, what is left of its partners is measured on its own scale.
"""

from rstep.arrays import Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.board import NOISE, narrow, offer
from rstep.search.exhaustive.drops import descend
from rstep.search.exhaustive.inverse import LENGTHS, invert
from rstep.search.exhaustive.rows import (
    KEYS,
    PRODUCTS,
    SQUARES,
    exchange,
    profile,
    project,
    reflect,
    sort_keys,
)
from rstep.search.exhaustive.screen import MOST_SCREENED, first_lead, project_by_gram
from rstep.search.exhaustive.state import (
    BUDGET,
    FIXED,
    FREE,
    HEAD,
    HIGH,
    LEADS,
    LOW,
    MOST_FACTORED,
    SPENT,
    TOP,
    Board,
    Problem,
    Space,
)

_MOST_INFLATION = 1e7
_ORDER, _MARKS, _NODE = 1, 2, 3
_BOUNDS = 6


def _best_gain(problem: Problem, columns: Ints, first: int, count: int, scratch: Floats) -> int:
    """The place of the column that lowers the RSS most, or -1 if all are aliased. KEYS get minus the gains."""
    best, most = -1, -1.0
    for j in range(first, count):
        gain = -1.0
        if scratch[SQUARES, j] >= (LM_TOLERANCE * problem.norms[columns[j]]) ** 2:
            gain = scratch[PRODUCTS, j] ** 2 / scratch[SQUARES, j]
            if gain < NOISE * NOISE:  # Among columns that gain nothing, the earliest wins the ties.
                gain = 1e-100 / (1 + columns[j])
        scratch[KEYS, j - first] = -gain
        if gain > most:
            best, most = j, gain
    return best


def _seed(problem: Problem, board: Board, space: Space, node: Ints) -> None:
    """Forward selection, so that the board has a subset of every size from the start."""
    columns, count, rank = node[HEAD:], node[FREE], node[FIXED]
    project(problem, columns, rank, count, space.work, space.scratch)
    while rank < node[HIGH]:
        profile(space.work, rank, count, space.scratch)
        best = _best_gain(problem, columns, rank, count, space.scratch)
        if best < 0:
            return
        exchange(space.work, columns, rank, best)
        if offer(problem, board, space, columns, rank + 1):
            reflect(space.work, rank, count, space.scratch)
            rank += 1
        else:
            for i in range(len(space.work)):
                space.work[i, rank] = 0.0


def _factor(problem: Problem, space: Space, columns: Ints, fixed: int, count: int) -> int:
    """Go on with the QR through the free columns, largest first, until only noise is left. Return the rank."""
    work, scratch = space.work, space.scratch
    for j in range(fixed, count):
        scratch[LENGTHS, columns[j]] = scratch[SQUARES, j]
    for rank in range(fixed, count):
        best, most = -1, 0.0
        for j in range(rank, count):
            if scratch[SQUARES, j] > max(most, (NOISE * problem.norms[columns[j]]) ** 2):
                best, most = j, scratch[SQUARES, j]
        if best < 0:
            return rank
        exchange(work, columns, rank, best)
        reflect(work, rank, count, scratch)
        profile(work, rank + 1, count, scratch)
    return count


def _split(space: Space, node: Ints, chosen: int, first: int) -> None:
    """Stack the halves without and with one column. The free ones from `first` on stay, in order of KEYS."""
    order, fixed = space.indices[_ORDER], node[FIXED]
    sort_keys(space.scratch, node[FREE], order)
    for taken in range(2):
        half, count = space.stack[space.meter[TOP]], fixed + taken
        for j in range(fixed):
            half[HEAD + j] = node[HEAD + j]
        half[HEAD + fixed] = node[HEAD + chosen]
        for j in range(node[FREE]):
            if first <= fixed + order[j] != chosen:
                half[HEAD + count] = node[HEAD + fixed + order[j]]
                count += 1
        half[FIXED], half[FREE], half[LOW], half[HIGH] = (
            fixed + taken,
            count - fixed - taken,
            node[LOW],
            node[HIGH],
        )
        half[LEADS] = half[FREE]
        space.meter[TOP] += 1


def _turn_over(stack: Ints, bottom: int, top: int) -> None:
    """Reverse a run of nodes, so that they come off the stack in the order in which they went on."""
    for i in range((top - bottom + 1) // 2):
        for j in range(stack.shape[1]):
            stack[bottom + i, j], stack[top - i, j] = stack[top - i, j], stack[bottom + i, j]


def _survives(board: Board, space: Space, node: Ints, bound: float) -> bool:
    for size in range(node[LOW], node[HIGH] + 1):
        space.scratch[_BOUNDS, size] = bound
    return narrow(board, node, space.scratch[_BOUNDS], space.indices[_MARKS])


def _visit(problem: Problem, board: Board, space: Space, node: Ints) -> None:
    work, scratch, columns = space.work, space.scratch, node[HEAD:]
    fixed, free, count = node[FIXED], node[FREE], node[FIXED] + node[FREE]
    node[LOW] = max(node[LOW], fixed)
    space.meter[SPENT] += 100 + count
    if not _survives(board, space, node, problem.least):
        return
    space.meter[6] += 1
    screening = node[HIGH] - fixed <= MOST_SCREENED
    if not (screening and project_by_gram(problem, columns, fixed, count, work, scratch)):
        space.meter[SPENT] += len(work) * (count + 8) * (fixed + 2) // 6
        space.meter[8] += 1
        if not project(problem, columns, fixed, count, work, scratch):
            return
        profile(work, fixed, count, scratch)
    if node[LOW] == fixed:
        node[LOW] += 1
        if scratch[SQUARES, count] <= board.ceilings[fixed] * (1 + 1e-8):
            offer(problem, board, space, columns, fixed)
    if node[LOW] > node[HIGH]:
        return
    first, chosen = fixed, -1
    if screening:
        first = chosen = first_lead(problem, board, space, node)
        if chosen < 0:
            return
    elif count <= len(work) and count <= MOST_FACTORED:
        space.meter[SPENT] += len(work) * free * free // 6
        space.meter[7] += 1
        rank = chosen = _factor(problem, space, columns, fixed, count)
        rss = scratch[SQUARES, count]
        node[HIGH] = min(node[HIGH], rank)
        if not _survives(board, space, node, rss):
            return
        if rank == count:
            chosen, inflation = invert(space, columns, fixed, count)
            if inflation < _MOST_INFLATION:
                bottom = space.meter[TOP]
                descend(problem, board, space, node, rss)
                _turn_over(space.stack, bottom, space.meter[TOP] - 1)
                return
        for j in range(free):
            scratch[KEYS, j] = j
        _split(space, node, chosen, first)
        return
    best = _best_gain(problem, columns, fixed, count, scratch)
    _split(space, node, chosen if chosen >= 0 else max(best, fixed), first)


def explore(problem: Problem, board: Board, space: Space, seeding: bool) -> None:
    """Work through the stack until it is empty or half full, the budget is spent or a thread is hungry."""
    meter, node = space.meter, space.indices[_NODE]
    meter[SPENT] = 0
    while meter[TOP]:
        for j in range(space.stack.shape[1]):
            node[j] = space.stack[meter[TOP] - 1, j]
        if seeding:
            _seed(problem, board, space, node)
            return
        meter[TOP] -= 1
        _visit(problem, board, space, node)
        if (
            meter[SPENT] > meter[BUDGET]
            or 2 * meter[TOP] > len(space.stack)
            or (space.hungry[0] and meter[TOP] > 1)
        ):
            return
