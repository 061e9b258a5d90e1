"""Huber's fit and scale, against MASS::rlm and against the equations that define them."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from rstep.errors import FitError
from rstep.fit.huber import proposal_2
from rstep.fit.records import Response
from rstep.fit.solve import Huber, solve

C = 1.345
# Hald's cement data.
HEAT = Response(
    np.array([78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4])
)
CEMENT = np.column_stack(
    [
        np.ones(13),
        [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10],
        [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68],
        [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8],
        [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12],
    ]
)


def heavy_tailed(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([10, 40, 200])
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2)), np.arange(n) < 2])
    offset = rng.normal(size=n)
    return x, Response(x @ rng.normal(size=4) + offset + rng.standard_cauchy(n), offset=offset)


def test_cement_matches_rlm():
    """rlm(y ~ ., cement, scale.est = "Huber", acc = 1e-13, maxit = 5000)"""
    scale = proposal_2(CEMENT, HEAT, C)
    assert scale == pytest.approx(2.89335960953, rel=1e-10)
    expected = [62.307455502413, 1.551779502284, 0.511152246190, 0.102892844712, -0.143031078161]
    assert solve(CEMENT, HEAT, Huber(scale, C)).coefficients == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("columns", "raic"), [([1, 2], 12.91355), ([1, 3], 86.90334), ([2, 3, 4], 16.66857)])
def test_cement_raic(columns, raic):
    fitted = solve(CEMENT[:, [0, *columns]], HEAT, Huber(2.89335961, C)).fitted
    assert fitted.loss + 2 * fitted.rank == pytest.approx(raic, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scale", [1e-4, 1, 100])
def test_fit_is_the_minimum(seed, scale):
    x, response = heavy_tailed(seed)
    found = solve(x, response, Huber(scale, C))

    def loss(coefficients):
        return 2 * special.huber(C, (response.y - response.offset - x @ coefficients) / scale).sum()

    assert not found.fitted.trouble
    assert found.fitted.loss == pytest.approx(loss(found.coefficients), rel=1e-9)
    assert found.fitted.loss <= optimize.minimize(loss, np.zeros(4)).fun * (1 + 1e-10)
    assert x.T @ np.clip((response.y - found.eta) / scale, -C, C) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("c", [0.7, C, 2.5])
def test_scale_solves_proposal_2(seed, c):
    x, response = heavy_tailed(seed)
    scale = proposal_2(np.column_stack([x, x[:, 1]]), response, c)
    clipped = np.clip((response.y - solve(x, response, Huber(scale, c)).eta) / scale, -c, c)
    inside = integrate.quad(lambda z: z * z * stats.norm.pdf(z), -c, c)[0]
    assert clipped @ clipped == pytest.approx(
        (len(x) - 4) * (inside + 2 * c * c * stats.norm.sf(c)), rel=1e-7
    )


@pytest.mark.parametrize("outliers", [0, 2])
def test_zero_scale_is_an_error(outliers):
    x = np.column_stack([np.ones(30), np.arange(30.0)])
    y = x @ [0.1, 0.3]
    y[10 : 10 + outliers] += 5
    with pytest.raises(FitError, match="scale is zero"):
        proposal_2(x, Response(y), C)
