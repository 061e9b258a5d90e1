"""Eight numbers at a time.

The rows in the search are a few dozen numbers long, too short for the loops that a compiler vectorises by
itself, so the kernels are written on explicit vectors. Here a vector is a NumPy array; `simd` gives each of
these functions its meaning in machine code. A vector may overhang the end of the data, so rows are padded.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rstep.arrays import Floats

LANES = 8


def padded(count: int) -> int:
    """The least whole number of vectors that holds `count` numbers, as a length."""
    return (count + LANES - 1) & -LANES


def load(table: Floats, row: int, start: int) -> Floats:
    return table[row, start : start + LANES].copy()


def store(table: Floats, row: int, start: int, vector: Floats) -> None:
    table[row, start : start + LANES] = vector


def gather(table: Floats, row: int, places: NDArray[Any], start: int) -> Floats:
    """The entries of a row at the next eight `places`."""
    return table[row, places[start : start + LANES]]


def splat(value: float) -> Floats:
    return np.full(LANES, value)


def positions(start: int) -> Floats:
    return np.arange(start, start + LANES, dtype=float)


def if_less(
    left: Floats | float, right: Floats | float, then: Floats | float, other: Floats | float
) -> Floats:
    """`then` in the lanes where `left < right`, and `other` in the rest."""
    return np.where(left < right, then, other)


def root(vector: Floats) -> Floats:
    return np.sqrt(vector)


def largest(vector: Floats) -> float:
    return vector.max()
