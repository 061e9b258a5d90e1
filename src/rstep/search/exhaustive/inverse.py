"""Kernels on the inverse Gram form of a node, in which dropping a column is cheap.

Let C be the inverse Gram block of a node's free columns and b their coefficients, with all its columns in the
model. Dropping a set D raises the RSS by b_D' inv(C_DD) b_D, and so one column costs b_j^2 / C_jj. Fixing a
column only deletes its row, and dropping one is a rank-one update.

Dropping t columns costs at least the t-th smallest single cost. It also costs at least the sum of the t smallest
floors b_j^2 / L_j, where L_j = sum_i max(0, s_i s_j C_ij) w_i / w_j, s holds the signs of b, and w is any positive
vector: the cost is the maximum of 2u'b - u'Cu over vectors u on D, and for those with the signs of b,
u'Cu <= sum L_j u_j^2. This is Gershgorin's bound without the correlations that work in our favour.

Costs are only ever added, so their error is relative, and of the order of the sum of the variance inflation
factors times the machine epsilon. C is inflated by a multiple of that, which makes every RSS a lower bound.

A node takes up a run of rows in `Space.blocks`: the FRAME_ROWS named in `state`, and then C.
"""

from math import sqrt

from rstep.arrays import Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.lanes import LANES, gather, if_less, load, padded, root, splat, store
from rstep.search.exhaustive.rows import combine, solve, sort_keys
from rstep.search.exhaustive.state import (
    COEFFICIENTS,
    COLUMNS,
    COSTS,
    DIAGONAL,
    FLOORS,
    FRAME_ROWS,
    KEYS,
    LENGTHS,
    SOLUTION,
    SPARE,
    WEIGHTS,
    Space,
)

_NEW_COEFFICIENTS, _NEW_DIAGONAL, _NEW_COSTS = range(SPARE, SPARE + 3)
_ERROR_PER_INFLATION = 4e-15
_LONGEST_CHAIN = 32


def invert(space: Space, columns: Ints, fixed: int, count: int) -> tuple[int, float]:
    """Turn a full QR into the first run. Return the most collinear free column, and the relative error.

    The run has one more column, unrelated to the others, so that `drop` can sort it like any other.
    """
    work, blocks, scratch, free = space.work, space.blocks, space.scratch, count - fixed
    solve(work, count, count, scratch)
    start = FRAME_ROWS + free + 1
    for i in range(free):  # The transposed inverse of the triangle goes where the next run will be.
        for j in range(padded(free)):
            blocks[start + i, j] = i == j
        for j in range(0, i + 1, LANES):
            cells = load(blocks, start + i, j)
            for above in range(j, i):
                cells = cells - work[fixed + above, fixed + i] * load(blocks, start + above, j)
            store(blocks, start + i, j, cells / work[fixed + i, fixed + i])
    worst, most, inflation = fixed, 0.0, 0.0
    for i in range(free):
        combine(blocks, FRAME_ROWS + i, blocks, i, start + i, start + free, free)
        factor = blocks[FRAME_ROWS + i, i] * scratch[LENGTHS, columns[fixed + i]]
        inflation += factor
        if factor > most:
            worst, most = fixed + i, factor
    magnified = 0.0
    for i in range(count):  # Large coefficients magnify the error of the QR itself.
        magnified += abs(scratch[SOLUTION, i])
    error = _ERROR_PER_INFLATION * (inflation + min(magnified, 1 / LM_TOLERANCE))
    for i in range(free):
        for j in range(0, free, LANES):
            store(blocks, FRAME_ROWS + i, j, load(blocks, FRAME_ROWS + i, j) * (1 + error))
        blocks[COLUMNS, i], blocks[COEFFICIENTS, i] = columns[fixed + i], scratch[SOLUTION, fixed + i]
        blocks[DIAGONAL, i], blocks[FRAME_ROWS + free, i] = blocks[FRAME_ROWS + i, i], 0.0
    blocks[COEFFICIENTS, free], blocks[DIAGONAL, free], blocks[COSTS, free] = 0.0, 1.0, 0.0
    return worst, error


