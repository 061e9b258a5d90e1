"""The kernel that searches a well-conditioned node by dropping columns.

Let C be the inverse Gram block of a node's free columns and b their coefficients, with all its columns in the
model. Dropping a set D raises the RSS by b_D' inv(C_DD) b_D, and so one column costs b_j^2 / C_jj. With the
columns sorted by cost, child i drops column i, fixes the dearer ones and leaves the cheaper ones free, which
gives the largest subtrees the highest bounds (Furnival and Wilson 1974). A child's C and b are a rank-one
update, and its costs need only one row of that.

Dropping t columns costs at least the t-th smallest single cost. It also costs at least the sum of the t
smallest floors b_j^2 / L_j, where L_j = sum_i max(0, s_i s_j C_ij) w_i / w_j, s holds the signs of b, and w is
any positive vector: the cost is the maximum of 2u'b - u'Cu over vectors u on D, and for those with the signs of
b, u'Cu <= sum L_j u_j^2. Each bound closes some sizes, and a child with no size left is pruned.

Costs are only ever added, so their error is relative, and of the order of the sum of the variance inflation
factors times the machine epsilon. C is inflated by a multiple of that, which turns every RSS into a lower bound.
"""

from math import inf

from rstep.arrays import Floats, Ints
from rstep.search.exhaustive.board import GRADE, narrow, offer
from rstep.search.exhaustive.lanes import LANES, gather, if_less, load, positions, root, splat, store
from rstep.search.exhaustive.rows import KEYS, sort_keys
from rstep.search.exhaustive.screen import MOST_SCREENED
from rstep.search.exhaustive.state import (
    BUDGET,
    FIXED,
    FRAME_ROWS,
    FREE,
    HEAD,
    HIGH,
    LOW,
    SPENT,
    TOP,
    Board,
    Problem,
    Space,
)

# A level of the descent has a row of `frames`, which is a node with the child being visited in front of its
# free columns, and a run of `blocks`: these rows, then C.
COEFFICIENTS, DIAGONAL, COSTS, _FLOORS, _WEIGHTS, _LIVE, _RSS = range(7)
_CHILD, _COLUMNS = HEAD, HEAD + 1
_NEW_COEFFICIENTS, _NEW_DIAGONAL, _BOUNDS = 0, 1, 6
_ORDER, _MARKS = 1, 2
_LEAST_SPENT = 300_000
_WORTH_SCREENING = 24


def _compose(frames: Ints, level: int, root_node: Ints, node: Ints) -> None:
    """Write out the child being visited at a level as a node, but for its range of sizes."""
    count = root_node[FIXED]
    for j in range(count):
        node[HEAD + j] = root_node[HEAD + j]
    for above in range(level + 1):
        for j in range(frames[above, _CHILD] + 1, frames[above, FREE]):
            node[HEAD + count] = frames[above, _COLUMNS + j]
            count += 1
    node[FIXED], node[FREE] = count, frames[level, _CHILD]
    for j in range(node[FREE]):
        node[HEAD + count + j] = frames[level, _COLUMNS + node[FREE] - 1 - j]


def _price(blocks: Floats, base: int, child: int, scratch: Floats) -> None:
    """A child's coefficients and diagonal, and its costs as the KEYS."""
    row = base + FRAME_ROWS + child
    inverse = 1 / blocks[base + DIAGONAL, child]
    for j in range(0, child, LANES):
        shared = load(blocks, row, j)
        coefficients = (
            load(blocks, base + COEFFICIENTS, j) - blocks[base + COEFFICIENTS, child] * inverse * shared
        )
        diagonal = load(blocks, base + DIAGONAL, j) - inverse * shared * shared
        store(scratch, _NEW_COEFFICIENTS, j, coefficients)
        store(scratch, _NEW_DIAGONAL, j, diagonal)
        store(scratch, KEYS, j, coefficients * coefficients / diagonal)


def _build(blocks: Floats, base: int, below: int, child: int, scratch: Floats, order: Ints) -> None:
    """Fill in a child's run of blocks, in the order of its costs, with its floors as the KEYS too."""
    row = base + FRAME_ROWS + child
    inverse = 1 / blocks[base + DIAGONAL, child]
    for j in range(0, child, LANES):
        coefficients, diagonal = (
            gather(scratch, _NEW_COEFFICIENTS, order, j),
            gather(scratch, _NEW_DIAGONAL, order, j),
        )
        costs = gather(scratch, KEYS, order, j)
        weights = root(root(costs + 1e-200) / diagonal)
        store(blocks, below + COEFFICIENTS, j, coefficients)
        store(blocks, below + DIAGONAL, j, diagonal)
        store(blocks, below + COSTS, j, costs)
        store(blocks, below + _WEIGHTS, j, if_less(coefficients, 0.0, 0.0 - weights, weights))
    for j in range(0, child, LANES):
        shared, weights = gather(blocks, row, order, j) * inverse, load(blocks, below + _WEIGHTS, j)
        total = splat(0.0)
        for i in range(child):
            cells = gather(blocks, base + FRAME_ROWS + order[i], order, j) - blocks[row, order[i]] * shared
            store(blocks, below + FRAME_ROWS + i, j, cells)
            cells = cells * weights * blocks[below + _WEIGHTS, i]
            total = total + if_less(cells, 0.0, 0.0, cells)
        scaled = load(blocks, below + COEFFICIENTS, j) * weights
        floors = scaled * scaled / total
        store(blocks, below + _FLOORS, j, floors)
        store(scratch, KEYS, j, floors)


