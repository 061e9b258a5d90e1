"""Keeps BLAS on one thread while rstep works.

A search makes thousands of small matrix calls. NumPy and SciPy each bring a pool of threads that spin while they
wait, so the two pools stall each other, and on a busy machine a call can take fifty times as long.
"""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The setting belongs to the process, so the first call in makes it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._limiter = _libraries().limit(limits=1)
            self._calls += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._limiter.restore_original_limits()


_LIMIT = _Limit()


def one_blas_thread(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def limited(*arguments: P.args, **options: P.kwargs) -> T:
        with _LIMIT:
            return function(*arguments, **options)

    return limited
