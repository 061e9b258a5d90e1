"""Pictures of subset searches and stepwise paths. matplotlib loads when the first one is drawn."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats, Ints
from rstep.digits import format_numbers
from rstep.errors import MissingExtraError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text options under which a name with ``$`` or ``_`` is drawn as it is written."""
_LONGEST = 40
_MOST_TICKS = 80
_LINE = 0.15
"""The height of a line of small text, in inches."""
_LETTER = 0.07
"""The mean width of a letter of small text, in inches."""


def new_axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    """`ax`, or else the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise MissingExtraError(
            "Plots need matplotlib. Install rstep with the extra 'plot', or run: pip install matplotlib"
        ) from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def shortened(name: str, most: int = _LONGEST) -> str:
    """One line, cut in the middle, since a factor's columns differ only at the end."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def _widest(texts: Sequence[str]) -> float:
    return _LETTER * max(map(len, texts), default=0)


def _name_ticks(axis: Any, names: Sequence[str], **options: Any) -> None:
    """Name the positions 0, 1, ..., or evenly spaced ones among them where all could not be read."""
    every = math.ceil(len(names) / _MOST_TICKS) or 1
    axis.set_ticks(range(0, len(names), every), names[::every], fontsize="small", **PLAIN, **options)


def _best_first(values: Floats, maximize: bool) -> Ints:
    return np.argsort(-values if maximize else values, kind="stable")


def plot_grid(which: pd.DataFrame, values: Floats, label: str, maximize: bool, ax: "Axes | None") -> "Axes":
    """A row for each subset, with its columns filled. The best is the darkest, and at the top."""
    order, names = _best_first(values, maximize), [shortened(str(name)) for name in which.columns]
    width, height = (min(count, _MOST_TICKS) * 0.19 for count in (len(names), len(order)))
    ax = new_axes(ax, max(4.0, width) + 1, max(2.6, height) + 0.4 + _widest(names))
    # Shades go by rank: one hopeless subset would leave all the others the same black.
    shade = pd.Series(values[order]).rank(method="dense", ascending=not maximize, na_option="bottom") - 1
    shade = (shade / max(1, shade.max())).to_numpy()
    cells = np.where(which.to_numpy()[order], shade[:, None], np.nan)
    ax.imshow(cells, cmap="gray", vmin=0, vmax=1.25, aspect="auto", interpolation="nearest")
    _name_ticks(ax.xaxis, names, rotation=90)
    _name_ticks(ax.yaxis, [cell.strip() for cell in format_numbers(values[order].tolist(), 3, "NA")])
    ax.grid(False)
    if max(cells.shape) <= _MOST_TICKS:
        ax.vlines(np.arange(len(names) - 1) + 0.5, -0.5, len(order) - 0.5, "white", linewidth=0.6)
        ax.hlines(np.arange(len(order) - 1) + 0.5, -0.5, len(names) - 0.5, "white", linewidth=0.6)
    ax.set_ylabel(label, **PLAIN)
    return ax


def _curve(ax: "Axes", x: Ints, values: Floats, line: Sequence[int], best: int) -> Floats:
    """Draw the points, join those in `line` and mark the `best`. Returns their heights in the axes, 0 to 1.

    An infinite value is a triangle on the edge, and an undefined one a cross on the lower edge.
    """
    finite = np.where(np.isfinite(values), values, np.nan)
    ax.plot(x[list(line)], finite[list(line)], color="C0", linewidth=1)
    ax.plot(x, finite, "o", color="C0", markersize=4)
    low, high = ax.get_ylim()
    heights = np.nan_to_num(np.clip((values - low) / (high - low), 0, 1))
    edge: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False, "scaley": False}
    for marker, rows in (("^", values == np.inf), ("v", values == -np.inf), ("x", np.isnan(values))):
        if rows.any():
            ax.plot(x[rows], heights[rows], marker, color="0.4", **edge)
    if np.isfinite(values[best]):
        ax.plot(x[best], values[best], "o", color="C3", markersize=10, fillstyle="none")
    return heights


