"""The folds of a cross-validation."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rstep.errors import OptionError
from rstep.fit.folds import Fold
from rstep.fit.model import Sample


def make_folds(folds: Any, seed: Any, sample: Sample) -> list[Fold]:
    """From a count, a label for each row (or the name of a column of them), or a scikit-learn splitter."""
    count, frame = len(sample.design), sample.model.source.frame
    if isinstance(folds, Integral):
        if not 2 <= int(folds) <= count:
            raise OptionError(f"folds must be from 2 to the {count} rows, not {folds}.")
        labels = np.random.default_rng(seed).permutation(count) % int(folds)
    elif hasattr(folds, "get_n_splits"):
        try:
            return [
                (np.asarray(a), np.asarray(b))
                for a, b in folds.split(np.empty((count, 1)), sample.response.y)
            ]
        except (ValueError, TypeError) as error:
            raise OptionError(
                f"The splitter failed: {error} For groups, give one fold label per row."
            ) from None
    else:
        if isinstance(folds, str) and folds in frame:
            folds = frame[folds]
        if isinstance(folds, pd.Series) and len(folds) == count < len(frame):
            folds = folds.reindex(frame.index)
        if np.ndim(folds) != 1:
            raise OptionError(f"folds must be a count, one label for each row or a splitter, not {folds!r}.")
        if isinstance(folds, pd.Series) or len(folds) != count:
            folds = np.asarray(frame.aligned(folds, "folds"))[sample.design.positions]
        labels = pd.factorize(np.asarray(folds), sort=True)[0]
        if labels.min() < 0 or labels.max() < 1:
            raise OptionError("folds needs a label for every row used, and at least two different labels.")
    return [(np.flatnonzero(labels != i), np.flatnonzero(labels == i)) for i in range(labels.max() + 1)]
