"""leaps' text for a subset search."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rstep.arrays import Bools, Floats
from rstep.report.grid import Grid
from rstep.report.markup import Format, Rendered, render
from rstep.report.text import matrix_text


@dataclass(frozen=True)
class Header:
    """What leaps prints of the search itself."""

    call: str
    names: Sequence[str]
    forced_in: int
    """How many of the first `names`."""
    forced_out: int
    """How many of the last."""
    intercept: bool
    nbest: int
    largest: int
    method: str
    proven: bool

    def __str__(self) -> str:
        count = len(self.names)
        forced = [
            ("Forced in", [str(i < self.forced_in).upper() for i in range(count)]),
            ("Forced out", [str(i >= count - self.forced_out).upper() for i in range(count)]),
        ]
        lines = [
            "Subset selection object",
            *([f"Call: {self.call}"] if self.call else []),
            f"{count} Variables {' (and intercept)' * self.intercept}",
            matrix_text(self.names, forced),
            f"{self.nbest} subsets of each size up to {self.largest}",
            "Selection Algorithm: "
            + ("'sequential replacement'" if self.method == "seqrep" else self.method),
            *(
                []
                if self.proven
                else ["Stopped at the time limit: these are the best found, not proven best"]
            ),
        ]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class SubsetsSummary(Rendered):
    """leaps' summary, with an entry for each subset. It prints as the table of stars.

    Attributes
    ----------
    which : DataFrame
        Whether each column is in each subset. The index is the size.
    outmat : DataFrame
        The same as stars, without the intercept.
    rss, rsq, adjr2, cp, bic : ndarray
        For a GLM `rss` is the deviance, and for RAIC the robust loss. What is not defined is NaN.
    """

    _header: Header
    _chosen: Bools
    _sizes: Sequence[int]
    rss: Floats
    rsq: Floats
    adjr2: Floats
    cp: Floats
    bic: Floats

    @cached_property
    def which(self) -> pd.DataFrame:
        constant = int(self._header.intercept)
        chosen = np.hstack([np.ones((len(self._sizes), constant), dtype=bool), self._chosen])
        return pd.DataFrame(chosen, list(self._sizes), ["(Intercept)"] * constant + list(self._header.names))

    @cached_property
    def outmat(self) -> pd.DataFrame:
        return pd.DataFrame(np.where(self._chosen, "*", " "), self._labels(), list(self._header.names))

    def _labels(self) -> list[str]:
        seen: Counter[int] = Counter()
        labels = []
        for size in self._sizes:
            seen[size] += 1
            labels.append(f"{size}  ( {seen[size]} )")
        return labels

    def __str__(self) -> str:
        cells = np.where(self._chosen.T, '"*"', '" "').tolist()
        stars = matrix_text(self._labels(), list(zip(self._header.names, cells, strict=True)), left=True)
        return f"{self._header}\n{stars}"

    def _render(self, form: Format) -> str:
        columns = dict(zip(self._header.names, np.where(self._chosen.T, "*", ""), strict=True))
        heading = "" if self._header.proven else str(self._header).splitlines()[-1]
        return render(Grid(self._labels(), columns, "frame", heading), form)
