"""Least squares on a changing set of columns, by updating one factorisation.

The weighted matrix [X y] is kept rotated, as M = G'[X y] with G orthogonal, so that the first k rows of M
are coordinates in the span of the k columns in the model and the other rows are residuals. Every addition
is then scored from the residual rows. With T the model's own k by k block, W is its inverse: the coefficients
are Wz, where z is the top of the last column, and row j of W is the one direction that is lost when column j
leaves. Every deletion is scored from those rows.

A column enters by a Householder reflection of the residual rows, and leaves by one of the model's rows.
Neither forms X'X. A tall M is first reduced to its triangular factor, after which nothing touches the n rows.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, compress

import numpy as np
from scipy.linalg import blas, lapack

from rstep.arrays import Floats, Ints
from rstep.fit.records import Group, Scores

LM_TOLERANCE = 1e-7
GLM_TOLERANCE = 1e-11
_PANEL = 64
_UPPER = np.tri(_PANEL).T
_CHUNK_CELLS = 1 << 16
_NOISE = 2e-14


def by_width(groups: Sequence[Group]) -> Iterator[tuple[Ints, Ints]]:
    """The positions of the groups of each width, and their columns as one array."""
    widths = list(map(len, groups))
    for count in filter(None, dict.fromkeys(widths)):
        is_wide = list(map(count.__eq__, widths))
        columns = np.fromiter(chain.from_iterable(compress(groups, is_wide)), np.intp)
        yield np.flatnonzero(is_wide), columns.reshape(-1, count)


def _stacked(x: Floats, y: Floats, root: Floats | None, rows: slice, out: Floats) -> Floats:
    out[:, :-1], out[:, -1] = x[rows], y[rows]
    if root is not None:
        out *= root[rows, None]
    return out


def _triangle(x: Floats, y: Floats, root: Floats | None) -> Floats:
    """The R of the weighted [x y], by a QR of one cache-sized chunk of rows after another."""
    count = x.shape[1] + 1
    step = max(_CHUNK_CELLS // count, 4 * count)
    triangle = np.zeros((count, count), order="F")
    for start in range(0, len(y), step):
        chunk = np.empty((min(step, len(y) - start), count), order="F")
        _stacked(x, y, root, slice(start, start + step), chunk)
        block = min(count, 8 if count < 200 else 32)
        triangle = lapack.dtpqrt(0, block, triangle, chunk, overwrite_a=True, overwrite_b=True)[0]
    return np.ascontiguousarray(triangle)


class LeastSquares:
    """A column is aliased, as in R, when less than `tolerance` of its norm is left by the columns before it.

    `expected` is about how many columns will enter, which decides whether reducing the rows pays.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        weights: Floats | None = None,
        *,
        tolerance: float = LM_TOLERANCE,
        expected: int | None = None,
    ) -> None:
        rows, count = x.shape
        root = None if weights is None else np.sqrt(weights)
        if rows > count + 1 and (expected is None or 32 * (expected + 4) > count):
            self.rotated = _triangle(x, y, root)
        else:
            self.rotated = _stacked(x, y, root, slice(None), np.empty((rows, count + 1)))
        self.norms = np.sqrt(np.einsum("ij,ij->j", self.rotated, self.rotated))
        self.floors = np.maximum(tolerance * self.norms, np.finfo(float).tiny)
        self.tolerance = tolerance
        self.basis: list[int] = []
        self.aliased: list[int] = []
        self.inverse: Floats = np.empty((0, 0))
        self._measured: tuple[int, Floats, Floats] | None = None

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def effects(self) -> Floats:
        return self.rotated[: self.rank, -1]

    @property
    def residuals(self) -> Floats:
        """What the model leaves of every column and of y, in rotated coordinates."""
        return self.rotated[self.rank :]

    @property
    def coefficients(self) -> Floats:
        return self.inverse @ self.effects

    @property
    def noise(self) -> float:
        """The RSS that rounding alone would leave."""
        return (_NOISE * (self.norms[-1] + abs(self.coefficients) @ self.norms[self.basis])) ** 2

    @property
    def rss(self) -> float:
        """Exactly 0 for a perfect fit."""
        left = self.residuals[:, -1]
        rss = float(left @ left)
        return rss if rss > self.noise else 0.0

    def move_to(self, columns: Sequence[int]) -> "LeastSquares":
        wanted = set(columns)
        gone = [column for column in self.basis if column not in wanted]
        if gone:
            self._measured = None
        if len(gone) > 8 + self.rank // 8 or not all(map(self._leave, gone)):
            self.basis, self.inverse = [], np.empty((0, 0))
        present = set(self.basis)
        self.aliased = []
        waiting = [column for column in columns if column not in present]
        while waiting:
            waiting = self._enter(waiting)
        return self

    def _leave(self, column: int) -> bool:
        """Take a column out, unless it is so collinear that W is better computed afresh."""
        place, rank = self.basis.index(column), self.rank
        v = self.inverse[place].copy()
        length = np.sqrt(v @ v)
        if length * self.norms[column] > 1e4:
            return False
        v[-1] += np.copysign(length, v[-1])
        v *= np.sqrt(2 / (v @ v))
        top = self.rotated[:rank]
        blas.dger(-1.0, v @ top, v, a=top.T, overwrite_a=True)
        inverse = blas.dger(-1.0, v, self.inverse @ v, a=self.inverse.T, overwrite_a=True).T
        self.inverse = np.concatenate([inverse[:place, :-1], inverse[place + 1 :, :-1]])
        del self.basis[place]
        self.rotated[rank - 1, self.basis] = 0
        return True

    def _enter(self, waiting: list[int]) -> list[int]:
        """Bring in a panel of columns, up to the first that is aliased. Returns those still waiting."""
        rank, below = self.rank, self.residuals
        panel = np.array(waiting[:_PANEL])
        block = below[:, panel]
        spent = np.sqrt(np.einsum("ij,ij->j", block, block)) < self.floors[panel]
        if spent.any():
            self.aliased += panel[spent].tolist()
            return panel[~spent].tolist() + waiting[_PANEL:]
        packed, tau = lapack.dgeqrf(block)[:2]
        sound = abs(packed.diagonal()) >= self.floors[panel[: len(tau)]]
        count = len(tau) if sound.all() else max(1, int(sound.argmin()))
        entering = waiting[:count]
        work = _PANEL * (below.shape[1] + 2 * _PANEL) if count > 1 else below.shape[1]
        lapack.dormqr("R", "N", packed[:, :count], tau[:count], below.T, work, overwrite_c=True)
        corner = lapack.dtrtri(packed[:count, :count] * _UPPER[:count, :count])[0]
        inverse = np.zeros((rank + count, rank + count))
        inverse[:rank, :rank], inverse[rank:, rank:] = self.inverse, corner
        inverse[:rank, rank:] = -self.inverse @ (self.rotated[:rank, entering] @ corner)
        self.inverse = inverse
        self.basis += entering
        return waiting[count:]

    def leaving(self, columns: Ints) -> Floats:
        """For each row of `columns`, the orthonormal directions that go with them, padded with zeros."""
        place = np.full(len(self.norms), -1)
        place[self.basis] = np.arange(self.rank)
        if self.aliased:
            return np.array([self._leaving_with_aliases(group, place[group]) for group in columns])
        rows = self.inverse[place[columns]]
        if columns.shape[1] == 1:
            return rows / np.sqrt(np.einsum("gdk,gdk->gd", rows, rows))[..., None]
        return np.linalg.qr(rows.transpose(0, 2, 1))[0].transpose(0, 2, 1)

    def _leaving_with_aliases(self, group: Ints, places: Ints) -> Floats:
        """An aliased column that stays behind takes over any direction that it has a share in."""
        lost = np.linalg.qr(self.inverse[places[places >= 0]].T)[0].T
        staying = np.setdiff1d(self.aliased, group)
        if len(staying) and len(lost):
            turn, shares, _ = np.linalg.svd(lost @ self.rotated[: self.rank, staying] / self.floors[staying])
            lost = turn[:, np.sum(shares >= 1) :].T @ lost
        return np.vstack([lost, np.zeros((len(group) - len(lost), self.rank))])

    def _profile(self) -> tuple[Floats, Floats]:
        """The sum of squares of each column's residuals, and their product with those of y.

        While columns only enter, the rows that they took are subtracted, for as long as that loses few digits.
        """
        if self._measured is not None:
            rank, squares, products = self._measured
            taken = self.rotated[rank : self.rank]
            left = squares - np.einsum("ij,ij->j", taken, taken)
            worn = left < 0.01 * squares
            worn[self.basis] = False
            if not worn.any():
                left[self.basis] = 0
                return left, products - taken[:, -1] @ taken
        below = self.residuals
        self._measured = self.rank, np.einsum("ij,ij->j", below, below), below[:, -1] @ below
        return self._measured[1:]

    def entering(self, columns: Ints) -> tuple[Floats, Floats]:
        """For each row of `columns`, the matrix that makes their residuals orthonormal, and y's effects on those.

        The matrix has a row of zeros for each aliased column.
        """
        below, (groups, count) = self.residuals, columns.shape
        if count == 1:
            squares, products = self._profile()
            lengths = np.sqrt(squares[columns])
            mixing = np.divide(1, lengths, out=np.zeros((groups, 1)), where=lengths >= self.floors[columns])
            return mixing[..., None], mixing * products[columns]
        mixing, effects = np.zeros((groups, count, count)), np.zeros((groups, count))
        for i, group in enumerate(columns):
            inner = LeastSquares(below[:, group], below[:, -1], expected=-4)
            inner.floors = self.floors[group]
            inner.move_to(range(count))
            mixing[i][np.ix_(inner.basis, inner.basis)] = inner.inverse.T
            effects[i, inner.basis] = inner.effects
        return mixing, effects

    def added_directions(self, columns: Ints, mixing: Floats, x: Floats, basis: Floats) -> Floats:
        """The directions of `entering` on the rows of any `x`, given the model's `directions` on them."""
        shares = self.rotated[: self.rank, columns.ravel()].T
        return mixing @ (x.T[columns] - (shares @ basis).reshape(*columns.shape, len(x)))

    def directions(self, x: Floats) -> Floats:
        """The model's orthonormal directions, each as a row, on the rows of any `x`."""
        return self.inverse.T @ x.T[self.basis]

    def drops(self, groups: Sequence[Group]) -> Scores:
        rank, rss = np.full(len(groups), self.rank), np.full(len(groups), self.rss)
        for chosen, columns in by_width(groups):
            lost = self.leaving(columns)
            rank[chosen] -= lost.any(axis=2).sum(axis=1)
            rss[chosen] += ((lost @ self.effects) ** 2).sum(axis=1)
        return Scores(rank, np.where(rss > self.noise, rss, 0.0))

    def adds(self, groups: Sequence[Group]) -> Scores:
        now = self.rss
        rank, rss = np.full(len(groups), self.rank), np.full(len(groups), now)
        for chosen, columns in by_width(groups):
            mixing, effects = self.entering(columns)
            rank[chosen] += mixing.any(axis=2).sum(axis=1)
            rss[chosen] -= (effects**2).sum(axis=1)
            for i in np.flatnonzero(rss[chosen] < 1e-4 * now):  # The subtraction has lost too many digits.
                left = self.residuals[:, -1] - self.residuals[:, columns[i]] @ (effects[i] @ mixing[i])
                rss[chosen[i]] = left @ left
        return Scores(rank, np.where(rss > self.noise, rss, 0.0))
