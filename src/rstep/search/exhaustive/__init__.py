"""The exact search for the least-squares subsets of each size."""

import numpy as np

from rstep.arrays import Floats
from rstep.search.records import Subset
from rstep.search.watch import Watch

__all__ = ["best_subsets"]


def best_subsets(
    system: Floats, norms: Floats, *, max_size: int, nbest: int, watch: Watch, n_jobs: int
) -> list[Subset]:
    """The `nbest` full-rank subsets of each size with the least RSS, by size and then by RSS."""
    p = system.shape[1] - 1
    system = np.vstack([system, np.zeros(p + 1)])
    best: list[list[Subset]] = [[] for _ in range(min(max_size, p, len(system) - 1) + 1)]
    stack: list[tuple[tuple[int, ...], int]] = [(tuple(range(p)), 0)]
    while stack:
        columns, fixed = stack.pop()
        r = np.linalg.qr(system[:, [*columns, p]], mode="r")
        rss = np.cumsum(r[::-1, -1] ** 2)[::-1]
        top = min(len(columns), len(best) - 1)
        for size in range(fixed + 1, top + 1):
            if not abs(r[size - 1, size - 1]) >= 1e-7 * norms[columns[size - 1]] > 0:
                top = size
                break
            best[size].append(Subset(columns[:size], float(rss[size])))
            best[size] = sorted(best[size], key=lambda s: (np.float32(s.loss), s.columns))[:nbest]
        stack.extend(
            (columns[:i] + columns[i + 1 :], i)
            for i in range(fixed, top)
            if len(best[i + 1]) < nbest or rss[-1] <= best[i + 1][-1].loss
        )
        if not watch.tick(0.0):
            break
    return [subset for rows in best for subset in rows]
