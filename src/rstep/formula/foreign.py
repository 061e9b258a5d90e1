"""Calls to Python code from a formula."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rstep.formula.columns import for_python
from rstep.formula.environment import Environment
from rstep.formula.frames import Frame
from rstep.formula.tokens import python_names


def run_python(code: str, frame: Frame, environment: Environment) -> Any:
    import patsy.builtins

    def column(name: str) -> pd.Series:
        return for_python(frame[name])

    names = {word: column(word) for word in python_names(code) if word in frame and f"{word}(" not in code}
    return eval(code, {**vars(patsy.builtins), "np": np, "pd": pd, "Q": column, **environment, **names})


def in_row_order(result: Any, index: pd.Index) -> Any:
    """A result whose rows come back in another order, as from ``groupby``, is matched by its index."""
    if (
        not isinstance(result, pd.Series | pd.DataFrame)
        or len(result) != len(index)
        or result.index.equals(index)
    ):
        return result
    # A function that builds a new Series numbers it from 0, whatever the data's labels are.
    labelled = result.index.nlevels == index.nlevels and not result.index.equals(pd.RangeIndex(len(index)))
    return (
        result.reindex(index)
        if labelled and result.index.is_unique and index.isin(result.index).all()
        else result
    )


def run_stateful(
    function: Callable[..., Any], memory: dict[str, Any], arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    """One of patsy's stateful transforms, on the complete rows, since they cannot skip missing values."""
    gaps = [each.isna().to_numpy() for each in arguments if isinstance(each, pd.Series)]
    missing = np.any(gaps, axis=0)
    if missing.any():
        arguments = [each[~missing] if isinstance(each, pd.Series) else each for each in arguments]
    if not memory:
        transform = function.__patsy_stateful_transform__()  # type: ignore[attr-defined]
        transform.memorize_chunk(*arguments, **keywords)
        transform.memorize_finish()
        memory["state"] = Environment(transform=transform)  # An environment can pickle it.
    if missing.any() and missing.all() and "shape" in memory:
        return np.full((len(missing), *memory["shape"]), np.nan)
    result = memory["state"]["transform"].transform(*arguments, **keywords)
    memory.setdefault("shape", np.shape(result)[1:])
    if not missing.any():
        return result
    filled = np.full((len(missing), *memory["shape"]), np.nan)
    filled[~missing] = result
    return filled
