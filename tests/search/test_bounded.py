"""The branch and bound over terms, against fitting every legal model."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest

from rstep.errors import FitError
from rstep.fit.families import Binomial, Gamma, Gaussian, InverseGaussian, NegativeBinomial, Poisson
from rstep.fit.leastsq import LeastSquares
from rstep.fit.links import LINKS
from rstep.fit.records import Response
from rstep.fit.solve import Huber, solve
from rstep.search.bounded import best_groups
from rstep.search.watch import Watch

KINDS = {
    "linear": None,
    "huber": Huber(0.8, 1.345),
    "logit": Binomial(LINKS["logit"]),
    "probit": Binomial(LINKS["probit"]),
    "cloglog": Binomial(LINKS["cloglog"]),
    "poisson": Poisson(LINKS["log"]),
    "gamma": Gamma(LINKS["inverse"]),
    "gamma-log": Gamma(LINKS["log"]),
    "inverse-gaussian": InverseGaussian(LINKS["1/mu^2"]),
    "gaussian-log": Gaussian(LINKS["log"]),
    "negbin": NegativeBinomial(LINKS["log"]),
    "negbin-fixed": NegativeBinomial(LINKS["log"], theta=2.0),
}


class Problem(NamedTuple):
    x: np.ndarray
    forced: list[int]
    groups: list[tuple[int, ...]]
    margins: list[tuple[int, ...]]


def assemble(blocks, margins=None, forced=None):
    n = len(blocks[0])
    forced = np.ones((n, 1)) if forced is None else forced
    blocks = [block.reshape(n, -1) for block in blocks]
    ends = np.cumsum([forced.shape[1], *(block.shape[1] for block in blocks)]).tolist()
    groups = [tuple(range(ends[i], ends[i + 1])) for i in range(len(blocks))]
    return Problem(np.hstack([forced, *blocks]), list(range(ends[0])), groups, margins or [()] * len(blocks))


def dummies(rng, n, levels):
    return np.eye(levels)[rng.integers(levels, size=n)][:, 1:]


def random_problem(rng, n, mains, products, *, aliased=False, intercept=True):
    common = rng.normal(size=(n, 1))
    blocks = [
        dummies(rng, n, rng.integers(2, 5)) if rng.random() < 0.4 else rng.normal(size=(n, 1)) + common
        for _ in range(mains)
    ]
    if aliased:
        blocks[-1] = blocks[0].copy() if rng.random() < 0.5 else blocks[0][:, :1] - 2 * blocks[1][:, :1]
        blocks[2] = np.hstack([blocks[2], blocks[1][:, :1]]) if rng.random() < 0.7 else np.ones((n, 1))
    pairs = list(combinations(range(mains), 2))
    margins = [()] * mains + [pairs[i] for i in rng.permutation(len(pairs))[:products]]
    blocks += [blocks[i][:, :, None] * blocks[j][:, None] for i, j in margins[mains:]]
    return assemble(blocks, margins, np.ones((n, int(intercept) + (aliased and intercept))))


def random_response(rng, x, name, *, extras=False):
    n = len(x)
    signal = x @ (rng.normal(size=x.shape[1]) * (rng.random(x.shape[1]) < 0.4))
    signal = (signal - signal.mean()) / (signal.std() + 0.1)
    if name in ("linear", "huber"):
        y = signal + rng.standard_t(3, size=n)
    elif name in ("logit", "probit", "cloglog"):
        y = 1.0 * (signal + rng.logistic(size=n) > 0)
    elif name in ("poisson", "negbin", "negbin-fixed"):
        y = 1.0 * rng.poisson(np.exp(0.5 + 0.5 * signal) * rng.gamma(2, 0.5, size=n))
    else:
        y = np.exp(0.2 * np.tanh(signal)) * rng.gamma(20, 0.05, size=n)
    if not extras:
        return Response(y)
    return Response(y, None if name == "huber" else 1.0 * rng.integers(1, 4, size=n), 0.1 * rng.random(n))


def every_model(problem, response, kind, max_size):
    """Each legal model's size and loss."""
    x, forced, groups, margins = problem

    def columns(model):
        return x[:, forced + [column for i in model for column in groups[i]]]

    def rank(model):
        part = columns(model)
        return LeastSquares(part, response.y).move_to(range(part.shape[1])).rank if part.size else 0

    subsets = (model for k in range(len(groups) + 1) for model in combinations(range(len(groups)), k))
    ranks = {model: rank(model) for model in subsets if all(set(margins[i]) <= set(model) for i in model)}
    found = {}
    for model, full in ranks.items():
        lesser = (tuple(i for i in model if i != gone) for gone in model)
        if 0 < full - ranks[()] <= max_size and all(ranks.get(other, -1) < full for other in lesser):
            try:
                fitted = solve(columns(model), response, kind).fitted
            except FitError:
                continue
            profiled = isinstance(kind, NegativeBinomial) and kind.theta is None
            found[model] = full - ranks[()], fitted.misfit if profiled else fitted.loss
    return found


