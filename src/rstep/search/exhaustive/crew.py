"""Runs a search in slices of some hundredths of a second, on one thread or several.

A slice takes some nodes from a common pool and gives back those that it did not finish. Between slices the
calling thread hears the clock and the keyboard. Each thread keeps its own board, and they share only the
ceilings. A thread that finds the pool empty says that it is hungry, which cuts the others' slices short.
"""

import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rstep.arrays import Ints
from rstep.search.exhaustive.engine import ENGINE
from rstep.search.exhaustive.state import (
    FIXED,
    FREE,
    HEAD,
    HIGH,
    LOSS,
    LOW,
    TOP,
    Board,
    Problem,
    Space,
    new_space,
)
from rstep.search.watch import Watch

# A unit of work is very roughly a nanosecond.
_FIRST_BUDGET = 500_000
_BUDGET = 50_000_000
# Below this RSS rounding can decide between subsets, so that their order of discovery must not vary.
_NEAR_ROUNDING = 1e-12


class Crew:
    """One search. `board` is the calling thread's, and in the end it has the findings of all."""

    def __init__(self, problem: Problem, board: Board, watch: Watch) -> None:
        self.problem, self.board, self.watch = problem, board, watch
        self.max_size = len(board.ceilings) - 1
        self.space = new_space(problem, self.max_size, np.zeros(1, np.intp))

    def search(self, columns: Ints, n_jobs: int) -> None:
        """Search the subsets of some columns, until the watch runs out."""
        ENGINE.count_search()
        if not self._is_ready():
            return
        nodes = self._nodes(1)
        nodes[0, : HEAD + len(columns)] = [0, len(columns), len(columns), 1, self.max_size, *columns.tolist()]
        nodes = self.run(self.board, self.space, nodes, _FIRST_BUDGET, seeding=True)
        while len(nodes := self._advance(nodes)) and self.watch.tick(0.0) and self._is_ready():
            if ENGINE.compiled is not None:
                self._share_out(nodes, n_jobs)
                return

    def offer(self, subsets: Collection[tuple[int, ...]]) -> None:
        """Put subsets on the board, if they earn it."""
        nodes = self._nodes(len(subsets))
        for node, subset in zip(nodes, subsets, strict=True):
            node[FIXED] = node[LOW] = node[HIGH] = len(subset)
            node[HEAD : HEAD + len(subset)] = subset
        while len(nodes):
            nodes = self._advance(nodes)

    def run(self, board: Board, space: Space, nodes: Ints, budget: int, *, seeding: bool = False) -> Ints:
        """One slice. Return the nodes that are left."""
        space.stack[: len(nodes)], space.meter[TOP] = nodes, len(nodes)
        ENGINE.run(self.problem, board, space, budget=budget, seeding=seeding)
        return space.stack[: space.meter[TOP]]

    def _nodes(self, count: int) -> Ints:
        return np.zeros((count, self.space.stack.shape[1]), np.intp)

    def _is_ready(self) -> bool:
        due = ENGINE.is_due(self.problem, self.max_size)
        return not due or ENGINE.compile(self.problem, self.board, self.space, self.watch)

    def _advance(self, nodes: Ints) -> Ints:
        kept = max(0, len(nodes) - self.space.room)
        return np.concatenate([nodes[:kept], self.run(self.board, self.space, nodes[kept:], _FIRST_BUDGET)])

    def _share_out(self, nodes: Ints, n_jobs: int) -> None:
        members, scores, ceilings = self.board
        losses = scores[..., LOSS]
        if ((losses > 0) & (losses < _NEAR_ROUNDING)).any():
            n_jobs = 1
        pool = _Pool(nodes, n_jobs, self.space)
        boards = [Board(members.copy(), scores.copy(), ceilings) for _ in range(n_jobs - 1)]
        spaces = [new_space(self.problem, self.max_size, self.space.hungry) for _ in boards]
        with ThreadPoolExecutor(n_jobs) as executor:
            try:
                helpers = [
                    executor.submit(self._work, pool, *own) for own in zip(boards, spaces, strict=True)
                ]
                self._work(pool, self.board, self.space)
            finally:
                pool.close()
        self.space.hungry[0] = 0
        for helper, board in zip(helpers, boards, strict=True):
            helper.result()
            self.offer(board.entries().keys() - self.board.entries().keys())

    def _work(self, pool: "_Pool", board: Board, space: Space) -> None:
        budget = _FIRST_BUDGET
        try:
            while (nodes := pool.take()) is not None:
                # Short slices come first, since the nodes that a slice puts off hold the best early finds.
                budget = min(2 * budget, _BUDGET)
                pool.give_back(self.run(board, space, nodes, budget))
                if board is self.board and pool.is_open() and not self.watch.tick(pool.progress()):
                    return
        finally:
            pool.close()


class _Pool:
    """The nodes that wait for a thread."""

    def __init__(self, nodes: Ints, n_jobs: int, space: Space) -> None:
        self.nodes, self._n_jobs, self._room, self._hungry = nodes, n_jobs, space.room, space.hungry
        self._taken: dict[int, Ints] = {}
        self._turn = threading.Condition()
        self._closed, self._most_left, self._done = False, 1.0, 0.0

    def is_open(self) -> bool:
        with self._turn:
            return not self._closed and bool(len(self.nodes) or self._taken)

    def take(self) -> Ints | None:
        """A thread's next nodes, or None at the end. After a short wait it gets none, to hear the clock."""
        with self._turn:
            if not len(self.nodes) and self.is_open():
                self._hungry[0] = 1
                self._turn.wait(0.1)
            if not self.is_open():
                return None
            kept = len(self.nodes) - min(-(-len(self.nodes) // self._n_jobs), self._room)
            self.nodes, taken = self.nodes[:kept], self.nodes[kept:]
            if len(taken):
                self._taken[threading.get_ident()] = taken
            return taken

    def give_back(self, nodes: Ints) -> None:
        with self._turn:
            self._taken.pop(threading.get_ident(), None)
            self.nodes = np.concatenate([self.nodes, nodes])
            if len(self.nodes) or not self._taken:
                self._hungry[0] = self._closed
                self._turn.notify_all()

    def close(self) -> None:
        with self._turn:
            self._closed, self._hungry[0] = True, 1
            self._turn.notify_all()

    def progress(self) -> float:
        """A rough measure, which takes the work in a node to be the cube root of its number of subsets."""
        with self._turn:
            nodes = np.concatenate([part[:, :HEAD] for part in (self.nodes, *self._taken.values())])
        free = nodes[:, FREE] + 1.0
        share = np.clip((nodes[:, HIGH] - nodes[:, FIXED]) / free, 1e-9, 0.5)
        log_count = -free * (share * np.log(share) + (1 - share) * np.log1p(-share))
        left = float(np.exp(np.minimum(log_count / 3, 600)).sum())
        self._most_left = max(self._most_left, left)
        self._done = max(self._done, 1 - left / self._most_left)
        return self._done
