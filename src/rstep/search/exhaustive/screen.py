"""The kernel that looks at every way of adding up to three columns to a node's fixed ones.

Near the small end of the sizes, bounds from dropping columns are weak and enumeration is cheap. Scale the
residuals of the free columns and of y to unit length, and say that a winner needs to explain a share N of y.
A set falls short exactly when its correlation matrix, bordered by y with N in the corner, is positive
definite. Once the set's first column (its lead) and y are eliminated, that is one 2 by 2 determinant for each
triple: four operations and no division. The determinant's error is small however collinear the triple is, and
a singular one merely passes. Nothing is decided here but what can be skipped.
"""

from math import inf, nan, sqrt

from rstep.arrays import Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.lanes import LANES, gather, if_less, largest, load, positions, root, splat, store
from rstep.search.exhaustive.rows import combine, pad
from rstep.search.exhaustive.state import (
    BUDGET,
    FIXED,
    FREE,
    HEAD,
    HIGH,
    LEADS,
    LOW,
    PRODUCTS,
    SPARE,
    SPENT,
    SQUARES,
    SUMS,
    Board,
    Problem,
    Space,
)

MOST_SCREENED = 3
# A subtraction may cancel down to this share. The margin is a hundred times the error which that leaves.
_CANCELLED = 1e-5
MARGIN = 1e-8
_SCALE, _FIT, _LEFT, _EFFECT = range(SPARE, SPARE + 4)


def project_by_gram(
    problem: Problem, columns: Ints, fixed: int, count: int, work: Floats, scratch: Floats
) -> bool:
    """A shortcut to the top rows of `rows.project` and to their profile. Return whether it was accurate."""
    pad(problem, columns, count)
    for j in range(0, count + 1, LANES):
        store(scratch, SQUARES, j, splat(1.0))
        store(scratch, PRODUCTS, j, gather(problem.gram, columns[count], columns, j))
    scratch[SQUARES, count] = scratch[PRODUCTS, count]  # Unlike a column, y may be all zeros.
    # The least eigenvalue of a correlation matrix is at least its determinant over e.
    determinant = 1.0
    for i in range(fixed):
        square = scratch[SQUARES, i]
        determinant *= square
        if determinant < _CANCELLED or square < (LM_TOLERANCE * problem.norms[columns[i]]) ** 2:
            return False
        scale, effect = 1 / sqrt(square), scratch[PRODUCTS, i]
        combine(scratch, SUMS, work, i, 0, i, count + 1)
        for j in range(0, count + 1, LANES):
            cells = (gather(problem.gram, columns[i], columns, j) - load(scratch, SUMS, j)) * scale
            store(work, i, j, cells)
            store(scratch, SQUARES, j, load(scratch, SQUARES, j) - cells * cells)
            store(scratch, PRODUCTS, j, load(scratch, PRODUCTS, j) - effect * scale * cells)
    accurate = True
    for j in range(fixed, count + 1):
        accurate &= determinant * scratch[SQUARES, j] >= _CANCELLED
    return accurate


def _correlate(problem: Problem, space: Space, columns: Ints, fixed: int, count: int) -> None:
    """Fill `blocks` with the correlations of the free columns' residuals.

    All else that a vector can reach, from the diagonal down, is NaN: it fails every comparison unmasked.
    """
    work, scratch, table = space.work, space.scratch, space.blocks
    for i in range(fixed, count):
        for j in range(i & -LANES, count, LANES):
            products = gather(problem.gram, columns[i], columns, j)
            for above in range(fixed):
                products = products - work[above, i] * load(work, above, j)
            store(
                table,
                i,
                j,
                if_less(i, positions(j), products * scratch[_SCALE, i] * load(scratch, _SCALE, j), nan),
            )
    for i in range(fixed, count):
        if scratch[SQUARES, i] < _CANCELLED:
            combine(scratch, SUMS, work, i, fixed, len(work), count)
            space.meter[SPENT] += len(work) * count // 8
            for j in range(fixed, count):
                if j != i:
                    table[min(i, j), max(i, j)] = scratch[SUMS, j] * scratch[_SCALE, i] * scratch[_SCALE, j]


def has_pair(table: Floats, scratch: Floats, lead: int, count: int, need: float) -> bool:
    """Whether one later column may gain `need` after the lead. Keeps the lead's and y's elimination."""
    best, scale = splat(-inf), 1 / sqrt(need)
    for j in range(lead & -LANES, count, LANES):
        shared = load(table, lead, j)
        effect = (load(scratch, _FIT, j) - scratch[_FIT, lead] * shared) * scale
        excess = effect * effect + shared * shared - 1.0
        store(scratch, _LEFT, j, excess)
        store(scratch, _EFFECT, j, effect)
        best = if_less(best, excess, excess, best)
    return largest(best) * need > -MARGIN


def has_triple(table: Floats, scratch: Floats, lead: int, count: int, need: float) -> bool:
    """Whether two later columns may gain `need` after the lead, when `has_pair` has found that one cannot."""
    best = splat(-inf)
    for j in range((lead + 2) & -LANES, count, LANES):
        shared, left, effect = load(table, lead, j), load(scratch, _LEFT, j), load(scratch, _EFFECT, j)
        for i in range(lead + 1, min(j + LANES, count) - 1):
            cross = load(table, i, j) - table[lead, i] * shared - scratch[_EFFECT, i] * effect
            excess = cross * cross - scratch[_LEFT, i] * left
            best = if_less(best, excess, excess, best)
    return largest(best) * need > -MARGIN


def first_lead(problem: Problem, board: Board, space: Space, node: Ints) -> int:
    """The place of the first free column that, with later ones, may complete a winner; -1 if there is none.

    It may also be the column at which the time ran out.
    """
    scratch, table, meter = space.scratch, space.blocks, space.meter
    fixed, free, count = node[FIXED], node[FREE], node[FIXED] + node[FREE]
    rss = scratch[SQUARES, count] + 1e-200
    for j in range(0, count, LANES):
        scale = 1.0 / root(load(scratch, SQUARES, j) + 1e-200)
        store(scratch, _SCALE, j, if_less(positions(j), count, scale, nan))
        store(scratch, _FIT, j, load(scratch, PRODUCTS, j) * scale * (1 / sqrt(rss)))
    if node[HIGH] > fixed + 1:
        _correlate(problem, space, node[HEAD:], fixed, count)
        meter[SPENT] += free * free * (fixed + 8) // 16
    deadline = meter[SPENT] + max(meter[BUDGET], 2 * free * free)  # Long enough to repay the setting up.
    for lead in range(fixed, fixed + node[LEADS]):
        for size in range(node[LOW], min(node[HIGH], fixed + count - lead) + 1):
            need = 1 - board.ceilings[size] / rss - scratch[_FIT, lead] ** 2
            if need < MARGIN or (size > fixed + 1 and has_pair(table, scratch, lead, count, need)):
                return lead
            if size > fixed + 2:
                meter[SPENT] += (count - lead + 16) ** 2 // 12
                if meter[SPENT] > deadline or has_triple(table, scratch, lead, count, need):
                    return lead
    return -1