def search(problem, response, kind, max_size=99, nbest=1, watch=None):
    x, forced, groups, margins = problem
    shape = {"forced": forced, "groups": groups, "margins": margins}
    return best_groups(x, response, kind, **shape, max_size=max_size, nbest=nbest, watch=watch or Watch())


def check(problem, response, kind, max_size=99, nbest=1):
    truth = every_model(problem, response, kind, max_size)
    found = search(problem, response, kind, max_size, nbest)
    expected = []
    for size in sorted({size for size, _ in truth.values()}):
        expected += sorted((s, loss) for s, loss in truth.values() if s == size)[:nbest]
    assert len({subset.columns for subset in found}) == len(found)
    assert [truth[subset.columns][0] for subset in found] == [size for size, _ in expected]
    close = pytest.approx([loss for _, loss in expected], rel=1e-9 if kind is None else 1e-6, abs=2e-6)
    assert [subset.loss for subset in found] == close
    assert [truth[subset.columns][1] for subset in found] == close
    return found


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("aliased", [False, True])
def test_every_loss_matches_enumeration(name, aliased):
    rng = np.random.default_rng([aliased, len(name)])
    problem = random_problem(rng, 120, 4, 3, aliased=aliased)
    check(problem, random_response(rng, problem.x, name, extras=aliased), KINDS[name], nbest=2)


@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    name = ["linear", "linear", "huber", "poisson"][seed % 4]
    n = rng.choice([9, 25, 80] if name != "poisson" else [60, 100])
    problem = random_problem(rng, n, 5, 3, aliased=rng.random() < 0.5, intercept=rng.random() < 0.7)
    response = random_response(rng, problem.x, name, extras=rng.random() < 0.5)
    check(problem, response, KINDS[name], rng.choice([2, 4, 99]), rng.choice([1, 3]))


def noise_columns(seed, n, count, correlation=0.5):
    rng = np.random.default_rng(seed)
    lags = abs(np.arange(count) - np.arange(count)[:, None])
    return rng, rng.normal(size=(n, count)) @ np.linalg.cholesky(correlation**lags).T


@pytest.mark.parametrize("name", ["linear", "huber", "logit", "gamma-log"])
@pytest.mark.parametrize("correlation", [0, 0.999])
def test_single_columns_match_enumeration(name, correlation):
    rng, x = noise_columns(1, 90, 8, correlation)
    problem = assemble(list(x.T))
    check(problem, random_response(rng, x, name), KINDS[name], nbest=3)


@pytest.mark.parametrize("name", ["linear", "logit"])
def test_bad_scaling_and_near_dependence(name):
    rng, x = noise_columns(2, 100, 8)
    response = random_response(rng, x, name)
    x[:, 5] = x[:, 0] + 1e-5 * x[:, 5]
    x[:, 6] += 1e4
    check(assemble(list((x * 10.0 ** np.arange(-8, 8, 2)).T)), response, KINDS[name], nbest=2)


def test_binomial_trials():
    rng, x = noise_columns(3, 40, 7)
    trials = 1.0 * rng.integers(1, 9, size=40)
    wins = rng.binomial(trials.astype(int), 1 / (1 + np.exp(-x[:, 2])))
    check(assemble(list(x.T)), Response(wins / trials, trials, trials=trials), KINDS["logit"])


def test_few_groups():
    rng = np.random.default_rng(4)
    problem = random_problem(rng, 30, 3, 2, aliased=True)
    check(problem, random_response(rng, problem.x, "huber"), KINDS["huber"], nbest=99)


def test_nothing_to_choose():
    y = Response(np.arange(5.0))
    assert search(Problem(np.ones((5, 1)), [0], [], []), y, None) == []
    assert search(assemble([np.ones(5), np.zeros(5)]), y, None) == []
    assert search(assemble([np.arange(5.0)]), y, None, max_size=0) == []


def test_more_columns_than_rows():
    rng, x = noise_columns(5, 6, 9)
    found = check(assemble(list(x.T)), Response(rng.normal(size=6)), None, nbest=2)
    assert found[-2:] == [((0, 1, 2, 3, 4), 0.0), ((0, 1, 2, 3, 5), 0.0)]


@pytest.mark.parametrize("name", ["logit", "probit", "poisson"])
def test_partial_separation(name):
    rng, x = noise_columns(6, 80, 7)
    response = random_response(rng, x, name)
    x[:, 1], x[:, 4] = np.arange(80) < 5, (np.arange(80) < 5) * rng.random(80)
    response.y[:5] = 0
    check(assemble(list(x.T)), response, KINDS[name], nbest=2)
