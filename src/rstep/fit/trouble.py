"""The one warning about fits that are not to be trusted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from rstep.arrays import Floats
from rstep.errors import listed, warn
from rstep.fit.families import Family
from rstep.fit.irls import NO_CONVERGENCE, SEPARATION, Deviance
from rstep.fit.records import Response
from rstep.fit.solve import Solution


def culprits(x: Floats, response: Response, solution: Solution, owners: Sequence[str]) -> list[str]:
    """The terms that one more Newton step would still move. `owners` has the term of each column."""
    if solution.fitted.trouble not in (SEPARATION, NO_CONVERGENCE) or not isinstance(solution.kind, Family):
        return []
    x = x[:, solution.kept]
    with np.errstate(all="ignore"):
        step = solution.unscaled @ (Deviance(response, solution.kind).score(solution.eta) @ x)
        moved = abs(step) * np.ptp(x, axis=0)
    moving = (owners[j] for j, size in zip(solution.kept, moved, strict=True) if size > 0.25 * moved.max())
    return list(dict.fromkeys(moving))


class Troubles:
    """Gathers what goes wrong in any number of fits."""

    def __init__(self) -> None:
        self.terms: dict[str, dict[str, None]] = defaultdict(dict)

    def note(self, trouble: str, terms: Iterable[str]) -> "Troubles":
        if trouble:
            self.terms[trouble].update(dict.fromkeys(terms))
        return self

    def report(self) -> None:
        parts = [(f"With {listed(t)}" if t else "In the fit") + f", {why}." for why, t in self.terms.items()]
        if parts:
            warn(" ".join(parts))
