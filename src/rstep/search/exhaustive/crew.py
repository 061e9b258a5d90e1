"""Runs a search in slices of some hundredths of a second, on one thread or several.

A slice takes some nodes from a common pool and gives back those it did not finish. Each thread keeps its own
board, and they share only the ceilings.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rstep.arrays import Ints
from rstep.search.exhaustive.compiler import ENGINE
from rstep.search.exhaustive.state import FIXED, FREE, HEAD, HIGH, LOW, TOP, Board, Problem, Space, new_space
from rstep.search.watch import Watch

_FIRST_BUDGET = 500_000
_BUDGET = 50_000_000


class Crew:
    def __init__(self, problem: Problem, board: Board, watch: Watch) -> None:
        self.problem, self.board, self.watch = problem, board, watch
        self.max_size = len(board.ceilings) - 1
        self.space = new_space(problem, self.max_size, np.zeros(1, np.intp))
        self._pool = self.space.stack[:0]
        self._stopped = False

    def search(self, columns: Ints, n_jobs: int) -> list[Board]:
        """Search the subsets of some columns. Return the boards of the threads that helped this one."""
        root = np.zeros((1, self.space.stack.shape[1]), np.intp)
        root[0, : HEAD + len(columns)] = [0, len(columns), len(columns), 1, self.max_size, *columns.tolist()]
        rows, count = len(self.problem.system), len(columns)
        step_work = rows * count * (min(rows, count) if self.max_size > 3 else 1) + count**2 * self.max_size
        on_time = self._ready(step_work)
        self._slice(self.board, self.space, root, _FIRST_BUDGET, seeding=True)
        self._pool = root
        while on_time and len(self._pool):
            compiled = ENGINE.compiled is not None
            self._pool = self._advance(self._pool)
            if len(self._pool):
                on_time = self.watch.tick(0.0) and self._ready(0)
                if on_time and compiled:
                    return self._share_out(n_jobs)
        return []

    def offer(self, subsets: list[tuple[int, ...]]) -> None:
        """Put subsets on this thread's board, if they earn it."""
        nodes = np.zeros((len(subsets), self.space.stack.shape[1]), np.intp)
        for node, subset in zip(nodes, subsets, strict=True):
            node[[FIXED, LOW, HIGH]], node[HEAD : HEAD + len(subset)] = len(subset), subset
        while len(nodes):
            nodes = self._advance(nodes)

    def _ready(self, step_work: int) -> bool:
        return not ENGINE.is_due(step_work) or ENGINE.compile(
            self.problem, self.board, self.space, self.watch
        )

    def _slice(self, board: Board, space: Space, nodes: Ints, budget: int, seeding: bool = False) -> Ints:
        space.stack[: len(nodes)], space.meter[TOP] = nodes, len(nodes)
        ENGINE.run(self.problem, board, space, seeding, budget)
        return space.stack[: space.meter[TOP]]

    def _advance(self, nodes: Ints) -> Ints:
        kept = max(0, len(nodes) - len(self.space.stack) // 4)
        return np.concatenate(
            [nodes[:kept], self._slice(self.board, self.space, nodes[kept:], _FIRST_BUDGET)]
        )

    def _share_out(self, n_jobs: int) -> list[Board]:
        self._turn, self._busy, self._jobs, self._most_left = threading.Condition(), {}, n_jobs, 0.0
        members, scores, ceilings = self.board
        boards = [Board(members.copy(), scores.copy(), ceilings) for _ in range(n_jobs - 1)]
        with ThreadPoolExecutor(n_jobs) as executor:
            try:
                helpers = [
                    executor.submit(
                        self._work, board, new_space(self.problem, self.max_size, self.space.hungry)
                    )
                    for board in boards
                ]
                self._work(self.board, self.space)
            finally:
                self._stop()
        for helper in helpers:
            helper.result()
        return boards

    def _stop(self) -> None:
        with self._turn:
            self._stopped, self.space.hungry[0] = True, 1
            self._turn.notify_all()

    def _work(self, board: Board, space: Space) -> None:
        budget = _FIRST_BUDGET
        try:
            while (nodes := self._take(id(space))) is not None:
                budget = min(2 * budget, _BUDGET)
                left = self._slice(board, space, nodes, budget) if len(nodes) else nodes
                with self._turn:
                    self._pool = np.concatenate([self._pool, left])
                    del self._busy[id(space)]
                    if len(self._pool) or not self._busy:
                        space.hungry[0] = 0
                        self._turn.notify_all()
                if space is self.space and not self.watch.tick(self._progress()):
                    return
        finally:
            self._stop()

    def _take(self, worker: int) -> Ints | None:
        """A thread's next nodes, or None at the end. There may be none yet, so that the clock is still heard."""
        with self._turn:
            if not len(self._pool) and self._busy and not self._stopped:
                self.space.hungry[0] = 1
                self._turn.wait(0.1)
            if self._stopped or not (len(self._pool) or self._busy):
                return None
            share = min(-(-len(self._pool) // self._jobs), len(self.space.stack) // 4)
            kept = len(self._pool) - share
            self._pool, self._busy[worker] = self._pool[:kept], self._pool[kept:]
            return self._busy[worker]

    def _progress(self) -> float:
        """A rough measure: the work in a node is taken to be the cube root of its number of subsets."""
        with self._turn:
            nodes = np.concatenate([part[:, :HEAD] for part in (self._pool, *self._busy.values())])
        free = nodes[:, FREE] + 1.0
        share = np.clip((nodes[:, HIGH] - nodes[:, FIXED]) / free, 1e-9, 0.5)
        log_count = -free * (share * np.log(share) + (1 - share) * np.log1p(-share))
        left = float(np.exp(np.minimum(log_count / 3, 600)).sum())
        self._most_left = max(self._most_left, left, 1.0)
        return 1 - left / self._most_left
