"""The kernel that looks at every way of adding up to three columns to a node's fixed ones.

Near the small end of the sizes, bounds from dropping columns are weak and enumeration is cheap. With the
residuals of the free columns and of y scaled to unit length, the gain from a triple is a ratio of two
polynomials in their correlations. Multiplied out, the test against the board has no division, takes six
operations for eight triples, and has an absolute error that is small however collinear the triple is: a
singular triple merely passes. Nothing is decided here but what can be skipped.
"""

from math import inf

from rstep.arrays import Floats, Ints
from rstep.search.exhaustive.lanes import LANES, gather, if_less, largest, load, positions, root, splat, store
from rstep.search.exhaustive.rows import PRODUCTS, SQUARES, SUMS, combine
from rstep.search.exhaustive.state import BUDGET, FIXED, FREE, HEAD, HIGH, LOW, SPENT, Board, Problem, Space

MOST_SCREENED = 3
_MARGIN = 1e-10
_CANCELLED = 1e-2
_SCALE, _FIT, _LEFT, _EFFECT, _EXCESS = range(3, 8)


def _correlate(problem: Problem, space: Space, columns: Ints, fixed: int, count: int) -> None:
    """Fill `blocks` with the correlations of the free columns' residuals, above the diagonal."""
    work, scratch, table = space.work, space.scratch, space.blocks
    for i in range(fixed, count):
        combine(scratch, SUMS, work, i, 0, fixed, count)
        for j in range(i & -LANES, count, LANES):
            products = gather(problem.gram, columns[i], columns, j) - load(scratch, SUMS, j)
            store(table, i, j, products * scratch[_SCALE, i] * load(scratch, _SCALE, j))
    for i in range(fixed, count):
        if scratch[SQUARES, i] < _CANCELLED:  # The subtraction has lost too many digits.
            combine(scratch, SUMS, work, i, fixed, len(work), count)
            space.meter[SPENT] += len(work) * count // 8
            for j in range(fixed, count):
                table[min(i, j), max(i, j)] = scratch[SUMS, j] * scratch[_SCALE, i] * scratch[_SCALE, j]


def _best_pair(table: Floats, scratch: Floats, lead: int, count: int, need: float) -> float:
    """Not negative if one later column gains `need` after the lead. Keeps what the lead leaves of each."""
    best = splat(-inf)
    for j in range(lead & -LANES, count, LANES):
        shared = load(table, lead, j)
        left = 1.0 - shared * shared
        effect = load(scratch, _FIT, j) - scratch[_FIT, lead] * shared
        store(scratch, _LEFT, j, left)
        store(scratch, _EFFECT, j, effect)
        excess = if_less(lead, positions(j), effect * effect - need * left, -inf)
        best = if_less(positions(j), count, if_less(best, excess, excess, best), best)
    return largest(best)


def _best_triple(table: Floats, scratch: Floats, lead: int, count: int, need: float) -> float:
    """Not negative if two later columns gain `need` after the lead."""
    overall = splat(-inf)
    for j in range(lead & -LANES, count, LANES):
        shared, left, effect = load(table, lead, j), load(scratch, _LEFT, j), load(scratch, _EFFECT, j)
        excess, twice, places, best = effect * effect - need * left, 2.0 * effect, positions(j), splat(-inf)
        store(scratch, _EXCESS, j, effect * effect)
        second = splat(lead + 1)
        for i in range(lead + 1, min(j + LANES, count) - 1):
            cross = load(table, i, j) - table[lead, i] * shared
            value = scratch[_EXCESS, i] * left + scratch[_LEFT, i] * excess
            value = value + cross * (need * cross - scratch[_EFFECT, i] * twice)
            best = if_less(second, places, if_less(value, best, best, value), best)
            second = second + 1.0
        overall = if_less(places, count, if_less(overall, best, best, overall), overall)
    return largest(overall)


def first_lead(problem: Problem, board: Board, space: Space, node: Ints, leads: int) -> int:
    """The place of the first free column that, with later ones, may complete a winner; -1 if there is none.

    Only the first `leads` are tried. The search may also stop short at a column, when its time is up.
    """
    scratch, fixed, count = space.scratch, node[FIXED], node[FIXED] + node[FREE]
    rss, depth = scratch[SQUARES, count] + 1e-200, node[HIGH] - fixed
    for j in range(0, count, LANES):
        scale = 1.0 / root(load(scratch, SQUARES, j) + 1e-200)
        store(scratch, _SCALE, j, scale)
        store(scratch, _FIT, j, load(scratch, PRODUCTS, j) * scale * rss**-0.5)
    if depth > 1:
        _correlate(problem, space, node[HEAD:], fixed, count)
        space.meter[SPENT] += node[FREE] ** 2 * (fixed + 4) // 16
    deadline = space.meter[SPENT] + space.meter[BUDGET] + 4 * node[FREE] ** 2
    for lead in range(fixed, min(fixed + leads, count)):
        gain = scratch[_FIT, lead] ** 2
        for added in range(1, depth + 1):
            need = 2.0
            if fixed + added >= node[LOW]:
                need = max(1 - board.ceilings[fixed + added] / rss, -1.0) - gain
            if added == 1:
                best = -need
            elif added == 2:
                best = _best_pair(space.blocks, scratch, lead, count, need)
            else:
                best = _best_triple(space.blocks, scratch, lead, count, need)
                space.meter[SPENT] += (count - lead + 16) ** 2 // 16
            if (best > -_MARGIN and fixed + added >= node[LOW]) or space.meter[SPENT] > deadline:
                return lead
    return -1
