"""The caller's data, held safe from later edits and read by column name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Floats
from rstep.errors import DataError, suggestion
from rstep.formula.values import WrongKind, from_column, numbers

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame from a frame, a Polars frame, a mapping of columns or a record array."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "iter_columns"):
        data = {column.name: _from_polars(column) for column in data.iter_columns()}
    if not (isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None)):
        raise DataError(f"data must be a DataFrame or a dict of columns, not {type(data).__name__}.")
    try:
        return pd.DataFrame(dict(data) if isinstance(data, Mapping) else data)
    except ValueError as error:
        shapes = ", ".join(f"{name!r} {np.shape(column)}" for name, column in data.items())
        raise DataError(f"The columns of data must be vectors of one length, but are {shapes}.") from error


def _from_polars(column: Any) -> Any:
    is_enum = type(column.dtype).__name__ == "Enum"
    return pd.Categorical(column.to_numpy(), list(column.dtype.categories)) if is_enum else column.to_numpy()


def matrix_frame(matrix: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A frame from a matrix. As in leaps, columns without names are lettered, or numbered if there are many."""
    if isinstance(matrix, pd.DataFrame | Mapping) or hasattr(matrix, "iter_columns"):
        return as_frame(matrix)
    if np.ndim(matrix) not in (1, 2):
        raise DataError(f"A matrix has rows and columns, but this has shape {np.shape(matrix)}.")
    if isinstance(matrix, pd.Series):
        return matrix.to_frame(matrix.name or "a")
    count = np.shape(matrix)[1] if np.ndim(matrix) == 2 else len(names or "a")
    if names is not None and (len(names) != count or np.size(matrix) % count):
        raise DataError(f"The matrix has shape {np.shape(matrix)}, but the fit had {len(names)} columns.")
    names = names or (list(ascii_lowercase[:count]) if count <= 26 else [str(i + 1) for i in range(count)])
    return pd.DataFrame(np.reshape(matrix, (-1, count)), columns=list(names))


class Frame:
    def __init__(self, data: Any) -> None:
        self.data = as_frame(data).copy(deep=not _COPY_ON_WRITE)
        self.index = self.data.index
        keys = self.data.columns.tolist()
        self.names = list(map(str, keys))
        self._keys = dict(zip(self.names, keys, strict=True))
        self._counts = Counter(self.names) if len(self._keys) < len(keys) else {}

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> pd.Series:
        if self._counts.get(name, 1) > 1:
            raise DataError(f"The data have {self._counts[name]} columns named {name!r}. Rename or drop one.")
        return self.data[self._keys[name]]

    def aligned(self, vector: Any, what: str) -> Any:
        """One value for each row: a Series is matched by its index, and anything else by position."""
        if isinstance(vector, pd.Series | pd.DataFrame) and not vector.index.equals(self.index):
            if not (vector.index.is_unique and self.index.isin(vector.index).all()):
                raise DataError(
                    f"The index of {what} does not match that of the data. "
                    "Give it the same index, or pass .to_numpy() to match by position."
                )
            return vector.reindex(self.index)
        if not isinstance(vector, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray):
            vector = np.array(vector)
        if vector.shape[:1] != (len(self),):
            raise DataError(f"{what} has shape {vector.shape}, but the data have {len(self)} rows.")
        return vector.copy()

    def vector(self, given: Any, what: str) -> Floats:
        """A number for each row, from a column's name or from anything that `aligned` takes."""
        if isinstance(given, str) and given not in self:
            raise DataError(f"{what} names {given!r}, which is not a column.{suggestion(given, self.names)}")
        try:
            values = numbers(
                from_column(self[given] if isinstance(given, str) else self.aligned(given, what))
            )
        except WrongKind as error:
            raise DataError(f"Cannot use {what}: {error}.") from None
        if values.ndim > 1:
            raise DataError(f"{what} has shape {values.shape}, but must have one number for each row.")
        if np.isinf(values).any():
            raise DataError(f"{what} is infinite at row {self.index[np.isinf(values)][0]!r}. Drop such rows.")
        return values
