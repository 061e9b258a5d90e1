"""The caller's data, held safe from later edits and read by column name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Bools, Floats
from rstep.errors import DataError, suggestion
from rstep.formula.columns import from_column
from rstep.formula.values import WrongKind, numbers

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame from a Polars or Arrow one, a mapping of columns, a list of rows or a record array."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "iter_columns"):
        data = {column.name: _from_polars(column) for column in data.iter_columns()}
    elif hasattr(data, "column_names") and hasattr(data, "to_pandas"):
        return data.to_pandas()
    if isinstance(data, Mapping):
        return _from_mapping(data)
    is_rows = isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data)
    if is_rows or (isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1):
        return (
            _from_mapping({name: data[name] for name in data.dtype.names})
            if not is_rows
            else pd.DataFrame(data)
        )
    remedy = "Call .collect() on it" if hasattr(data, "collect") else "Read or convert it with pandas"
    raise DataError(f"data must be a DataFrame or a dict of columns, not {type(data).__name__}. {remedy}.")


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {
        name: column[:, 0] if isinstance(column, np.ndarray) and column.shape[1:] == (1,) else column
        for name, column in data.items()
    }
    try:
        return pd.DataFrame(columns)
    except (TypeError, ValueError):
        shapes = {shape_of(column): name for name, column in reversed(columns.items())}
        seen = " and ".join(f"{name!r} has shape {shape}" for shape, name in shapes.items())
        raise DataError(
            f"The columns of data must be vectors of one length, and Series of one index, but {seen}."
        ) from None


def _from_polars(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind in ("Struct", "Array", "Int128", "UInt128"):
        return pd.Series(column.to_list(), dtype=object)
    values = column.to_numpy()
    return pd.Categorical(values, list(column.dtype.categories)) if kind == "Enum" else values


def shape_of(given: Any) -> tuple[int, ...]:
    """``np.shape``, to which a ragged list is a vector of lists."""
    try:
        return np.shape(given)
    except ValueError:
        return (len(given),)


def as_array(given: Any, what: str) -> Any:
    """A copy as an array, in which a list keeps its None and NaN among text."""
    try:
        array = np.array(given, subok=isinstance(given, np.ma.MaskedArray))
    except ValueError:
        raise DataError(f"The entries of {what} have unequal lengths. Give one value for each row.") from None
    return np.array(given, dtype=object) if array.dtype.kind == "U" else array


def matrix_frame(matrix: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A frame from a matrix. As in leaps, columns without names are lettered, or numbered if there are many."""
    if isinstance(matrix, pd.DataFrame | Mapping) or hasattr(matrix, "iter_columns"):
        return as_frame(matrix)
    if isinstance(matrix, pd.Series):
        return matrix.to_frame(matrix.name or "a")
    if hasattr(matrix, "column_names") or getattr(getattr(matrix, "dtype", None), "names", None):
        return as_frame(matrix)
    matrix = as_array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, "the matrix")
    if matrix.ndim not in (1, 2) or 0 in matrix.shape[1:]:
        raise DataError(f"A matrix has rows and columns, but this has shape {np.shape(matrix)}.")
    count = np.shape(matrix)[1] if np.ndim(matrix) == 2 else len(names or "a")
    if names is not None and (len(names) != count or np.size(matrix) % count):
        raise DataError(f"The matrix has shape {np.shape(matrix)}, but the fit had {len(names)} columns.")
    names = names or (list(ascii_lowercase[:count]) if count <= 26 else [str(i + 1) for i in range(count)])
    return pd.DataFrame(np.reshape(matrix, (-1, count)), columns=list(names))


class Frame:
    def __init__(self, data: Any) -> None:
        self.data = as_frame(data).copy(deep=not _COPY_ON_WRITE)
        self.index = self.data.index
        if isinstance(self.data.columns, pd.MultiIndex):  # Named as R's aggregate() would: x.mean.
            self.data.columns = [".".join(filter(None, map(str, key))) for key in self.data.columns]
        self.names = list(map(str, self.data.columns.tolist()))
        self._places = {name: i for i, name in enumerate(self.names)}
        self._counts = Counter(self.names) if len(self._places) < len(self.names) else {}

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __len__(self) -> int:
        return len(self.index)

    def _place(self, name: str) -> int:
        if self._counts.get(name, 1) > 1:
            raise DataError(f"The data have {self._counts[name]} columns named {name!r}. Rename or drop one.")
        return self._places[name]

    def __getitem__(self, name: str) -> pd.Series:
        return self.data.iloc[:, self._place(name)]

    def array(self, name: str) -> Any:
        """A column's own array, which must not be changed. Making a Series of each would double a small search."""
        return self.data._get_column_array(self._place(name))

    def first(self, flags: Bools) -> str:
        """The label of the first flagged row, for a message."""
        label = self.index[flags][:1].tolist()[0]
        return repr(label) if isinstance(label, str) else str(label)

    def aligned(self, vector: Any, what: str) -> Any:
        """One value for each row: a Series is matched by its index, and anything else by position."""
        if isinstance(vector, pd.Series | pd.DataFrame) and not vector.index.equals(self.index):
            alike = vector.index.is_unique and vector.index.nlevels == self.index.nlevels
            if not (alike and self.index.isin(vector.index).all()):
                raise DataError(
                    f"The index of {what} does not match that of the data. "
                    "Give it the same index, or pass .to_numpy() to match by position."
                )
            return vector.reindex(self.index)
        if not isinstance(vector, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray):
            vector = as_array(vector, what)
        if vector.shape[:1] != (len(self),):
            raise DataError(f"{what} has shape {vector.shape}, but the data have {len(self)} rows.")
        return vector.copy()

    def vector(self, given: Any, what: str, used: Bools | bool = True) -> Floats:
        """A number for each row, from a column's name or from anything that `aligned` takes.

        Only the rows that are `used` need be finite.
        """
        if isinstance(given, str) and given not in self:
            remedy = suggestion(given, self.names) or " Compute it as a column, or pass its values."
            raise DataError(f"{what} names {given!r}, which is not a column.{remedy}")
        named = f"{what} {given!r}" if isinstance(given, str) else what
        try:
            values = numbers(
                from_column(self[given] if isinstance(given, str) else self.aligned(given, what))
            )
        except WrongKind as error:
            raise DataError(f"Cannot use {named}: {error}.") from None
        if values.ndim > 1:
            raise DataError(f"{what} has shape {values.shape}, but must have one number for each row.")
        if (infinite := np.isinf(values) & used).any():
            raise DataError(f"{named} is infinite at row {self.first(infinite)}. Drop such rows.")
        return values
