"""The exact search against brute force, interpreted and compiled."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rstep.arrays import Floats
from rstep.search.exhaustive import best_subsets, drops, state
from rstep.search.records import Subset
from rstep.search.watch import Watch
from tests.search.designs import (
    DESIGNS,
    WITH_CLEAR_TIES,
    Countdown,
    compiled_only,
    plain,
    reduced,
    route,
    search,
    short_slices,
)

__all__ = ["route", "short_slices"]


def brute_force(system: Floats, norms: Floats, size: int) -> dict[tuple[int, ...], float]:
    """The residual length of every legal subset of a size, in lexicographic order."""
    subsets = np.array(list(combinations(range(len(norms) - 1), size)))
    padded = np.vstack([system, np.zeros((size + 1, len(norms)))])
    stacked = padded.T[np.column_stack([subsets, np.full(len(subsets), -1)])].transpose(0, 2, 1)
    pivots = abs(np.linalg.qr(stacked, mode="r").diagonal(axis1=1, axis2=2))
    legal = ((pivots[:, :-1] >= 1e-7 * norms[subsets]) & (pivots[:, :-1] > 0)).all(axis=1)
    return dict(zip(map(tuple, subsets[legal].tolist()), pivots[legal, -1].tolist(), strict=True))


def assert_exact(x, y, max_size, nbest, n_jobs=1, ties=False):
    system, norms = reduced(x, y)
    found = search(x, y, max_size, nbest, n_jobs)
    assert [len(row.columns) for row in found] == sorted(len(row.columns) for row in found)
    assert len({row.columns for row in found}) == len(found)
    for size in range(1, max_size + 1):
        lengths = brute_force(system, norms, size)
        rows = [row for row in found if len(row.columns) == size]
        close = {"rel": 1e-8, "abs": (2e-11 if ties else 2e-13) * norms[-1]}
        assert [row.loss**0.5 for row in rows] == pytest.approx(sorted(lengths.values())[:nbest], **close)
        assert [row.loss**0.5 for row in rows] == pytest.approx(
            [lengths[row.columns] for row in rows], **close
        )
        if ties:
            order = sorted(lengths, key=lambda subset: round(lengths[subset] / (norms[-1] or 1) * np.pi, 9))
            assert [row.columns for row in rows] == order[:nbest]


@pytest.mark.parametrize("name", DESIGNS)
def test_equals_brute_force(name, route):
    for seed in range(8 if route == "compiled" else 1):
        rng = np.random.default_rng(seed)
        p = int(rng.integers(6, 13)) if route == "compiled" else 8
        max_size = int(rng.integers(1, p)) if seed % 2 else p
        nbest = int(rng.choice([1, 2, 5]))
        assert_exact(*DESIGNS[name](rng, p), max_size, nbest, ties=name in WITH_CLEAR_TIES)


@compiled_only
@pytest.mark.parametrize("name", DESIGNS)
def test_equals_brute_force_among_many_columns(name, route, short_slices):
    x, y = DESIGNS[name](np.random.default_rng(1), 21)
    assert_exact(x, y, 5, nbest=3, n_jobs=3, ties=name in WITH_CLEAR_TIES)


@pytest.mark.parametrize("route", ["interpreted"], indirect=True)
def test_a_descent_hands_small_sizes_to_the_screen(route, monkeypatch):
    monkeypatch.setattr(drops, "_WORTH_SCREENING", 2)
    assert_exact(*plain(np.random.default_rng(0), 11, sigma=5), 6, nbest=2)


@compiled_only
def test_a_descent_deeper_than_its_memory(route, monkeypatch):
    monkeypatch.setattr(state, "_BLOCK_CELLS", 0)
    assert_exact(*plain(np.random.default_rng(0), 13), 13, nbest=2)


@compiled_only
@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(1, 8), st.integers(1, 40))
def test_small_whole_numbers_tie_often(route, seed, n, p, nbest):
    table = np.random.default_rng(seed).integers(2, size=(n, p + 1)).astype(float)
    assert_exact(table[:, :-1], table[:, -1], p, nbest, ties=True)


@compiled_only
@pytest.mark.parametrize("seed", range(5))
def test_order_and_units_do_not_matter(seed, route):
    rng = np.random.default_rng(seed)
    x, y = plain(rng, 36, sigma=4)
    order = rng.permutation(36)
    moved = search(x[:, order] * 10.0 ** rng.integers(-8, 8, 36), 3 * y, nbest=2)
    rows = search(x, y, nbest=2)
    assert [tuple(sorted(order[list(row.columns)])) for row in moved] == [row.columns for row in rows]
    assert [row.loss for row in moved] == pytest.approx([9 * row.loss for row in rows])


@compiled_only
@pytest.mark.parametrize(
    "name", ["plain", "dependent", "dummies", "perfect", "copies at 1e-6", "noise 1e-11"]
)
def test_any_number_of_threads_gives_the_same_bits(name, route, short_slices):
    x, y = DESIGNS[name](np.random.default_rng(2), 28)
    assert search(x, y, nbest=3, n_jobs=4) == search(x, y, nbest=3, n_jobs=2) == search(x, y, nbest=3)


@compiled_only
def test_searches_in_several_threads_keep_apart(route):
    problems = [plain(np.random.default_rng(seed), 36, sigma=9) for seed in range(6)]
    with ThreadPoolExecutor(3) as executor:
        together = list(executor.map(lambda data: search(*data, n_jobs=2), problems))
    assert together == [search(*data) for data in problems]


@compiled_only
def test_a_perfect_fit_is_padded_with_the_earliest_columns(route):
    x = np.random.default_rng(0).standard_normal((200, 50))
    rows = search(x, x[:, [7, 30, 49]].sum(axis=1), watch=Countdown(1000))
    others = [j for j in range(50) if j not in (7, 30, 49)]
    assert rows[2:] == [Subset(tuple(sorted([7, 30, 49, *others[:k]])), 0.0) for k in range(48)]


@compiled_only
def test_duplicates_add_no_work(route):
    x, y = plain(np.random.default_rng(0), 30)
    watch = Countdown(1000)
    rows = search(np.tile(x, 3), y, watch=watch)
    assert [row.columns for row in rows] == [row.columns for row in search(x, y)]
    assert not watch.expired


@compiled_only
def test_a_thousand_columns(route):
    x = np.random.default_rng(0).standard_normal((30, 1000))
    # Neither of the pair is of any use alone.
    x[:, 900] = x[:, 100] + 1e-3 * x[:, 900]
    assert search(x, x[:, 900] - x[:, 100], 2)[1] == Subset((100, 900), 0.0)


@pytest.mark.parametrize("shape", [(0, 4), (0, 1), (3, 1)])
def test_no_rows_or_no_columns(shape):
    assert best_subsets(np.ones(shape), np.ones(shape[1]), max_size=8, nbest=1, watch=Watch(), n_jobs=1) == []


def test_a_response_of_zeros(route, short_slices):
    x = plain(np.random.default_rng(0), 9)[0]
    assert_exact(x, np.zeros(len(x)), 8, nbest=3, n_jobs=3, ties=True)


def test_more_places_than_subsets(route):
    assert len(search(*plain(np.random.default_rng(0), 4), nbest=10**12)) == 15
