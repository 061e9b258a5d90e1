"""Tail probabilities, which are missing where a test has no degrees of freedom."""

import numpy as np
from scipy import special

from rstep.arrays import Floats


def chi_square_test(statistic: Floats, df: Floats) -> Floats:
    return np.where(df > 0, special.chdtrc(np.maximum(df, 1), np.maximum(statistic, 0)), np.nan)


def f_test(gain: Floats, df: Floats, variance: Floats | float, left: Floats | float) -> tuple[Floats, Floats]:
    """The statistic and p-value of a `gain` on `df` columns, against a `variance` with `left` degrees of freedom."""
    with np.errstate(all="ignore"):
        statistic = np.where(df > 0, gain / df / variance, np.nan)
        if np.all(np.isinf(left)):
            return statistic, chi_square_test(statistic * df, df)
        return statistic, special.fdtrc(df, left, statistic)
