"""What every subset search hands back when it has no time at all."""

import numpy as np
import pandas as pd
import pytest

from rstep import RStepWarning, regsubsets
from rstep.search import subsets

KINDS = [{}, {"by": "term"}, {"family": "poisson"}, {"criterion": "raic"}]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 34))).add_prefix("x")
    return frame.assign(g=rng.choice(list("abc"), 120), y=rng.poisson(5, 120))


def hurried(data, **options):
    with pytest.warns(RStepWarning, match="not proven"):
        return regsubsets("y ~ .", data, time_limit=0, **options)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("method", ["exhaustive", "forward", "backward", "seqrep"])
def test_forward_selection_fills_the_sizes(monkeypatch, data, method, kind):
    monkeypatch.setattr(subsets, "GRACE_SECONDS", None)
    result = hurried(data, method=method, **kind)
    assert not result.proven
    assert "not proven" in str(result.summary())
    assert "not proven" in str(result.table())
    assert list(result.table()["size"]) == list(range(1, 9))
    if not kind:
        assert result.summary().rss[5] == pytest.approx(result.fit(6).ssr)


@pytest.mark.parametrize("method", ["forward", "backward", "seqrep"])
def test_the_filling_has_a_limit_of_its_own(monkeypatch, data, method):
    monkeypatch.setattr(subsets, "GRACE_SECONDS", 0)
    assert len(hurried(data, method=method)) == 1
