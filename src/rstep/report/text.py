"""Cells laid out as R prints a matrix or a named vector, on lines of 80 characters."""

from collections.abc import Sequence
from itertools import repeat

from rstep.errors import text_width

WIDTH = 80


def padded(cells: Sequence[str], *, left: bool = False) -> list[str]:
    """`cells` at one width."""
    pad = str.ljust if left else str.rjust
    if "".join(cells).isascii():
        return list(map(pad, cells, repeat(max(map(len, cells), default=0))))
    most = max(map(text_width, cells))
    return [pad(cell, most + len(cell) - text_width(cell)) for cell in cells]


def matrix_text(
    labels: Sequence[str], columns: Sequence[tuple[str, Sequence[str]]], *, left: bool = False
) -> str:
    """Row labels and named columns. Columns that do not fit go in further blocks below."""
    margin = padded(["", *labels], left=True)
    blocks: list[list[list[str]]] = [[margin]]
    used = start = text_width(margin[0])
    for name, cells in columns:
        column = padded([name, *cells], left=left)
        width = text_width(column[0]) + 1
        if used + width >= WIDTH and len(blocks[-1]) > 1:
            blocks.append([margin])
            used = start
        blocks[-1].append(column)
        used += width
    return "\n".join("\n".join(map(" ".join, zip(*block, strict=True))) for block in blocks)


def vector_text(names: Sequence[str], cells: Sequence[str]) -> str:
    both = padded([*names, *cells])
    count = max(1, WIDTH // (text_width(both[0]) + 1))
    rows = both[: len(names)], both[len(names) :]
    return "\n".join(" ".join(row[i : i + count]) + " " for i in range(0, len(names), count) for row in rows)
