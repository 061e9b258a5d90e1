"""What a new process pays, and the memory of a large search."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np

from benchmarks.cases import million
from rstep import lm, step

_TIMED = """
import time, warnings; warnings.simplefilter("ignore"); start = time.perf_counter()
import rstep
{setup}
{call}
print(time.perf_counter() - start)
"""
_LARGE = "from benchmarks.data import *; d = simulate(np.random.default_rng(1), 200, 40, true=0)"
_CALLS = {
    "`import rstep`": ("", ""),
    "... and `step` on swiss": (
        "",
        "rstep.step('Fertility ~ .', data=rstep.datasets.load('swiss'), trace=0)",
    ),
    "... and `regsubsets` on Hitters": (
        "",
        "rstep.regsubsets('Salary ~ .', rstep.datasets.load('Hitters'), nvmax=19)",
    ),
    "... and `regsubsets` on 40 columns": (_LARGE, "rstep.regsubsets('y ~ .', d, nvmax=40)"),
}


def _seconds(setup, call, cache):
    code = _TIMED.format(setup=setup, call=call)
    return float(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache})
    )


def report():
    print("| In a new process | Empty compilation cache | Filled |\n|---|--:|--:|")
    for name, (setup, call) in _CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            print(f"| {name} | {_seconds(setup, call, cache):.2f} s | {_seconds(setup, call, cache):.2f} s |")
    data = million(np.random.default_rng(1))
    tracemalloc.start()
    step(lm("y ~ .", data), trace=0)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"\nPeak memory of `step` at 1,000,000 x 50: {peak / (len(data) * 50 * 8):.1f} times the matrix.")
