"""Warm wall-clock times of whole calls, here and in R."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timed:
    seconds: float
    answer: Any = None
    finished: bool = True


def timed(call, answer=lambda result: None, *, warm_up=True):
    """The median of the calls that fit in two seconds. A trace is printed, to the null device."""
    times = []
    with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if warm_up:
            call()
        while sum(times) < 2 and len(times) < 1000:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        return Timed(statistics.median(times), answer(result))


@dataclass(frozen=True)
class InR:
    """A call on the data `d`. `answer` is an expression of its result `r`."""

    name: str
    package: str
    call: str
    answer: str

    def __call__(self, data, patience):
        if not shutil.which("Rscript"):
            return None
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(path := Path(folder) / "data.csv", index=False, na_rep="NA")
            command = [
                "Rscript",
                Path(__file__).with_name("peer.R"),
                path,
                self.package,
                self.call,
                self.answer,
            ]
            try:
                done = subprocess.run(
                    command, capture_output=True, text=True, timeout=patience + 5, check=False
                )
            except subprocess.TimeoutExpired:
                return Timed(patience, finished=False)
        if done.returncode == 3:  # The package is not installed.
            return None
        if done.returncode:
            raise RuntimeError(done.stderr)
        found = json.loads(done.stdout)
        return Timed(found["seconds"][0], found["answer"])


@dataclass(frozen=True)
class Extrapolated:
    """A peer's time on a smaller job, multiplied by how much more work the real one is."""

    name: str
    smaller: InR
    factor: float

    def __call__(self, data, patience):
        found = self.smaller(data, patience)
        return found and Timed(found.seconds * self.factor)


@dataclass(frozen=True)
class InPython:
    name: str
    call: Any
    answer: Any = lambda result: None
    prepare: Any = lambda data: data

    def __call__(self, data, patience):
        data = self.prepare(data)
        return timed(lambda: self.call(data), self.answer, warm_up=False)
