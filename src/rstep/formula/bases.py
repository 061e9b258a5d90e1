"""Transforms that learn from the data: each keeps what it learned in `memory`, for new data."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from rstep.arrays import Floats
from rstep.formula.values import Factor, Matrix, numbers

Memory = dict[str, Any]


def scale(memory: Memory, x: Any, center: Any = True, scale: Any = True, *, ddof: int = 1) -> Any:
    values = numbers(x)
    if not memory:
        memory["shift"] = np.nanmean(values, axis=0) if center is True else numbers(center)
        count = np.sum(~np.isnan(values), axis=0)
        spread = np.sqrt(np.nansum((values - memory["shift"]) ** 2, axis=0) / max(1, np.min(count) - ddof))
        memory["spread"] = spread if scale is True else 1.0 if scale is False else numbers(scale)
        if np.any(memory["spread"] == 0):
            raise ValueError("it is constant, so it cannot be scaled")
    scaled = (values - memory["shift"]) / memory["spread"]
    return Matrix(scaled, x.suffixes) if scaled.ndim == 2 else scaled


def center(memory: Memory, x: Any) -> Any:
    return scale(memory, x, scale=False)


def standardize(memory: Memory, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Any:
    return scale(memory, x, center, rescale, ddof=ddof)


def _orthogonal(memory: Memory, x: Floats, degree: int) -> Floats:
    """Orthonormal polynomials of degrees 0 to `degree`, by their three-term recurrence."""
    known = ~np.isnan(x)
    if learning := not memory:
        if degree >= len(np.unique(x[known])):
            raise ValueError("the degree must be less than the number of distinct values")
        memory.update(mean=x[known].mean(), first=known.sum() ** -0.5, steps=[])
    x = x - memory["mean"]
    columns, norm = [0 * x, 0 * x + memory["first"]], 0.0
    for i in range(degree):
        raised = x * columns[-1] - norm * columns[-2]
        if learning:
            shift = raised[known] @ columns[-1][known]
            memory["steps"].append((shift, np.linalg.norm((raised - shift * columns[-1])[known])))
        shift, norm = memory["steps"][i]
        columns.append((raised - shift * columns[-1]) / norm)
    return np.column_stack([np.ones_like(x), *columns[2:]])


def poly(memory: Memory, *variables: Any, degree: int = 1, raw: bool = False) -> Matrix:
    if len(variables) == 2 and np.isscalar(variables[1]):
        variables, degree = variables[:1], variables[1]  # type: ignore[assignment]
    if degree != int(degree) or not 1 <= degree <= 1000 ** (1 / len(variables)):
        raise ValueError(f"{degree} is not a usable degree")
    powers = range(int(degree) + 1)
    bases = [
        x[:, None] ** powers if raw else _orthogonal(memory.setdefault(str(i), {}), x, int(degree))
        for i, x in enumerate(map(numbers, variables))
    ]
    kept = [each[::-1] for each in product(powers, repeat=len(bases)) if 0 < sum(each) <= degree]
    columns = [np.prod([basis[:, i] for basis, i in zip(bases, each, strict=True)], axis=0) for each in kept]
    return Matrix(np.column_stack(columns), tuple(".".join(map(str, each)) for each in kept))


def _splines(memory: Memory, x: Floats, inner: int, knots: Any, boundary: Any, degree: int) -> Any:
    """All the B-splines on the given knots, or on `inner` knots at quantiles of `x`."""
    from scipy.interpolate import BSpline

    if not memory:
        low, high = sorted(numbers(boundary)) if boundary is not None else (np.nanmin(x), np.nanmax(x))
        if not (low < high and inner < len(x)):
            raise ValueError("it has too few distinct values for this spline")
        if knots is None:
            knots = np.quantile(x[(x >= low) & (x <= high)], np.linspace(0, 1, max(inner, 0) + 2)[1:-1])
            # R moves a quantile that falls on a boundary an eighth of the way to the next knot.
            for edge in (low, high):
                if len(others := knots[knots != edge]):
                    knots[knots == edge] += (others[np.argmin(abs(others - edge))] - edge) / 8
        memory["knots"] = np.sort(np.r_[[low] * (degree + 1), numbers(knots), [high] * (degree + 1)])
    return BSpline(memory["knots"], np.eye(len(memory["knots"]) - degree - 1), degree)


def bs(
    memory: Memory,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Matrix:
    x, intercept = numbers(x), intercept or include_intercept
    if Boundary_knots is None and not memory:
        given = zip((lower_bound, upper_bound), (np.nanmin(x), np.nanmax(x)), strict=True)
        Boundary_knots = [seen if bound is None else bound for bound, seen in given]
    splines = _splines(memory, x, int((df or 0) - degree - intercept), knots, Boundary_knots, int(degree))
    return Matrix.numbered(splines(x)[:, int(not intercept) :])


def ns(
    memory: Memory,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Matrix:
    """Cubic splines without curvature at the boundary knots, continued beyond them as straight lines."""
    x, first = numbers(x), int(not intercept)
    splines = _splines(memory, x, int((df or 0) - 1 - intercept), knots, Boundary_knots, 3)
    ends = memory["knots"][[0, -1]]
    inside = np.clip(x, *ends)
    basis = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    flat = np.linalg.qr(splines(ends, 2)[:, first:].T, mode="complete")[0][:, 2:]
    return Matrix.numbered(basis[:, first:] @ flat)


def cut(
    memory: Memory,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Factor | Floats:
    x = numbers(x)
    if not memory:
        if np.size(breaks) > 1:
            memory["edges"] = np.sort(numbers(breaks))
        elif 2 <= breaks <= 100_000:
            memory["edges"] = np.linspace(np.nanmin(x), np.nanmax(x), int(breaks) + 1)
            memory["edges"][[0, -1]] += np.ptp(memory["edges"]) * np.array([-0.001, 0.001])
        else:
            raise ValueError(f"{breaks} is not a usable number of intervals")
    edges = memory["edges"]
    if np.any(edges[1:] == edges[:-1]):
        raise ValueError("the breaks are not distinct")
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    codes[codes == len(edges) - 1] = -1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    if labels is None:
        labels = _interval_labels(edges, int(dig_lab), right, include_lowest)
    if len(labels) != len(edges) - 1:
        raise ValueError("there must be one label for each interval")
    return Factor(codes, tuple(labels), ordered_result)


def _interval_labels(edges: Floats, digits: int, right: bool, closed: bool) -> list[str]:
    written: list[str] = []
    while len(set(written)) < len(edges):
        written = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        digits += 1
    if written[0] == "-Inf" and written[-1] == "Inf":
        written[-1] = " Inf"  # R writes the infinite breaks at one width.
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(written)]
    if closed:
        end = 0 if right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels


def contrast_polynomials(count: int) -> Floats:
    """R's ``contr.poly``."""
    return _orthogonal({}, np.arange(count, dtype=float), count - 1)[:, 1:]


LEARNERS: dict[str, Any] = {f.__name__: f for f in (scale, center, standardize, poly, bs, ns, cut)}
