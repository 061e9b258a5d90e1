"""The branch and bound over terms, on problems that must not blow up and when time runs out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.linalg import hadamard

from rstep.fit.records import Response
from rstep.search.watch import Watch
from tests.search.test_bounded import (
    KINDS,
    assemble,
    dummies,
    noise_columns,
    random_problem,
    random_response,
    search,
)


class Patience(Watch):
    """Gives up after a number of ticks, so that a search that blows up fails instead of hanging."""

    def __init__(self, ticks):
        super().__init__()
        self.ticks, self.fractions = ticks, []

    def tick(self, fraction_done):
        self.fractions.append(fraction_done)
        self.expired = len(self.fractions) > self.ticks
        return not self.expired


def finish(problem, response, kind, **options):
    watch = Patience(400)
    found = search(problem, response, kind, watch=watch, **options)
    assert not watch.expired
    return found


@pytest.mark.parametrize("name", ["linear", "huber", "logit", "probit"])
def test_perfect_fits_go_to_the_earliest_groups(name):
    x = noise_columns(7, 150, 26)[1]
    signal = x[:, [7, 20, 25]].sum(axis=1)
    y = signal if name in ("linear", "huber") else 1.0 * (signal > 0)
    found = finish(assemble(list(x.T)), Response(y), KINDS[name])
    others = [i for i in range(26) if i not in (7, 20, 25)]
    assert [s.columns for s in found[2:]] == [tuple(sorted([7, 20, 25, *others[:k]])) for k in range(24)]
    assert max(s.loss for s in found[2:]) < 1e-6


def test_equal_effects_go_to_the_earliest_groups():
    signs = 1.0 * hadamard(32)
    found = finish(assemble(list(signs[1:27])), Response(signs[1:28].sum(axis=0)), None)
    assert [s.columns for s in found] == [tuple(range(size)) for size in range(1, 27)]


def test_duplicates_tie_in_order():
    rng, x = noise_columns(8, 100, 14)
    response = Response(5 * x[:, 3] + 3 * x[:, 9] + rng.normal(size=100))
    problem = assemble([*x.T, *(-2 * x.T), x[:, 3]])
    found = [s.columns for s in finish(problem, response, None, nbest=4)]
    assert found[:3] == [(3,), (17,), (28,)]
    assert found[4:8] == [(3, 9), (3, 23), (9, 17), (9, 28)]
    assert found[-4] == tuple(range(14))


def test_sizes_without_a_model_have_no_row():
    rng = np.random.default_rng(9)
    factors = [dummies(rng, 200, 3) for _ in range(20)]
    found = finish(assemble(factors), Response(rng.normal(size=200)), None)
    assert [len(s.columns) for s in found] == list(range(1, 21))


def test_gross_outliers_leave_the_bounds_useful():
    rng, x = noise_columns(10, 120, 18)
    y = x[:, 4] + rng.normal(size=120)
    problem, answers = assemble(list(x.T)), []
    for outlier in (1e3, 1e7):
        y[:3] = outlier
        answers.append([s.columns for s in finish(problem, Response(y), KINDS["huber"])])
    assert answers[0] == answers[1]


def test_models_that_cannot_be_fitted_are_left_out():
    rng, x = noise_columns(11, 40, 7)
    x[:, 2] = 1 + rng.random(40)
    problem = assemble(list(x.T), forced=np.empty((40, 0)))
    found = search(problem, Response(rng.gamma(9, size=40) / x[:, 2]), KINDS["gamma"], nbest=99)
    assert found[0].columns == (2,)
    assert all(2 in s.columns and np.isfinite(s.loss) for s in found)


@pytest.mark.parametrize("name", ["linear", "logit"])
def test_running_out_of_time_leaves_legal_models(name):
    rng = np.random.default_rng(12)
    problem = random_problem(rng, 300, 12, 6)
    response, watch = random_response(rng, problem.x, name), Patience(0)
    hurried = search(problem, response, KINDS[name], watch=watch)
    assert watch.expired
    assert hurried
    for quick in hurried:
        assert all(set(problem.margins[i]) <= set(quick.columns) for i in quick.columns)


def test_progress_only_rises():
    rng, x = noise_columns(13, 100, 28)
    watch = Patience(1000)
    search(assemble(list(x.T)), Response(rng.normal(size=100)), None, watch=watch)
    assert len(watch.fractions) > 3
    assert (np.diff([0, *watch.fractions, 1]) > -1e-9).all()


def test_threads_agree():
    rng, x = noise_columns(14, 200, 12)
    job = assemble(list(x.T)), random_response(rng, x, "logit"), KINDS["logit"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: search(*job), range(3))) == [search(*job)] * 3
