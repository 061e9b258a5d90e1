"""The plots of cross-validation and stability."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rstep.arrays import Bools, Floats
from rstep.report.plots import PLAIN, new_axes, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 50
_LONGEST_NAME = 44
_FAINT = "0.7"


def _legend(ax: "Axes") -> None:
    """Above the axes, where it hides nothing."""
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small", borderaxespad=0.2
    )


def _named_rows(names: Sequence[str], ax: "Axes | None") -> tuple["Axes", int]:
    """Axes with a row for each of the first names, from the top, and how many those are."""
    shown = [shortened(name, _LONGEST_NAME) for name in names[:_MOST_ROWS]]
    ax = new_axes(ax, 5.5 + 0.075 * max(map(len, shown), default=0), max(2.6, 1.2 + 0.21 * len(shown)))
    ax.set_yticks(range(len(shown)), shown, **PLAIN)
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    if len(shown) < len(names):
        ax.set_ylabel(f"The {len(shown)} most frequent of {len(names)}")
    ax.set_axisbelow(True)
    ax.grid(axis="x", color="0.9")
    return ax, len(shown)


def plot_errors(
    sizes: Sequence[int], errors: Floats, se: Floats, best: int, one_se: int, measure: str, ax: "Axes | None"
) -> "Axes":
    ax = new_axes(ax, 6.4, 4.2)
    errors, at = np.where(np.isfinite(errors), errors, np.nan), sizes.index(best)
    ax.errorbar(sizes, errors, np.nan_to_num(se), fmt="o-", markersize=4, ecolor=_FAINT, capsize=2)
    ax.axhline(errors[at] + se[at], color="0.4", linestyle=":", linewidth=1)
    ax.plot(best, errors[at], "*", color="C3", markersize=13, zorder=4, label=f"Best: {best}")
    label = f"Smallest within one SE: {one_se}"
    ax.plot(
        one_se,
        errors[sizes.index(one_se)],
        "o",
        color="C1",
        markersize=15,
        fillstyle="none",
        mew=1.5,
        label=label,
    )
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Size", ylabel=f"Cross-validated {measure}")
    _legend(ax)
    return ax


def plot_frequencies(names: Sequence[str], frequencies: Floats, selected: Bools, ax: "Axes | None") -> "Axes":
    ax, count = _named_rows(names, ax)
    for flag, colour, label in (True, "C0", "Selected on the data"), (False, _FAINT, "Not selected"):
        if len(rows := np.flatnonzero(selected[:count] == flag)):
            ax.barh(rows, frequencies[rows], height=0.7, color=colour, label=label)
    ax.set(xlim=(0, 1), xlabel="Share of bootstrap samples that chose the term")
    if count:
        _legend(ax)
    return ax


def plot_spread(names: Sequence[str], draws: Floats, estimates: Floats, ax: "Axes | None") -> "Axes":
    """Each coefficient is divided by its standard deviation, so that all of them fit on one axis."""
    ax, count = _named_rows(names, ax)
    marks = np.full((6, count), np.nan)
    for j in range(count):
        if len(known := draws[~np.isnan(draws[:, j]), j]) > 1:
            percentiles = np.percentile(known, [2.5, 25, 50, 75, 97.5])
            marks[:, j] = np.append(percentiles, estimates[j]) / (known.std(ddof=1) or np.inf)
    rows = np.arange(count)
    ax.axvline(0, color="0.4", linewidth=1)
    ax.hlines(rows, marks[0], marks[4], color="C0", linewidth=1, label="95% of samples")
    ax.hlines(rows, marks[1], marks[3], color="C0", linewidth=5, label="50%")
    ax.plot(marks[5], rows, "o", color="C1", markersize=4, label="On the data")
    ax.set_xlabel("Coefficient / its bootstrap standard deviation")
    _legend(ax)
    return ax