def _spread(heights: Floats, gap: float) -> Floats:
    """Heights between 0 and 1 that are `gap` apart, in the same order and near the given ones."""
    order = np.argsort(heights, kind="stable")
    steps = min(gap, (1 - gap) / len(heights)) * np.arange(len(heights))
    base = heights[order] - steps
    base = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    spread = np.empty(len(heights))
    spread[order] = np.clip(base, gap / 2, 1 - gap / 2 - steps[-1]) + steps
    return spread


def _change(before: Sequence[str], after: Sequence[str]) -> str:
    moves = [f"+ {shortened(name, 28)}" for name in after if name not in before]
    moves += [f"− {shortened(name, 28)}" for name in before if name not in after]
    return " ".join(moves) if len(" ".join(moves)) <= 64 else f"{moves[0]} and {len(moves) - 1} more"


def plot_by_size(
    sizes: Sequence[int],
    values: Floats,
    variables: Sequence[Sequence[str]],
    label: str,
    maximize: bool,
    ax: "Axes | None",
) -> "Axes":
    """A point for each subset, and a line through the best of each size.

    Each point has its variables beside it. Where those would not fit, the upper axis says instead how the
    best subset of each size differs from the one before.
    """
    x, order = np.array(sizes), _best_first(values, maximize)
    leaders = sorted({sizes[i]: int(i) for i in order[::-1]}.items())
    line, span = [row for _, row in leaders], int(np.ptp(x)) + 1
    texts = [" ".join(" ".join(names).split()) for names in variables]
    room = span * (_widest(texts) + 0.35)
    crowd = int(np.bincount(x).max())
    beside = room <= 9 and crowd <= 20
    changes = list(map(_change, [[], *(variables[row] for row in line)], (variables[row] for row in line)))
    if beside:
        ax = new_axes(ax, max(5.0, room + 1), 4)
    else:
        ax = new_axes(ax, max(5.5, 1 + 0.2 * min(span, _MOST_TICKS)), 3.6 + _widest(changes))
    heights = _curve(ax, x, values, line, int(order[0]))
    ax.set_xlim(x.min() - (0.25 if beside else 0.5), x.max() + (1.1 if beside else 0.5))
    ax.set_xticks(range(x.min(), x.max() + 1, math.ceil(span / 20)))
    ax.set_xlabel("Size")
    ax.set_ylabel(label, **PLAIN)
    if not beside:
        if len(line) <= _MOST_TICKS:
            top = ax.secondary_xaxis("top")
            top.set_xticks(x[line], changes, rotation=90, fontsize="small", **PLAIN)
        return ax
    gap = _LINE / (ax.bbox.height / ax.figure.dpi)
    for size, _ in leaders:
        rows = np.flatnonzero(x == size)
        for row, height in zip(rows, _spread(heights[rows], gap), strict=True):
            is_drawn = np.isfinite(values[row])
            ax.annotate(
                texts[row],
                (size, values[row] if is_drawn else heights[row]),
                (size + 0.15, height),
                xycoords="data" if is_drawn else ax.get_xaxis_transform(),
                textcoords=ax.get_xaxis_transform(),
                arrowprops={"arrowstyle": "-", "color": "0.7", "linewidth": 0.6, "relpos": (0, 0.5)},
                bbox={"facecolor": ax.get_facecolor(), "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
                verticalalignment="center",
                fontsize="small",
                **PLAIN,
            )
    return ax


def plot_path(changes: Sequence[str], values: Sequence[float], label: str, ax: "Axes | None") -> "Axes":
    """The criterion after each move of a stepwise search."""
    names, x = [shortened(change) or "start" for change in changes], np.arange(len(changes))
    upright = len(names) * (_widest(names) + 0.1) > 5
    ax = new_axes(ax, max(5.5, 1 + 0.2 * min(len(names), _MOST_TICKS)), 3.6 + upright * _widest(names))
    _curve(ax, x, np.array(values, dtype=float), x.tolist(), -1)
    _name_ticks(ax.xaxis, names, rotation=90 * upright)
    ax.set_xlim(-0.5, len(names) - 0.5)
    ax.set_ylabel(label, **PLAIN)
    return ax
