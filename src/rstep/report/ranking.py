"""The text of ``Subsets.table``, which has no counterpart in R."""

import math
from collections.abc import Sequence

from rstep.arrays import Floats
from rstep.digits import format_numbers
from rstep.errors import text_width
from rstep.report.text import WIDTH, matrix_text, padded

_LOG_LIKELIHOODS = ("aic", "aicc", "bic", "cp", "raic")


def criterion_cells(name: str, values: Floats) -> list[str]:
    """Two decimals where differences are what counts, and otherwise digits enough to tell rows apart."""
    numbers = values.tolist()
    if name in (*_LOG_LIKELIHOODS, "adjr2") and not (abs(values[abs(values) < math.inf]) >= 1e9).any():
        places = 4 if name == "adjr2" else 2
        cells = format_numbers(numbers)
        return [f"{v:z.{places}f}" if math.isfinite(v) else c for v, c in zip(numbers, cells, strict=True)]
    return format_numbers(numbers, 5 if (abs(values) >= 100).any() else 4)


def _wrapped(names: str, width: int) -> list[str]:
    lines: list[str] = []
    for name in names.replace(", ", ",\0").split("\0"):
        if lines and text_width(f"{lines[-1]} {name}") <= width:
            lines[-1] += f" {name}"
        else:
            lines.append(name)
    return lines


def _lines(labels: Sequence[str], columns: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    cells = [padded([name, *column], left=name == "variables") for name, column in columns]
    return ["  ".join(row).rstrip() for row in zip(padded(["", *labels], left=True), *cells, strict=True)]


def _has_winner(name: str, cells: Sequence[str]) -> bool:
    return name != "variables" and any(cell.endswith("*") for cell in cells)


def ranking_text(labels: Sequence[str], columns: Sequence[tuple[str, Sequence[str]]]) -> str:
    """One block if it fits the line. Otherwise the variables go above the numbers, and wrap."""
    # A name stands over the digits, and not over the place of the winner's star.
    columns = [(name + " " * _has_winner(name, cells), cells) for name, cells in columns]
    lines, named = _lines(labels, columns), dict(columns)
    if max(map(text_width, lines)) < WIDTH:
        return "\n".join(lines)
    numbers = [column for column in columns if column[0] != "variables"]
    lines = _lines(labels, numbers)
    below = "\n".join(lines) if max(map(text_width, lines)) < WIDTH else matrix_text(labels, numbers)
    if "variables" not in named:
        return below
    margins = _lines(labels, [column for column in columns if column[0] == "size"])
    indent, above = max(map(text_width, margins)) + 2, []
    for margin, names in zip(padded(margins, left=True), ["variables", *named["variables"]], strict=True):
        above.append(f"{margin}  " + f"\n{' ' * indent}".join(_wrapped(names, WIDTH - 1 - indent)))
    return "\n".join([*above, "", below])
