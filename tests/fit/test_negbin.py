"""The negative binomial with theta estimated, against MASS::glm.nb and against direct maximisation."""

import numpy as np
import pytest
from scipy import optimize, stats

from rstep.fit.families import NegativeBinomial, Poisson
from rstep.fit.links import LINKS
from rstep.fit.negbin import NO_OVERDISPERSION, ProfiledTheta, theta_slopes
from rstep.fit.records import Response
from rstep.fit.solve import solve

FAMILY = NegativeBinomial(LINKS["log"])
COUNTS = Response(np.array([0, 3, 1, 0, 7, 2, 12, 1, 5, 30, 4, 9, 41, 6, 18.0]))
TREND = np.column_stack([np.ones(15), np.arange(1.0, 16)])


def counts(seed, n, theta, level):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    offset = rng.random(n)
    y = rng.poisson(np.exp(level + 0.5 * x[:, 1] + offset) * rng.gamma(theta, 1 / theta, n))
    return x, Response(1.0 * y, 1.0 * rng.integers(1, 4, n), offset)


def test_matches_glm_nb():
    """glm.nb(y ~ seq_along(y), control = glm.control(epsilon = 1e-12))"""
    found = solve(TREND, COUNTS, FAMILY)
    information = theta_slopes(COUNTS, np.exp(found.eta[None]), np.array([found.kind.theta]))[1][0]
    assert found.kind.theta == pytest.approx(1.3805606, rel=1e-6)
    assert information**-0.5 == pytest.approx(0.6253768, rel=1e-4)
    assert found.fitted.misfit == pytest.approx(88.355607645, rel=1e-9)
    assert found.coefficients == pytest.approx([0.0702129, 0.2242784], abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "theta", "level"), [(30, 0.05, 8), (60, 0.3, 1), (200, 2, 0), (100, 30, 5)])
def test_likelihood_is_at_its_maximum(seed, n, theta, level):
    x, response = counts(seed, n, theta, level)

    def misfit(point):
        size, mu = np.exp(point[0]), np.exp(x @ point[1:] + response.offset)
        return -2 * response.weights @ stats.nbinom.logpmf(response.y, size, size / (size + mu))

    best = optimize.minimize(misfit, [np.log(theta), level, 0.5, 0], method="L-BFGS-B", tol=1e-13)
    found = solve(x, response, FAMILY)
    assert not found.fitted.trouble
    assert found.fitted.misfit == pytest.approx(best.fun, rel=1e-7)
    assert found.kind.theta == pytest.approx(np.exp(best.x[0]), rel=1e-3)


@pytest.mark.parametrize("level", [3, 3000])
def test_no_overdispersion_is_poisson_with_a_note(level):
    response = Response(level + np.arange(15.0) % 3)
    fitted = solve(TREND, response, FAMILY).fitted
    assert fitted.trouble == NO_OVERDISPERSION
    assert fitted.misfit == pytest.approx(
        solve(TREND, response, Poisson(FAMILY.link)).fitted.misfit, abs=1e-3
    )


def test_a_batch_has_a_theta_for_each_model():
    x, response = counts(0, 80, 2, 1)
    bases = np.linalg.qr(x)[0].T * np.tri(3)[..., None]
    together = ProfiledTheta(response, FAMILY).minimise(bases).misfit
    assert together == pytest.approx([solve(x[:, :k], response, FAMILY).fitted.misfit for k in (1, 2, 3)])
