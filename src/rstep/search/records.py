"""What a subset search hands back."""

from typing import NamedTuple


class Subset(NamedTuple):
    """One model: its free columns in rising order, and its RSS, deviance or robust loss."""

    columns: tuple[int, ...]
    loss: float