def drop(
    blocks: Floats, base: int, below: int, place: int, noise: float, scratch: Floats, order: Ints
) -> None:
    """From the run at `base`, make the run at `below` that lacks one column and has the later ones fixed.

    Its columns are in order of cost. Its floors are left in the KEYS, with their `order`.
    """
    row, inverse = base + FRAME_ROWS + place, 1 / blocks[base + DIAGONAL, place]
    step = blocks[base + COEFFICIENTS, place] * inverse
    for j in range(0, place, LANES):
        shared = load(blocks, row, j)
        coefficients = load(blocks, base + COEFFICIENTS, j) - step * shared
        diagonal = load(blocks, base + DIAGONAL, j) - inverse * shared * shared
        costs = coefficients * coefficients / diagonal
        store(scratch, _NEW_COEFFICIENTS, j, coefficients)
        store(scratch, _NEW_DIAGONAL, j, diagonal)
        store(scratch, _NEW_COSTS, j, costs)
        # Of the columns that cost nothing the last goes first, which leads straight to the winner of the ties.
        store(scratch, KEYS, j, if_less(costs, noise, 0.0 - load(blocks, base + COLUMNS, j), costs))
    sort_keys(scratch, place, order)
    for j in range(0, place, LANES):
        coefficients, costs = (
            gather(scratch, _NEW_COEFFICIENTS, order, j),
            gather(scratch, _NEW_COSTS, order, j),
        )
        diagonal = gather(scratch, _NEW_DIAGONAL, order, j)
        weights = root(root(costs + 1e-200) / diagonal)
        store(blocks, below + COLUMNS, j, gather(blocks, base + COLUMNS, order, j))
        store(blocks, below + COEFFICIENTS, j, coefficients)
        store(blocks, below + DIAGONAL, j, diagonal)
        store(blocks, below + COSTS, j, costs)
        store(blocks, below + WEIGHTS, j, if_less(coefficients, 0.0, 0.0 - weights, weights))
    for j in range(0, place, LANES):
        shared, weights = gather(blocks, row, order, j) * inverse, load(blocks, below + WEIGHTS, j)
        total = splat(0.0)
        for i in range(place):
            cells = gather(blocks, base + FRAME_ROWS + order[i], order, j) - blocks[row, order[i]] * shared
            store(blocks, below + FRAME_ROWS + i, j, cells)
            cells = cells * weights * blocks[below + WEIGHTS, i]
            total = total + if_less(0.0, cells, cells, 0.0)
        scaled = load(blocks, below + COEFFICIENTS, j) * weights
        floors = scaled * scaled / total
        store(blocks, below + FLOORS, j, floors)
        store(scratch, KEYS, j, floors)
    sort_keys(scratch, place, order)


def count_leads(blocks: Floats, base: int, below: int, count: int, room: float) -> int:
    """How many of the first `count` columns, from the dearest down, cannot all go at a cost within `room`.

    This is a Cholesky factorisation of a corner of C, with the run at `below` as its workspace.
    """
    steps = min(count, _LONGEST_CHAIN)
    for step in range(steps):
        place, factor = count - 1 - step, below + FRAME_ROWS
        coefficient, diagonal = blocks[base + COEFFICIENTS, place], blocks[base + DIAGONAL, place]
        for i in range(step):
            coefficient -= blocks[factor + i, place] * blocks[below + COEFFICIENTS, i]
            diagonal -= blocks[factor + i, place] ** 2
        scale = 1 / sqrt(diagonal)
        blocks[below + COEFFICIENTS, step] = coefficient * scale
        room -= (coefficient * scale) ** 2
        if room < 0:
            return step + 1
        for j in range((count - steps) & -LANES, place, LANES):
            cells = load(blocks, base + FRAME_ROWS + place, j)
            for i in range(step):
                cells = cells - blocks[factor + i, place] * load(blocks, factor + i, j)
            store(blocks, factor + step, j, cells * scale)
    return count
