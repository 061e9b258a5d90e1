"""The kernel that takes nodes off the stack and decides what to do with each.

A node is rebuilt from the data, so that no error builds up along the way to it. Then:

- With at most three columns still to add, `screen` enumerates the ways, up to the first that may be a winner.
- With free columns that are well conditioned, `drops` searches the whole subtree.
- Otherwise the node is split in two on one column, which is fixed in one half and absent from the other.
  Splitting on the most collinear column soon cures both halves: without it the dependency is gone, and with it
  fixed, what is left of its partners is measured on its own scale. With more columns than rows no bound is of
  any use, and splitting on the most useful column gets soonest to nodes where one is.
"""

from rstep.arrays import Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.board import narrow, offer
from rstep.search.exhaustive.drops import descend
from rstep.search.exhaustive.inverse import invert
from rstep.search.exhaustive.rows import exchange, factor, profile, project, reflect, sort_keys
from rstep.search.exhaustive.screen import MARGIN, MOST_SCREENED, first_lead, project_by_gram
from rstep.search.exhaustive.state import (
    BOUNDS,
    BUDGET,
    FIXED,
    FREE,
    HEAD,
    HIGH,
    KEYS,
    LEADS,
    LOW,
    MARKS,
    MOST_FACTORED,
    NODE,
    NOISE,
    ORDER,
    PRODUCTS,
    SPENT,
    SQUARES,
    TOP,
    Board,
    Problem,
    Space,
)

_LARGEST_ERROR = 1e-7
_RANK_BUDGET = 30_000_000
_SEED_BUDGET = 200_000_000


def _best_gain(problem: Problem, columns: Ints, first: int, count: int, scratch: Floats) -> int:
    """The place of the column that lowers the RSS most, or -1 if all are aliased. KEYS get minus the gains."""
    best, most = -1, -1.0
    for j in range(first, count):
        gain = -1.0
        if scratch[SQUARES, j] >= (LM_TOLERANCE * problem.norms[columns[j]]) ** 2:
            gain = scratch[PRODUCTS, j] ** 2 / scratch[SQUARES, j]
            if gain < (NOISE * problem.norms[-1]) ** 2:  # Of those that gain nothing, the earliest wins.
                gain = 1e-100 / (1 + columns[j])
        scratch[KEYS, j - first] = -gain
        if gain > most:
            best, most = j, gain
    return best


