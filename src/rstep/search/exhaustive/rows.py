"""Kernels on the rows of a table: Householder QR, back substitution and sorting."""

from math import copysign, sqrt

from rstep.arrays import Floats, Ints
from rstep.fit.leastsq import LM_TOLERANCE
from rstep.search.exhaustive.lanes import LANES, gather, if_less, load, padded, positions, splat, store
from rstep.search.exhaustive.state import (
    KEYS,
    LENGTHS,
    NOISE,
    PRODUCTS,
    RANKS,
    SOLUTION,
    SQUARES,
    SUMS,
    Problem,
)


def combine(out: Floats, row: int, table: Floats, column: int, first: int, last: int, count: int) -> None:
    """Over rows `first` to `last` of a table, the products of one column with each of the first `count`."""
    for j in range(0, count, LANES):
        total = splat(0.0)
        for i in range(first, last):
            total = total + table[i, column] * load(table, i, j)
        store(out, row, j, total)


def profile(table: Floats, rank: int, y: int, scratch: Floats) -> None:
    """What is left of each column below row `rank`: its SQUARES, and its PRODUCTS with column `y`."""
    for j in range(0, y + 1, LANES):
        squares = products = splat(0.0)
        for i in range(rank, len(table)):
            cells = load(table, i, j)
            squares = squares + cells * cells
            products = products + table[i, y] * cells
        store(scratch, SQUARES, j, squares)
        store(scratch, PRODUCTS, j, products)


def reflect(table: Floats, rank: int, y: int, scratch: Floats) -> float:
    """Clear column `rank` below the diagonal, carrying the columns up to `y` along. Return its length."""
    combine(scratch, SUMS, table, rank, rank, len(table), y + 1)
    length = sqrt(scratch[SUMS, rank])
    if length < 1e-100:
        return 0.0
    pivot = copysign(length, table[rank, rank])
    head = table[rank, rank] + pivot
    # From the right, so that the column which defines the reflection is the last to change.
    for j in range(y & -LANES, (rank & -LANES) - 1, -LANES):
        top = load(table, rank, j)
        share = (load(scratch, SUMS, j) + pivot * top) * (1 / (pivot * head))
        store(table, rank, j, top - head * share)
        for i in range(rank + 1, len(table)):
            cells = load(table, i, j) - table[i, rank] * share
            store(table, i, j, if_less(rank, positions(j), cells, 0.0))
    return length


def pad(problem: Problem, columns: Ints, count: int) -> None:
    """Follow a list of columns with y, to the end of a vector."""
    for j in range(count, padded(count + 1)):
        columns[j] = len(problem.norms) - 1


def project(problem: Problem, columns: Ints, fixed: int, count: int, table: Floats, scratch: Floats) -> bool:
    """Copy `count` columns and y into a table, and project out the first `fixed`, which are put in order.

    Return whether those have full rank by R's rule.
    """
    for i in range(fixed):
        j = i
        while j and columns[j - 1] > columns[j]:
            columns[j - 1], columns[j] = columns[j], columns[j - 1]
            j -= 1
    pad(problem, columns, count)
    for i in range(len(table)):
        for j in range(0, count + 1, LANES):
            store(table, i, j, gather(problem.system, i, columns, j))
    for i in range(fixed):  # noqa: SIM110
        if reflect(table, i, count, scratch) < LM_TOLERANCE * problem.norms[columns[i]]:
            return False
    return True


def exchange(table: Floats, columns: Ints, one: int, other: int) -> None:
    columns[one], columns[other] = columns[other], columns[one]
    for i in range(len(table)):
        table[i, one], table[i, other] = table[i, other], table[i, one]


def factor(
    problem: Problem, columns: Ints, fixed: int, count: int, limit: int, table: Floats, scratch: Floats
) -> int:
    """Carry a profiled projection on through the free columns, largest first, until only noise is left.

    Return the rank, or `limit` if that comes first. LENGTHS keeps, by column, the SQUARES at the start.
    """
    for j in range(fixed, count):
        scratch[LENGTHS, columns[j]] = scratch[SQUARES, j]
    for rank in range(fixed, limit):
        best, most = -1, 0.0
        for j in range(rank, count):
            if scratch[SQUARES, j] > max(most, (NOISE * problem.norms[columns[j]]) ** 2):
                best, most = j, scratch[SQUARES, j]
        if best < 0:
            return rank
        exchange(table, columns, rank, best)
        reflect(table, rank, count, scratch)
        profile(table, rank + 1, count, scratch)
    return limit


def solve(table: Floats, rank: int, y: int, scratch: Floats) -> None:
    """The SOLUTION of the triangular system in the first `rank` rows."""
    for i in range(rank - 1, -1, -1):
        left = table[i, y]
        for j in range(i + 1, rank):
            left -= table[i, j] * scratch[SOLUTION, j]
        scratch[SOLUTION, i] = left / table[i, i]


def sort_keys(scratch: Floats, count: int, order: Ints) -> None:
    """The `order` of the first `count` KEYS, smallest first, padded with zeros. No key may be NaN.

    Counting the smaller keys is quadratic, but it has no branches to mispredict.
    """
    for j in range(0, count, LANES):
        keys, ranks = load(scratch, KEYS, j), splat(0.0)
        for i in range(count):
            ranks = if_less(scratch[KEYS, i], keys, ranks + 1.0, ranks)
        store(scratch, RANKS, j, ranks)
    for j in range(padded(count)):
        order[j] = -1 if j < count else 0
    for j in range(count):
        rank = int(scratch[RANKS, j])
        while order[rank] >= 0:
            rank += 1
        order[rank] = j
