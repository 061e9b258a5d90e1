import numpy as np
import pytest
from numpy.testing import assert_allclose

from rstep.fit.leastsq import LeastSquares


def rss(x, y, columns):
    basis = np.linalg.qr(x[:, columns])[0]
    return np.sum((y - basis @ (basis.T @ y)) ** 2)


@pytest.mark.parametrize("shared", [0, 3, 1e4])
@pytest.mark.parametrize("noise", [1, 1e-4])
def test_additions_equal_refits_along_a_path(shared, noise):
    """Sums of squares are carried from step to step, also where most of a column or of y is used up."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 60)) + shared * rng.normal(size=(40, 1))
    y = x[:, :4] @ [1, -1, 2, -2] + noise * rng.normal(size=40)
    solver, model = LeastSquares(x, y), []
    for move in [*range(12), 5, *range(12, 20), 0, 20]:
        model = [j for j in model if j != move] if move in model else [*model, move]
        others = [j for j in range(60) if j not in model]
        found = solver.move_to(model).adds([(j,) for j in others])
        assert_allclose(found.loss, [rss(x, y, [*model, j]) for j in others], rtol=1e-6)
        assert (found.rank == len(model) + 1).all()
