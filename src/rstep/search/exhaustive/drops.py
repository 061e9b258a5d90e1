"""The kernel that searches a well-conditioned node, depth first, by dropping columns.

With the free columns sorted by what it costs to drop them, child i drops column i, fixes the dearer ones and
leaves the cheaper ones free. That gives the largest subtrees the highest bounds (Furnival and Wilson 1974).
Each of the bounds in `inverse` closes some sizes, and a child with no size left is never made. Children that can
keep at most three of many free columns are put on the stack together, for `screen`.

Each level of the descent has a run of `Space.blocks` and a row of `Space.frames`. The row is the head of a
node, with the child being visited in the place of LEADS.
"""

from math import inf

from rstep.arrays import Floats, Ints
from rstep.search.exhaustive.board import narrow, offer
from rstep.search.exhaustive.inverse import count_leads, drop
from rstep.search.exhaustive.screen import MOST_SCREENED
from rstep.search.exhaustive.state import (
    BOUNDS,
    BUDGET,
    COLUMNS,
    COSTS,
    FIXED,
    FLOORS,
    FRAME_ROWS,
    FREE,
    GRADE,
    HEAD,
    HIGH,
    KEYS,
    LEADS,
    LIVE,
    LOW,
    MARKS,
    NOISE,
    ORDER,
    RSS,
    SPENT,
    TOP,
    Board,
    Problem,
    Space,
)

_CHILD = LEADS
_LEAST_SPENT = 300_000
_WORTH_SCREENING = 16


def _compose(blocks: Floats, frames: Ints, level: int, free: int, origin: Ints, node: Ints) -> None:
    """Write a node with the fixed columns of the child being visited, and the level's first `free` columns."""
    count, run = origin[FIXED], frames[0, FREE] + FRAME_ROWS
    for j in range(count):
        node[HEAD + j] = origin[HEAD + j]
    for above in range(level + 1):
        for j in range(frames[above, _CHILD] + 1, frames[above, FREE]):
            node[HEAD + count] = int(blocks[above * run + COLUMNS, j])
            count += 1
    node[FIXED], node[FREE], node[LEADS] = count, free, free
    for j in range(free):
        node[HEAD + count + j] = int(blocks[level * run + COLUMNS, free - 1 - j])


def descend(problem: Problem, board: Board, space: Space, origin: Ints, rss: float) -> None:
    """Search a node that `inverse.invert` has set up. Whatever is not done goes on the stack."""
    blocks, frames, scratch, meter = space.blocks, space.frames, space.scratch, space.meter
    ceilings, last = board.ceilings, board.scores.shape[1] - 1
    order, bounds, noise = space.indices[ORDER], scratch[BOUNDS], (NOISE * problem.norms[-1] / 4) ** 2
    # The origin is the only child of level 0, which drops the extra column that `invert` added.
    frames[0, FIXED], frames[0, FREE], frames[0, _CHILD] = origin[FIXED], origin[FREE] + 1, origin[FREE] - 1
    frames[0, LOW], frames[0, HIGH] = origin[LOW], origin[HIGH]
    blocks[LIVE, origin[FREE]], blocks[RSS, 0] = 1.0, rss
    level, run, leaving = 0, frames[0, FREE] + FRAME_ROWS, False
    while level >= 0:
        base, below, child = level * run, (level + 1) * run, frames[level, _CHILD] + 1
        free, low, high = frames[level, FREE], frames[level, LOW], frames[level, HIGH]
        while child < free and not blocks[base + LIVE, child]:
            child += 1
        if child >= free:
            level -= 1
            continue
        size, rss, node = frames[level, FIXED] + free - 1, blocks[base + RSS, 0], space.stack[meter[TOP]]

        # This child and the later ones that can keep few columns are, together, one node with the last set free.
        if level > 0 and child >= _WORTH_SCREENING and high - (size - child) <= MOST_SCREENED:
            child = min(size - high + MOST_SCREENED, free - 1)
            while not blocks[base + LIVE, child]:
                child -= 1
            frames[level, _CHILD] = child
            _compose(blocks, frames, level, child + 1, origin, node)
            node[LOW], node[HIGH], room = max(low, size - child), high, 0.0
            for reached in range(node[LOW], high + 1):
                room = max(room, ceilings[reached] - rss)
            node[LEADS] = count_leads(blocks, base, below, child + 1, room)
            meter[TOP] += 1
            meter[SPENT] += child * child
            continue

        frames[level, _CHILD] = child
        fixed, rss = size - child, rss + blocks[base + COSTS, child]
        if size <= high and rss <= ceilings[size]:
            _compose(blocks, frames, level, child, origin, node)
            offer(problem, board, space, node[HEAD:], size)
        drop(blocks, base, below, child, noise, scratch, order)
        meter[SPENT] += 100 + child * child // 2

        # One pass finds the sizes left open, and the grandchildren that can reach one of them.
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
            blocks[below + LIVE, j] = (cost <= room) & (blocks[below + FLOORS, j] <= room_for_floor)
        if first > final:
            continue

        if level > 0:  # The origin itself is never put back, or the search might not advance.
            leaving |= meter[SPENT] > (_LEAST_SPENT if space.hungry[0] else meter[BUDGET])
            leaving |= level + 2 == len(frames) or 2 * meter[TOP] > len(space.stack)
        if tied or leaving:
            _compose(blocks, frames, level, child, origin, node)
            node[LOW], node[HIGH] = first, final
            if not narrow(board, node, bounds, space.indices[MARKS]):
                continue
            first, final = node[LOW], node[HIGH]
            if leaving:
                meter[TOP] += 1
                continue
        level += 1
        frames[level, FIXED], frames[level, FREE], frames[level, _CHILD] = fixed, child, size - final - 2
        frames[level, LOW], frames[level, HIGH], blocks[below + RSS, 0] = first, final, rss
