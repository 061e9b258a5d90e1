"""The caller's data, held safe from later edits and read by column name."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstep.errors import DataError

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
