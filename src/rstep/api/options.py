"""Checks of the arguments that several functions share."""

import math
import os
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from rstep.errors import OptionError, listed


def choice(name: str, given: Any, allowed: Sequence[str]) -> str:
    """One of `allowed`, in any letter case, and as in R by any start that fits only one."""
    text = given.lower() if isinstance(given, str) else None
    matches = [each for each in allowed if text and each.lower().startswith(text)]
    if len(matches) != 1:
        raise OptionError(f"{name} must be one of {listed(allowed, 10)}, not {given!r}.")
    return matches[0]


def flag(name: str, given: Any) -> bool:
    if not (isinstance(given, Integral | np.bool_) and given in (0, 1)):
        raise OptionError(f"{name} must be True or False, not {given!r}.")
    return bool(given)


def count(name: str, given: Any, least: int) -> int:
    whole = isinstance(given, Integral) or (isinstance(given, Real) and float(given).is_integer())
    if not whole or isinstance(given, bool) or int(given) < least:
        raise OptionError(f"{name} must be a whole number from {least}, not {given!r}.")
    return int(given)


def amount(name: str, given: Any) -> float:
    if not (isinstance(given, Real) and 0 <= float(given) < math.inf):
        raise OptionError(f"{name} must be a number from 0, not {given!r}.")
    return float(given)


def workers(n_jobs: Any) -> int:
    """None is all cores, and a negative number counts back from there, as in joblib."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise OptionError(f"n_jobs must be None, a count, or -1 for all cores, not {n_jobs!r}.")
    if n_jobs is not None and int(n_jobs) > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + int(n_jobs or -1))
