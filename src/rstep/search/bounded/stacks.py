"""Linear algebra on stacks of small matrices, whose vectors are rows."""

import numpy as np

from rstep.arrays import Bools, Floats, Ints


def squares(vectors: Floats) -> Floats:
    return np.einsum("...i,...i->...", vectors, vectors)


def dots(rows: Floats, vector: Floats) -> Floats:
    """Each row's product with its matrix's own vector."""
    return (rows @ vector[..., None])[..., 0]


def combine(amounts: Floats, rows: Floats) -> Floats:
    """One combination of the rows of each matrix."""
    return (amounts[..., None, :] @ rows)[..., 0, :]


def packed(chosen: Bools, padding: int) -> Ints:
    """The positions of the true entries of each row, filled out with `padding` to one length of at least 1."""
    counts = chosen.sum(axis=1)
    places = np.full((len(chosen), counts.max(initial=1)), padding)
    places[np.arange(places.shape[1]) < counts[:, None]] = np.nonzero(chosen)[1]
    return places


def orthonormalise(rows: Floats, floors: Floats) -> tuple[Floats, Bools]:
    """Gram-Schmidt, twice over. A row with less than its floor left is aliased, and becomes zero.

    Returns the directions, and which rows were kept.
    """
    directions, kept = np.empty_like(rows), np.empty(rows.shape[:2], dtype=bool)
    for j in range(rows.shape[1]):
        left, before = rows[:, j], directions[:, :j]
        for _ in range(2 if j else 0):
            left = left - combine(dots(before, left), before)
        length = np.sqrt(squares(left))
        kept[:, j] = length > floors[:, j]
        directions[:, j] = left / np.where(kept[:, j], length, np.inf)[:, None]
    return directions, kept


def whiten(grams: Floats) -> Floats:
    """The inverses of the Cholesky factors, which make the vectors behind each Gram matrix orthonormal."""
    return invert_lower(np.asarray(np.linalg.cholesky(grams), dtype=float))


def invert_lower(lower: Floats) -> Floats:
    """The inverses of lower triangles. NumPy has only the general inverse, which is slower on a large stack."""
    count, order, _ = lower.shape
    if count < 8:
        # An upper triangle is solved without pivoting, so its zeros stay exact.
        return np.asarray(np.linalg.inv(lower.swapaxes(1, 2)), dtype=float).swapaxes(1, 2)
    inverse = np.zeros_like(lower)
    pivots = 1 / np.einsum("bii->bi", lower)
    np.einsum("bii->bi", inverse)[:] = pivots
    scaled = lower * -pivots[..., None]
    for j in range(1, order):
        np.matmul(scaled[:, j, None, :j], inverse[:, :j, :j], out=inverse[:, j, None, :j])
    return inverse


def largest_eigenvalue(correlations: Floats) -> Floats:
    """An upper bound, within a few per cent: Gershgorin's, on the sixteenth power."""
    for _ in range(4):
        correlations = correlations @ correlations
    return np.maximum(abs(correlations).sum(axis=2).max(axis=1), 1) ** (1 / 16)


def independent(rows: Floats) -> Floats:
    """Orthonormal directions, without those that rounding has blurred, so that projections can only be short."""
    return orthonormalise(rows, 1e-6 * np.sqrt(squares(rows)))[0]


def projections(rows: Floats, vectors: Floats, owners: Ints, chosen: Bools) -> Floats:
    """For each entry of `owners`, the projection of that vector on the span of the `chosen` rows of that matrix."""
    result = np.zeros((len(owners), rows.shape[2]))
    classes = np.ceil(np.log2(chosen.sum(axis=1)))  # Like is stacked with like, to save padding.
    for size in np.unique(classes[classes >= 0]):
        some = np.flatnonzero(classes == size)
        places = packed(chosen[some], -1)
        block = rows[owners[some, None], places]
        block[places < 0] = 0
        directions = independent(block)
        result[some] = combine(dots(directions, vectors[owners[some]]), directions)
    return result
