"""Stopping the exact search, and when it compiles."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from rstep.search.exhaustive import crew, engine
from tests.search.designs import DESIGNS, Countdown, compiled_only, plain, route, search

__all__ = ["route"]


def assert_true_rows(rows, x, y):
    assert rows
    for columns, loss in rows:
        design = np.column_stack([np.ones(len(y)), x[:, columns]])
        assert loss == pytest.approx(np.linalg.lstsq(design, y, rcond=None)[1][0])


@compiled_only
@pytest.mark.parametrize(("ticks", "n_jobs"), [(0, 1), (4, 1), (4, 3)])
def test_running_out_of_time_leaves_true_rows(route, ticks, n_jobs):
    x, y = plain(np.random.default_rng(0), 90, sigma=50)
    watch = Countdown(ticks)
    assert_true_rows(search(x, y, n_jobs=n_jobs, watch=watch), x, y)
    assert len(watch.fractions) == ticks + 1


def test_running_out_of_time_during_the_compilation(monkeypatch):
    waiting, release = engine.Engine(), threading.Event()
    monkeypatch.setattr(waiting, "_build", lambda *_: release.wait())
    monkeypatch.setattr(crew, "ENGINE", waiting)
    x, y = DESIGNS["dependent"](np.random.default_rng(0), 40)
    try:
        assert search(x, y, watch=Countdown(1)) == []
    finally:
        release.set()


@compiled_only
def test_an_interrupt_stops_every_thread(route):
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        search(*plain(np.random.default_rng(0), 90, sigma=50), n_jobs=3, watch=Countdown(4, interrupt=True))
    assert set(threading.enumerate()) <= before


@compiled_only
def test_progress_only_rises(route):
    watch = Countdown(10**6)
    search(*plain(np.random.default_rng(0), 48, sigma=50), watch=watch)
    assert watch.fractions == sorted(watch.fractions)
    assert 0 == watch.fractions[0] < watch.fractions[-1] <= 1


@compiled_only
def test_numba_waits_for_a_second_search_and_then_loads_its_cache(route):
    script = """
import sys
import numpy as np
from rstep.search.exhaustive import best_subsets, engine
from rstep.search.watch import Watch

system = np.random.default_rng(0).standard_normal((8, 8))
for _ in range(2):
    assert "numba" not in sys.modules
    best_subsets(system, np.full(8, 5.0), max_size=7, nbest=1, watch=Watch(), n_jobs=2)

from rstep.search.exhaustive import native
assert engine.ENGINE.compiled and native._EXPLORE.stats.cache_hits
"""
    subprocess.run([sys.executable, "-c", script], check=True)
