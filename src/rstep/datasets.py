"""R's example data, with the factor levels that they have in R."""

import json
from pathlib import Path

import pandas as pd

from rstep.errors import OptionError, listed

__all__ = ["load", "names"]

_PACKAGE = Path(__file__).parent
_FOLDER = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parents[1] / "datasets"


def names() -> list[str]:
    """The names that `load` takes."""
    return sorted((path.stem for path in _FOLDER.glob("*.csv")), key=str.lower)


def load(name: str) -> pd.DataFrame:
    """One of the data sets, by its name in any letter case. R's row names are the index.

    Examples
    --------
    >>> load("warpbreaks")["tension"].cat.categories.tolist()
    ['L', 'M', 'H']
    """
    known = {each.lower(): each for each in names()}
    if (found := known.get(str(name).lower())) is None:
        raise OptionError(f"There is no data set {name!r}. There are {listed(known.values(), len(known))}.")
    entry = json.loads((_FOLDER / "levels.json").read_text(encoding="utf-8"))[found]
    dtypes = {column: pd.CategoricalDtype(**levels) for column, levels in entry["factors"].items()}
    return pd.read_csv(_FOLDER / f"{found}.csv", index_col=0 if entry["row_names"] else None, dtype=dtypes)
