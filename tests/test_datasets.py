import subprocess
import sys

import pytest

import rstep
from rstep import datasets


def test_levels_and_row_names_are_rs():
    assert datasets.load("swiss").index[0] == "Courtelary"
    assert datasets.load("hitters").shape == (322, 20)
    assert datasets.load("npk")["block"].cat.categories.tolist() == list("123456")
    assert datasets.load("esoph")["alcgp"].cat.ordered


@pytest.mark.parametrize("name", datasets.names())
def test_only_two_data_sets_have_missing_values(name):
    assert datasets.load(name).isna().any(axis=None) == (name in ("airquality", "Hitters"))


def test_an_unknown_name_lists_the_known():
    with pytest.raises(rstep.OptionError, match="'swiss'"):
        datasets.load("../pyproject")


def test_heavy_libraries_wait_for_their_first_use():
    code = (
        "import sys, rstep; rstep.regsubsets('Fertility ~ .', rstep.datasets.load('swiss')).summary()\n"
        "assert not {'statsmodels', 'numba', 'matplotlib', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