def descend(problem: Problem, board: Board, space: Space, root_node: Ints, rss: float) -> None:
    """Search a node whose C, b and diagonal are in the first run of blocks. What is left goes on the stack."""
    blocks, frames, scratch, meter, ceilings = (
        space.blocks,
        space.frames,
        space.scratch,
        space.meter,
        board.ceilings,
    )
    order, bounds, last = space.indices[_ORDER], scratch[_BOUNDS], board.scores.shape[1] - 1
    free, run = root_node[FREE], root_node[FREE] + 1 + FRAME_ROWS
    # The node is posed as the only child of a parent with one more column, which costs nothing to drop.
    frames[0, FIXED], frames[0, FREE], frames[0, _CHILD] = root_node[FIXED], free + 1, free - 1
    frames[0, LOW], frames[0, HIGH] = root_node[LOW], root_node[HIGH]
    for j in range(free + 1):
        frames[0, _COLUMNS + j] = root_node[HEAD + root_node[FIXED] + j]
        blocks[FRAME_ROWS + free, j] = 0.0
    blocks[COEFFICIENTS, free], blocks[DIAGONAL, free], blocks[COSTS, free] = 0.0, 1.0, 0.0
    blocks[_LIVE, free], blocks[_RSS, 0] = 1.0, rss
    level, leaving = 0, False
    while level >= 0:
        base, child = level * run, frames[level, _CHILD] + 1
        while child < frames[level, FREE] and not blocks[base + _LIVE, child]:
            child += 1
        if child >= frames[level, FREE]:
            level -= 1
            continue
        frames[level, _CHILD] = child
        size = frames[level, FIXED] + frames[level, FREE] - 1
        fixed, rss = size - child, blocks[base + _RSS, 0] + blocks[base + COSTS, child]
        low, high = max(frames[level, LOW], fixed), frames[level, HIGH]
        node = space.stack[meter[TOP]]
        if size <= high and rss <= ceilings[size]:
            _compose(frames, level, root_node, node)
            offer(problem, board, space, node[HEAD:], size)
        high = min(high, size - 1)

        _price(blocks, base, child, scratch)
        sort_keys(scratch, child, order)
        meter[SPENT] += 30 + 4 * child
        meter[3] += 1
        while low <= high and rss + scratch[KEYS, order[size - low - 1]] > ceilings[low]:
            low += 1
        if low > high:
            continue
        below = base + run
        _build(blocks, base, below, child, scratch, order)
        for j in range(child):
            frames[level + 1, _COLUMNS + j] = frames[level, _COLUMNS + order[j]]
        sort_keys(scratch, child, order)
        meter[SPENT] += 50 + child * child // 3
        meter[4] += 1
        meter[5] += child

        # One pass finds the sizes left open, and the grandchildren that reach one of them.
        total, room, room_for_floor, first, final, tied = 0.0, -inf, -inf, high + 1, low - 1, False
        for j in range(child):
            reached, cost, before = size - 1 - j, blocks[below + COSTS, j], total
            total += scratch[KEYS, order[j]]
            if low <= reached <= high:
                bounds[reached] = rss + max(cost, total)
                if bounds[reached] <= ceilings[reached]:
                    first, final = reached, max(final, reached)
                    room = max(room, ceilings[reached] - rss)
                    room_for_floor = max(room_for_floor, ceilings[reached] - rss - before)
                    tied |= bounds[reached] >= board.scores[reached, last, GRADE]
            blocks[below + _LIVE, j] = (cost <= room) & (blocks[below + _FLOORS, j] <= room_for_floor)
        if first > final:
            continue
        leaving |= meter[SPENT] > (_LEAST_SPENT if space.hungry[0] else meter[BUDGET])
        leaving |= level + 2 == len(frames) or 2 * meter[TOP] > len(space.stack)
        put_off = (leaving and level > 0) or (
            final - fixed <= MOST_SCREENED and child >= _WORTH_SCREENING and level > 0
        )
        if tied or put_off:
            _compose(frames, level, root_node, node)
            node[LOW], node[HIGH] = first, final
            if not narrow(board, node, bounds, space.indices[_MARKS]):
                continue
            first, final = node[LOW], node[HIGH]
            if put_off:
                meter[TOP] += 1
                continue
        level += 1
        frames[level, FIXED], frames[level, FREE], frames[level, _CHILD] = fixed, child, size - final - 2
        frames[level, LOW], frames[level, HIGH], blocks[below + _RSS, 0] = first, final, rss