def _seed(problem: Problem, board: Board, space: Space, node: Ints) -> None:
    """Find the rank and the least RSS if that is cheap, and by forward selection a subset to beat at each size."""
    work, scratch, columns, count, rank = space.work, space.scratch, node[HEAD:], node[FREE], node[FIXED]
    limit = min(count, max(node[HIGH] + 1, _RANK_BUDGET // (len(work) * count)))
    if len(work) * count * limit < _SEED_BUDGET:
        project(problem, columns, rank, count, work, scratch)
        profile(work, rank, count, scratch)
        full = factor(problem, columns, rank, count, limit, work, scratch)
        if full < limit or full == count:
            node[HIGH], problem.least[0] = min(node[HIGH], full), scratch[SQUARES, count]
    project(problem, columns, rank, count, work, scratch)
    while rank < node[HIGH] and space.meter[SPENT] < _SEED_BUDGET:
        space.meter[SPENT] += len(work) * count
        profile(work, rank, count, scratch)
        best = _best_gain(problem, columns, rank, count, scratch)
        if best < 0:
            return
        exchange(work, columns, rank, best)
        if offer(problem, board, space, columns, rank + 1):
            reflect(work, rank, count, scratch)
            rank += 1
        else:
            for i in range(len(work)):
                work[i, rank] = 0.0


def _split(space: Space, node: Ints, chosen: int, first: int) -> None:
    """Stack the halves without and with one column. The free ones from `first` on stay, in order of KEYS."""
    order, fixed = space.indices[ORDER], node[FIXED]
    sort_keys(space.scratch, node[FREE], order)
    space.meter[SPENT] += node[FREE] ** 2 // 8
    for taken in range(2):
        half, count = space.stack[space.meter[TOP]], fixed + taken
        for j in range(fixed):
            half[HEAD + j] = node[HEAD + j]
        half[HEAD + fixed] = node[HEAD + chosen]
        for j in range(node[FREE]):
            if first <= fixed + order[j] != chosen:
                half[HEAD + count] = node[HEAD + fixed + order[j]]
                count += 1
        half[FIXED], half[LOW], half[HIGH] = fixed + taken, node[LOW], node[HIGH]
        half[FREE] = half[LEADS] = count - half[FIXED]
        space.meter[TOP] += 1


def _turn_over(stack: Ints, bottom: int, top: int) -> None:
    """Reverse a run of nodes, so that they come off the stack in the order in which they went on."""
    for i in range((top - bottom + 1) // 2):
        for j in range(stack.shape[1]):
            stack[bottom + i, j], stack[top - i, j] = stack[top - i, j], stack[bottom + i, j]


def _survives(board: Board, node: Ints, bound: float, scratch: Floats, marks: Ints) -> bool:
    for size in range(node[LOW], node[HIGH] + 1):
        scratch[BOUNDS, size] = bound
    return narrow(board, node, scratch[BOUNDS], marks)


def explore(problem: Problem, board: Board, space: Space, seeding: bool) -> None:
    """Work through the stack until it is empty or half full, the budget is spent or a thread is hungry.

    This is one function because numba optimises all that a function calls once more at each level of calls.
    """
    work, scratch, stack, meter = space.work, space.scratch, space.stack, space.meter
    node, marks = space.indices[NODE], space.indices[MARKS]
    columns, meter[SPENT] = node[HEAD:], 0
    while meter[TOP] and meter[SPENT] <= meter[BUDGET] and 2 * meter[TOP] <= len(stack):
        if space.hungry[0] and meter[SPENT] and meter[TOP] > 1:
            return
        meter[TOP] -= 1
        for j in range(stack.shape[1]):
            node[j] = stack[meter[TOP], j]
        if seeding:
            _seed(problem, board, space, node)
            stack[meter[TOP], HIGH] = node[HIGH]
            meter[TOP] += 1
            return
        fixed, free, count = node[FIXED], node[FREE], node[FIXED] + node[FREE]
        node[LOW] = max(node[LOW], fixed)
        meter[SPENT] += 300 + count * (fixed + 1)
        if not _survives(board, node, problem.least[0], scratch, marks):
            continue

        screening = node[HIGH] - fixed <= MOST_SCREENED
        factoring = not screening and count <= len(work) and len(work) * count**2 <= MOST_FACTORED**3
        if factoring or not project_by_gram(problem, columns, fixed, count, work, scratch):
            meter[SPENT] += len(work) * (count + 8) * (fixed + 2) // 6
            if not project(problem, columns, fixed, count, work, scratch):
                continue
            profile(work, fixed, count, scratch)
        if node[LOW] == fixed:
            node[LOW] += 1
            if scratch[SQUARES, count] <= board.ceilings[fixed] * (1 + MARGIN):
                offer(problem, board, space, columns, fixed)
        if node[LOW] > node[HIGH]:
            continue

        if screening:
            lead = first_lead(problem, board, space, node)
            if lead >= 0:
                _best_gain(problem, columns, fixed, count, scratch)
                _split(space, node, lead, lead)
        elif factoring:
            meter[SPENT] += len(work) * free * free // 4
            rank = factor(problem, columns, fixed, count, count, work, scratch)
            chosen, error = invert(space, columns, fixed, count) if rank == count else (rank, 0.0)
            rss, node[HIGH] = (
                scratch[SQUARES, count] * (1 - min(error, _LARGEST_ERROR)),
                min(node[HIGH], rank),
            )
            if not _survives(board, node, rss, scratch, marks):
                continue
            if rank == count and error < _LARGEST_ERROR:
                bottom = meter[TOP]
                descend(problem, board, space, node, rss)
                _turn_over(stack, bottom, meter[TOP] - 1)
            else:
                for j in range(free):
                    scratch[KEYS, j] = j
                _split(space, node, chosen, fixed)
        else:
            _split(space, node, max(_best_gain(problem, columns, fixed, count, scratch), fixed), fixed)
