"""The tables of ``step``, ``add1`` and ``drop1``, under R's and MASS's column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import add

import numpy as np

from rstep import criteria
from rstep.digits import format_number
from rstep.fit.families import Family
from rstep.fit.solve import Huber
from rstep.report.grid import Grid
from rstep.search.moves import Moves, Place, Survey


@dataclass(frozen=True)
class Names:
    """What one search calls its columns. An empty name leaves a column out."""

    label: str
    """The criterion, as a step's header has it."""
    value: str
    gain: str
    loss: str
    test: str | None
    linear: bool
    mass: bool
    rounded: bool
    """Whether two decimals suit the criterion, as they do any on the scale of a log-likelihood."""

    @classmethod
    def of(cls, survey: Survey, *, mass: bool = False) -> "Names":
        kind, criterion = survey.kind, survey.judge.criterion
        value = "Cp" if kind is None and survey.judge.scale and criterion is criteria.AIC else criterion.label
        if isinstance(kind, Family) and kind.quasi and criterion.needs == "likelihood":
            value = ""
        loss = (
            "RSS"
            if kind is None
            else "Loss"
            if isinstance(kind, Huber)
            else "Deviance" * (not survey.refit_theta)
        )
        rounded = criterion.needs in ("likelihood", "variance") or isinstance(kind, Huber)
        return cls(
            criterion.label,
            value,
            "Sum of Sq" * (kind is None),
            loss,
            survey.test,
            kind is None,
            mass,
            rounded,
        )

    def header(self, value: float) -> str:
        if np.isnan(value):
            return f"{self.label}=NA"
        brief = self.rounded or abs(value) >= 10
        return f"{self.label}={format_number(round(value, 2)) if brief else format_number(value, 4)}"

    def _test(self, dispersion: float) -> tuple[str, str]:
        if self.test is None:
            return "", ""
        if self.test == "F":
            return "F Value" if self.mass and self.linear else "F value", "Pr(F)" if self.mass else "Pr(>F)"
        plain, scaled = ("Rao score", "scaled Rao sc.") if self.test == "Rao" else ("LRT", "scaled dev.")
        return (
            "" if self.linear else plain if dispersion == 1 else scaled,
            "Pr(Chi)" if self.mass else "Pr(>Chi)",
        )

    def grid(self, moves: Moves, *, signed: bool = True, heading: str = "") -> Grid:
        signs = map(("+ ", "- ").__getitem__, (moves.change < 0).tolist()) if signed else repeat("")
        labels, own = list(map(add, signs, map(":".join, moves.terms))), moves.terms.index(())
        blank = np.zeros(len(labels))
        labels[own], blank[own] = "<none>", np.nan
        names = ("Df", self.gain, self.loss, self.value, *self._test(moves.dispersion))
        values = (
            abs(moves.change) + blank,
            moves.gain + blank,
            moves.loss,
            moves.value,
            moves.statistic,
            moves.p,
        )
        return Grid(labels, {name: v for name, v in zip(names, values, strict=True) if name}, heading=heading)

    def path(self, places: Sequence[Place], n: float) -> Grid:
        """The ``anova`` component of a search."""
        left = n - np.array([place.fitted.rank for place in places])
        loss = np.array([place.fitted.loss for place in places])
        df, change = np.diff(left, prepend=np.nan), abs(np.diff(loss, prepend=np.nan))
        columns = {
            "Step": [place.change for place in places],
            "Df": abs(df) if self.mass else df,
            "Deviance": np.where((df == 0) & (change < 1e-9 * loss), 0, change),
            "Resid. Df": left,
            "Resid. Dev": loss,
            (self.value if len(places) > 1 else "") or self.label: np.array(
                [place.value for place in places]
            ),
        }
        labels = range(1, len(places) + 1)
        if not self.mass:
            return Grid(labels, columns, "frame")
        first, last = ("\n".join(place.formula.lines) for place in (places[0], places[-1]))
        heading = "Stepwise Model Path \nAnalysis of Deviance Table\n\n"
        heading += f"Initial Model:\n{first}\n\nFinal Model:\n{last}\n\n\n"
        return Grid(labels, columns, "path", heading)


def single_term_heading(place: Place, scale: float, *, adding: bool) -> str:
    model = "\n".join(place.formula.lines)
    known = f"\nscale:  {format_number(scale)} \n\n" if scale else ""
    return f"Single term {'additions' if adding else 'deletions'}\n\nModel:\n{model}\n{known}"
