"""The folds of a cross-validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rstep.arrays import Ints
from rstep.errors import OptionError, suggestion
from rstep.fit.folds import Fold
from rstep.fit.model import Sample

_FORMS = (
    "folds must be a count, a label for each row, a scikit-learn splitter or a list of (train, test) rows"
)


@dataclass(frozen=True)
class Settled:
    """Folds that already count the rows of the sample."""

    folds: list[Fold]


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise OptionError(
            f"seed must be None, a whole number from 0 or a NumPy Generator, not {seed!r}."
        ) from None


def carried_over(folds: Iterable[Fold], rows: Ints) -> list[Fold]:
    """The folds among a choice of `rows`, in which every copy of a row goes where the row went."""
    moved = ((np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b))) for a, b in folds)
    return [(train, test) for train, test in moved if len(train) and len(test)]


def _from_splitter(splitter: Any, sample: Sample) -> list[Fold]:
    y = sample.response.y
    try:
        pairs = [(np.asarray(a), np.asarray(b)) for a, b in splitter.split(np.zeros((len(y), 1)), y)]
    except (ValueError, TypeError) as error:
        raise OptionError(
            f"The splitter failed: {error} For groups, pass list(splitter.split(data, groups=...))."
        ) from None
    return [(train, test) for train, test in pairs if len(train) and len(test)]


def _from_pairs(pairs: Sequence[Any], sample: Sample) -> list[Fold]:
    """The pairs are positions in the data as given, some of whose rows may not be in use."""
    every = np.arange(len(sample.model.source.frame))
    try:
        folds = [(every[np.asarray(a)], every[np.asarray(b)]) for a, b in pairs]
    except (IndexError, ValueError, TypeError):
        raise OptionError(
            f"Each pair in folds must be the training rows and the test rows, as positions below {len(every)}."
        ) from None
    return carried_over(folds, sample.design.positions)


def _labels(folds: Any, sample: Sample) -> Ints:
    """There may be a label for each row of the data, or for each row in use."""
    count, frame = len(sample.design), sample.model.source.frame
    if isinstance(folds, str):
        if folds not in frame:
            raise OptionError(
                f"folds names {folds!r}, which is not a column.{suggestion(folds, frame.names)}"
            )
        folds = frame[folds]
    if np.ndim(folds) != 1:
        raise OptionError(f"{_FORMS}, not {folds!r}.")
    if isinstance(folds, pd.Series) and len(folds) < len(frame) and folds.index.is_unique:
        folds = folds.reindex(frame.index)
    if len(folds) != count or (isinstance(folds, pd.Series) and count == len(frame)):
        folds = np.asarray(frame.aligned(folds, "folds"))[sample.design.positions]
    labels = pd.factorize(np.asarray(folds), sort=True)[0]
    if labels.min() < 0 or labels.max() < 1:
        raise OptionError("folds needs a label for every row used, and at least two different labels.")
    return labels


def make_folds(folds: Any, seed: Any, sample: Sample) -> list[Fold]:
    """From a count, labels or the name of a column of them, a scikit-learn splitter, or its list of pairs."""
    count, random = len(sample.design), generator(seed)
    if isinstance(folds, Settled):
        made = folds.folds
    elif hasattr(folds, "get_n_splits"):
        made = _from_splitter(folds, sample)
    elif isinstance(folds, list | tuple) and any(isinstance(each, list | tuple) for each in folds):
        made = _from_pairs(folds, sample)
    else:
        if not isinstance(folds, Integral):
            labels = _labels(folds, sample)
        elif 2 <= int(folds) <= count:
            labels = random.permutation(count) % int(folds)
        else:
            raise OptionError(f"folds must be from 2 to the {count} rows, not {folds}.")
        made = [(np.flatnonzero(labels != i), np.flatnonzero(labels == i)) for i in range(labels.max() + 1)]
    if not made:
        raise OptionError("No fold has both training rows and test rows.")
    return made
