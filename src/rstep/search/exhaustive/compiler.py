"""When and how the kernels are compiled.

They are plain functions, and a small search is over before numba could even be imported. So a process
interprets them until that has cost about as much as the alternative, and from then on runs machine code.
"""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from inspect import getmembers, isfunction
from pathlib import Path
from time import thread_time
from typing import Any

import numpy as np

from rstep.search.exhaustive import board, drops, inverse, lanes, rows, screen, tree
from rstep.search.exhaustive.state import BUDGET, Board, Problem, Space
from rstep.search.watch import Watch

Kernel = Callable[[Problem, Board, Space, bool], None]

_INTERPRETED_SECONDS = 0.5
_INTERPRETED_SEARCHES = 10
_INTERPRETED_BUDGET = 20_000
_INTERPRETED_SEED_WORK = 3_000_000
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = (lanes.padded, rows.sort_keys, inverse.drop, screen._has_pair, screen._has_triple)


@cache
def _dispatcher() -> Any:
    import numba
    from numba.extending import register_jitable

    from rstep.search.exhaustive import simd

    simd.install()
    functions = [lanes.padded]
    for module in (rows, board, screen, inverse, drops, tree):
        functions += [f for _, f in getmembers(module, isfunction) if f.__module__ == module.__name__]
    for function in functions:
        register_jitable(forceinline=function in _INLINED, **_OPTIONS)(function)

    # numba notices a change only in the entry point's own file and closure.
    sources = sorted(Path(__file__).parent.glob("*.py"))
    version = int(sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12], 16)

    def entry(problem: Problem, scores: Board, space: Space, seeding: bool) -> int:
        tree.explore(problem, scores, space, seeding)
        return version

    with suppress(RuntimeError):  # There may be no directory to write to.
        return numba.njit(entry, nogil=True, cache=True, **_OPTIONS)
    return numba.njit(entry, nogil=True, **_OPTIONS)


class Engine:
    """Runs `tree.explore`, one way or the other."""

    def __init__(self) -> None:
        self.compiled: Kernel | None = None
        self.seconds, self.searches = 0.0, 0
        self._lock = threading.Lock()
        self._builder: threading.Thread | None = None
        self._error: Exception | None = None

    def run(self, problem: Problem, scores: Board, space: Space, seeding: bool, budget: int) -> None:
        if self.compiled is not None:
            space.meter[BUDGET] = budget
            self.compiled(problem, scores, space, seeding)
            return
        space.meter[BUDGET], start = min(budget, _INTERPRETED_BUDGET), thread_time()
        with np.errstate(all="ignore"):  # Lanes past the end of a row hold anything.
            tree.explore(problem, scores, space, seeding)
        self.seconds += thread_time() - start
        self.searches += seeding

    def is_due(self, step_work: int) -> bool:
        """Whether to stop interpreting, given the work of the search's largest indivisible step."""
        return self.compiled is None and (
            self.seconds > _INTERPRETED_SECONDS
            or self.searches > _INTERPRETED_SEARCHES
            or step_work > _INTERPRETED_SEED_WORK
        )

    def compile(self, problem: Problem, scores: Board, space: Space, watch: Watch) -> bool:
        """Wait for machine code, or return False when the time is up.

        Another thread does the work, so that this one still hears the clock and the keyboard.
        """
        with self._lock:
            if self._builder is None:
                self._builder = threading.Thread(
                    target=self._build, args=(problem, scores, space), daemon=True
                )
                self._builder.start()
        while self._builder.is_alive():
            if not watch.tick(0.0):
                atexit.register(self._builder.join)  # LLVM must not be torn down under the thread.
                return False
            self._builder.join(0.05)
        if self._error is not None:
            raise self._error
        return True

    def _build(self, *arguments: Any) -> None:
        try:
            from numba import typeof

            kernel = _dispatcher()
            signature = tuple(map(typeof, (*arguments, True)))
            with suppress(OSError):  # The code is there even if the disk has no room for it.
                kernel.compile(signature)
            self.compiled = kernel.overloads[signature].entry_point
        except Exception as error:
            self._error = error


ENGINE = Engine()
