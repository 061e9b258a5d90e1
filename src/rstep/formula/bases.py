"""Transforms that learn from the data: each keeps what it learned in `memory`, for new data."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from rstep.arrays import Floats
from rstep.errors import warn
from rstep.formula.limits import MAX_BASIS
from rstep.formula.values import Factor, Matrix, numbers

Memory = dict[str, Any]


def _whole(what: str, value: Any, least: int, most: int = MAX_BASIS) -> int:
    if not (isinstance(value, int | float | np.number) and least <= value <= most and value == int(value)):
        seen = f", not {value:g}" if isinstance(value, int | float) else ""
        raise ValueError(f"{what} must be a whole number from {least} to {most}{seen}")
    return int(value)


def _column(memory: Memory, x: Any) -> Floats:
    """The one column of a transform, which must be able to learn from it."""
    values = numbers(x)
    if values.ndim != 1:
        raise ValueError("it takes one column")
    if not memory and (np.isinf(values).any() or np.isnan(values).all()):
        raise ValueError("its column has infinite values or none at all. Drop those rows from the data")
    return values


def scale(memory: Memory, x: Any, center: Any = True, scale: Any = True, *, ddof: int = 1) -> Any:
    values = numbers(x)
    if not memory:
        _column(memory, values.ravel())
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


def poly(memory: Memory, *variables: Any, degree: Any = 1, raw: bool = False) -> Matrix:
    if len(variables) == 2 and np.isscalar(variables[1]):
        variables, degree = variables[:1], variables[-1]
    if not 1 <= len(variables) <= 9:
        raise ValueError("it takes from 1 to 9 columns and a degree")
    degree = _whole("the degree", degree, 1, int((20 * MAX_BASIS) ** (1 / max(2, len(variables)))) - 1)
    powers = range(degree + 1)
    bases = []
    for i, x in enumerate(variables):
        own = memory.setdefault(str(i), {})
        bases.append(
            numbers(x).reshape(-1, 1) ** powers if raw else _orthogonal(own, _column(own, x), degree)
        )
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
        if np.size(knots) > MAX_BASIS or not np.isfinite(numbers(knots)).all():
            raise ValueError(f"the knots must be at most {MAX_BASIS} finite numbers")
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
    x, intercept = _column(memory, x), intercept or include_intercept
    df, degree = _whole("df", df or 0, 0), _whole("the degree", degree, 0, 25)
    if Boundary_knots is None and not memory:
        given = zip((lower_bound, upper_bound), (np.nanmin(x), np.nanmax(x)), strict=True)
        Boundary_knots = [seen if bound is None else bound for bound, seen in given]
    splines = _splines(memory, x, df - degree - intercept, knots, Boundary_knots, degree)
    if np.any((x < memory["knots"][0]) | (x > memory["knots"][-1])):
        warn("Some values lie beyond the boundary knots of bs(), where it is erratic. ns() is linear there.")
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
    x, first = _column(memory, x), int(not intercept)
    splines = _splines(memory, x, _whole("df", df or 0, 0) - 1 - intercept, knots, Boundary_knots, 3)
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
    if (x := numbers(x)).ndim != 1:
        raise ValueError("it takes one column")
    if not memory:
        if np.size(breaks) > 1:
            memory["edges"] = np.sort(numbers(breaks))
        else:
            count = _whole("the number of intervals", breaks, 2)
            memory["edges"] = np.linspace(np.nanmin(_column(memory, x)), np.nanmax(x), count + 1)
            memory["edges"][[0, -1]] += np.ptp(memory["edges"]) * np.array([-0.001, 0.001])
    edges = memory["edges"]
    if not np.all(edges[1:] > edges[:-1]):
        raise ValueError("the breaks are not distinct")
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    codes[codes == len(edges) - 1] = -1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    if labels is None:
        labels = _interval_labels(edges, _whole("dig.lab", dig_lab, 1, 22), right, include_lowest)
    if len(labels) != len(edges) - 1:
        raise ValueError("there must be one label for each interval")
    return Factor(codes, tuple(labels), bool(ordered_result)).recoded(list(dict.fromkeys(labels)))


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
