"""A table of numbers, and the rules by which R prints each kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.digits import format_numbers
from rstep.report.cells import LEGEND, p_values, rounded_cells, stars, together, zapped
from rstep.report.ranking import criterion_cells, ranking_text
from rstep.report.text import matrix_text

Column = tuple[str, list[str]]
Style = Literal["anova", "coefficients", "frame", "path", "subsets"]


@dataclass(frozen=True)
class Grid:
    """`style` is ``"frame"`` for a plain data frame, and ``"path"`` for one with blanks in place of NA."""

    labels: Sequence[Any]
    columns: Mapping[str, Any]
    style: Style = "anova"
    heading: str = ""
    winners: Mapping[str, int] | None = None
    """The row to mark in each of some columns."""

    def cells(self) -> list[Column]:
        """A last column without a name has the stars."""
        numeric = {
            name: np.asarray(values, dtype=float)
            for name, values in self.columns.items()
            if np.asarray(values).dtype.kind in "fiu"
        }
        tested = self.style in ("anova", "coefficients")
        p_name = next((name for name in numeric if name.startswith("Pr(") and tested), None)
        written = _coefficient_cells(numeric) if self.style == "coefficients" else {}
        if self.style == "anova":
            written = _anova_cells({name: values for name, values in numeric.items() if name != p_name})
        if p_name:
            written[p_name] = p_values(numeric[p_name], *((4, "") if self.style == "anova" else (3, "NA")))
        for name, values in self.columns.items():
            if name not in numeric:
                written[name] = list(map(str, values))
            elif self.style == "subsets":
                written[name] = criterion_cells(name, numeric[name])
            elif name not in written:
                missing = "" if self.style == "path" else "NA"
                written[name] = format_numbers(numeric[name].tolist(), 7, missing)
        for name, rows in self._undefined(numeric).items():
            for row in np.flatnonzero(rows & np.isnan(numeric[name])).tolist():
                written[name][row] = "NaN"
        for name, row in (self.winners or {}).items():
            written[name] = [cell + " *"[i == row] for i, cell in enumerate(written[name])]
        marks = stars(numeric[p_name]) if p_name else None
        return [(name, written[name]) for name in self.columns] + ([("", marks)] if marks else [])

    def _undefined(self, numeric: Mapping[str, Floats]) -> dict[str, Bools]:
        """Where a missing number is 0/0, as in a saturated model. R prints that as NaN, and not as NA or a blank."""
        if self.style == "coefficients" and "Estimate" in numeric:
            return dict.fromkeys(numeric, ~np.isnan(numeric["Estimate"]))
        if self.style != "anova" or "Df" not in numeric or "Resid. Df" in numeric:
            return {}
        if "Res.Df" in numeric and numeric["Res.Df"].all():  # Models that are not nested have no test.
            return {}
        if not (names := [name for name in numeric if name.startswith(("F", "Pr(", "Mean Sq"))]):
            return {}
        tested = (abs(numeric["Df"]) > 0) & (np.asarray(self.labels) != "Residuals")
        return {name: numeric["Df"] == 0 if name == "Mean Sq" else tested for name in names}

    def __str__(self) -> str:
        cells = self.cells()
        if self.style == "subsets":
            return self.heading + ranking_text(list(map(str, self.labels)), cells)
        body = matrix_text(list(map(str, self.labels)), cells)
        return self.heading + body + ("\n" + LEGEND) * (bool(cells) and not cells[-1][0])


def _is_statistic(name: str) -> bool:
    return name[1:7] == " value" or name in ("F", "Cp", "Chisq")


def _anova_cells(columns: Mapping[str, Floats]) -> dict[str, list[str]]:
    written = {}
    if statistics := [name for name in columns if _is_statistic(name)]:
        written = dict(
            zip(statistics, together([columns[name].round(4) for name in statistics], 5, ""), strict=True)
        )
    for name in columns.keys() - statistics:
        values = columns[name]
        written[name] = rounded_cells(values, 5) if name.endswith("Df") else zapped(values, 5, 5)
    return written


def _coefficient_cells(columns: Mapping[str, Floats]) -> dict[str, list[str]]:
    """Estimates and standard errors share their decimals: enough for four digits of the smallest."""
    if len(columns) < 3:
        return {}
    names, (estimate, error, statistic, *_) = list(columns), columns.values()
    sizes = abs(np.concatenate([estimate, error]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    places = min(300, max(1, 3 - math.floor(math.log10(sizes.min())))) if len(sizes) else 3
    pair = together([estimate.round(places), error.round(places)], 4, "NA")
    return dict(zip(names, [*pair, format_numbers(statistic.round(3).tolist(), 4, "NA")], strict=False))
