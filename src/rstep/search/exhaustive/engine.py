"""When the kernels are compiled.

They are plain functions, and a small search is over before numba could even be imported. So a process
interprets them until that has cost about as much as the alternative, and from then on runs machine code.
"""

import atexit
import threading
from time import thread_time
from typing import Any

import numpy as np

from rstep.search.exhaustive.state import BUDGET, Board, Problem, Space
from rstep.search.exhaustive.tree import explore
from rstep.search.watch import Watch

_INTERPRETED_BUDGET = 20_000
_LARGEST_INTERPRETED = 40_000
# The seconds and searches of interpreting after which to load cached code, and after which to compile it.
_BEFORE_LOADING = 0.4, 1
_BEFORE_COMPILING = 2.0, 20


class Engine:
    """Runs `tree.explore`, one way or the other."""

    def __init__(self) -> None:
        self.compiled: Any = None
        self._seconds, self._searches = 0.0, 0
        self._lock = threading.Lock()
        self._builder: threading.Thread | None = None
        self._error: Exception | None = None

    def run(self, problem: Problem, board: Board, space: Space, *, budget: int, seeding: bool) -> None:
        if self.compiled is not None:
            space.meter[BUDGET] = budget
            self.compiled(problem, board, space, seeding)
            return
        space.meter[BUDGET], start = min(budget, _INTERPRETED_BUDGET), thread_time()
        with np.errstate(all="ignore"):  # The lanes past the end of a row may hold anything.
            explore(problem, board, space, seeding)
        self._seconds += thread_time() - start

    def count_search(self) -> None:
        self._searches += 1

    def is_due(self, problem: Problem, max_size: int) -> bool:
        """Whether it is time to stop interpreting."""
        if self.compiled is not None:
            return False
        rows, width = problem.system.shape
        if width * (rows + width) * max_size > _LARGEST_INTERPRETED or self._is_past(*_BEFORE_COMPILING):
            return True
        if not self._is_past(*_BEFORE_LOADING):
            return False
        from rstep.search.exhaustive import native

        return native.is_cached()

    def compile(self, problem: Problem, board: Board, space: Space, watch: Watch) -> bool:
        """Wait for machine code, or return False when the time is up.

        Another thread does the work, so that this one still hears the clock and the keyboard.
        """
        with self._lock:
            if self._builder is None:
                builder = threading.Thread(
                    target=self._build, args=(problem, board, space, True), daemon=True
                )
                builder.start()
                self._builder = builder
        while self._builder.is_alive():
            if not watch.tick(0.0):
                atexit.register(self._builder.join)  # LLVM must not be torn down under the thread.
                return False
            self._builder.join(0.05)
        if self._error is not None:
            raise self._error
        return True

    def _is_past(self, seconds: float, searches: int) -> bool:
        return self._seconds > seconds or self._searches > searches

    def _build(self, *arguments: Any) -> None:
        try:
            from rstep.search.exhaustive import native

            self.compiled = native.compile_for(arguments)
        except Exception as error:
            self._error = error


ENGINE = Engine()
