"""The shortcuts of the greedy searches change no answer."""

import numpy as np
import pytest

from rstep import regsubsets
from rstep.search.greedy import Greedy
from tests.search.designs import DESIGNS


@pytest.mark.parametrize("method", ["backward", "seqrep"])
@pytest.mark.parametrize("name", [name for name in DESIGNS if name != "constant response"])
def test_same_rows_as_single_moves(monkeypatch, name, method):
    x, y = DESIGNS[name](np.random.default_rng(0), 40)
    quick = regsubsets(x, y, method=method, nvmax=6).summary()
    monkeypatch.setattr(Greedy, "_solver", lambda *_: None)
    slow = regsubsets(x, y, method=method, nvmax=6).summary()
    assert quick.which.equals(slow.which)
    assert quick.rss == pytest.approx(slow.rss)
