import pandas as pd
import pytest

from tests.r_reference.replay import HERE


@pytest.fixture
def d():
    """72 rows of every kind: text a, b, c and yn; numbers x, z, w, y, g; counts k, s, f, cnt; truth values L."""
    return pd.read_csv(HERE / "data" / "d.csv")
