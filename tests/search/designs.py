"""The designs and fixtures that the tests of the exact search share."""

from collections.abc import Callable

import numpy as np
import pytest

from rstep.arrays import Floats
from rstep.search.exhaustive import best_subsets, crew, engine
from rstep.search.records import Subset
from rstep.search.watch import Watch

Data = tuple[Floats, Floats]
Maker = Callable[[np.random.Generator, int], Data]


class Countdown(Watch):
    """A watch that runs out, or is interrupted, after some ticks of the search itself."""

    def __init__(self, ticks: int, interrupt: bool = False) -> None:
        super().__init__()
        self.ticks, self.interrupt, self.fractions = ticks, interrupt, []

    def tick(self, fraction_done: float) -> bool:
        self.fractions.append(fraction_done)
        self.expired = len(self.fractions) > self.ticks
        if self.expired and self.interrupt:
            raise KeyboardInterrupt
        return not self.expired


@pytest.fixture
def short_slices(monkeypatch):
    """Makes even a small search pass its nodes among the threads."""
    monkeypatch.setattr(crew, "_FIRST_BUDGET", 20_000)
    monkeypatch.setattr(crew, "_BUDGET", 20_000)


@pytest.fixture(params=["interpreted", "compiled"])
def route(request, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(crew, "ENGINE", engine.Engine())
    monkeypatch.setattr(
        crew.ENGINE, "is_due", lambda *_: request.param == "compiled" and crew.ENGINE.compiled is None
    )
    search(np.eye(3), np.arange(3.0))  # So that no test's watch runs during the compilation.
    return request.param


compiled_only = pytest.mark.parametrize("route", ["compiled"], indirect=True)


def reduced(x: Floats, y: Floats) -> Data:
    """The system and norms of a model with an intercept."""
    table = np.column_stack([np.ones(len(y)), x, y])
    return np.linalg.qr(table, mode="r")[1:, 1:], np.linalg.norm(table, axis=0)[1:]


def search(x, y, max_size=None, nbest=1, n_jobs=1, watch=None) -> list[Subset]:
    size = x.shape[1] if max_size is None else max_size
    return best_subsets(*reduced(x, y), max_size=size, nbest=nbest, watch=watch or Watch(), n_jobs=n_jobs)


def plain(rng, p, n=None, rho=0.6, sigma=1.0):
    x = rng.standard_normal((n or 3 * p + 5, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    return x, x @ (rng.random(p) < 0.3) + sigma * rng.standard_normal(len(x))


def near_copies(eps):
    def make(rng, p):
        x, y = plain(rng, p)
        for copy, source in rng.permutation(p)[:4].reshape(2, 2):
            z = rng.standard_normal(len(y))
            x[:, copy], y = x[:, source] + eps * z, y + z
        return x, y

    return make


def dependent(rng, p):
    x, y = plain(rng, p)
    a, b, c, d, e = rng.permutation(p)[:5]
    x[:, a], x[:, d], x[:, e] = x[:, b] - 2 * x[:, c], 3.0, 0.0
    return x, y


def twins(rng, p):
    x, y = plain(rng, p)
    return x[:, rng.integers(p // 2, size=p)] * rng.choice([1, -1, 1.8], p) + rng.choice([0, 32], p), y


def low_rank(rng, p):
    x, y = plain(rng, p)
    return x[:, :4] @ rng.standard_normal((4, p)), y


def dummies(rng, p):
    levels = np.arange(4 * p) % p
    return np.eye(p)[levels], rng.integers(3, size=4 * p).astype(float)


def badly_scaled(rng, p):
    x, y = plain(rng, p)
    return (x + 10.0 ** rng.integers(5, size=p)) * 10.0 ** rng.integers(-60, 60, p), y * 1e40


def powers(rng, p):
    t = rng.random(6 * p)
    return t[:, None] ** np.arange(1, p + 1), np.sin(6 * t) + 0.1 * rng.standard_normal(len(t))


def difference(rng, p):
    """A perfect fit, in which rounding is far larger than the response's own size suggests."""
    x = plain(rng, p)[0]
    a, b = rng.permutation(p)[:2]
    x[:, [a, b]] += 1e4
    return x, x[:, a] - x[:, b]


def orthogonal(rng, p):
    basis = np.linalg.qr(np.column_stack([np.ones(p + 5), rng.standard_normal((p + 5, p + 1))]))[0]
    return basis[:, 1:-1], basis[:, 1:-1] @ rng.integers(3, size=p) + basis[:, -1]


WITH_CLEAR_TIES: dict[str, Maker] = {
    "plain": plain,
    "dependent": dependent,
    "twins": twins,
    "low rank": low_rank,
    "dummies": dummies,
    "orthogonal": orthogonal,
    "wide": lambda rng, p: plain(rng, p, n=p // 2 + 2),
    "square": lambda rng, p: plain(rng, p, n=p + 1),
    "perfect": lambda rng, p: plain(rng, p, sigma=0),
    "perfect and wide": lambda rng, p: plain(rng, p, n=p - 1, sigma=0),
    "difference": difference,
    "constant response": lambda rng, p: (plain(rng, p)[0], np.full(3 * p + 5, 2.5)),
}
DESIGNS: dict[str, Maker] = {
    **WITH_CLEAR_TIES,
    **{f"copies at 1e-{digits}": near_copies(10.0**-digits) for digits in range(3, 10)},
    **{f"noise 1e-{d}": lambda rng, p, d=d: plain(rng, p, sigma=10.0**-d) for d in (5, 8, 11)},
    "badly scaled": badly_scaled,
    "powers": powers,
    "correlated": lambda rng, p: plain(rng, p, rho=0.99999),
}
