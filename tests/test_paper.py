"""The example that reproduces Çetin and Erar (2002), and its page."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from examples import paper
from rstep import regsubsets

PAGE = Path(__file__).parents[1] / "docs" / "paper.md"


def test_the_inferred_formulas_give_all_fourteen_values_of_table_3():
    ours = paper.hald_criteria()
    assert len(ours) == 15
    assert paper.TABLE_3.size == 14
    for (subset, name), printed in paper.TABLE_3.stack().items():
        assert f"{ours.loc[subset, name.lower() + '3']:.6f}".startswith(printed)


def test_the_choices_on_halds_data():
    chosen = paper.hald_choices()
    assert chosen["AICC"].tolist() == ["12", "14", "4"]
    assert chosen["AICF, nvmax=2"].tolist() == ["12", "14", "13"]
    assert chosen["RAIC"].tolist() == ["12", "12", "14"]


@pytest.mark.filterwarnings("ignore::rstep.RStepWarning")
@pytest.mark.parametrize("noise", [0.1, 1, 10])
def test_reading_the_table_equals_a_search_under_each_cap(noise):
    random = np.random.default_rng(1)
    x = pd.DataFrame(random.uniform(-1, 1, (15, 5)), columns=["x1", "x2", "x3", "x4", "x5"])
    y = x.to_numpy() @ paper.BETAS[1] + noise * random.standard_t(2, 15)
    for (criterion, cap), subset in paper.choices(x, y).items():
        best = regsubsets(x, y, intercept=False, nvmax=paper.CAPS[cap], criterion=criterion).best()
        assert paper.short("".join(best.params.index)) == subset


def test_the_simulation_is_seeded_and_its_cells_are_in_place():
    ours = paper.simulate(runs=2, jobs=1)
    assert ours.equals(paper.simulate(runs=2, jobs=1))
    totals = ours.groupby(["beta", "outliers", "variance", "criterion", "source"])["percent"].sum()
    assert totals.tolist() == [100] * 108
    tables = paper.simulation_tables(ours)
    assert tables["Table 1"].loc[(0, "12345"), "AICF, σ² = 1"] == "0 / 0 / 100"
    assert tables["Table 2"].loc[(1, "124"), "AICC, σ² = 1"].startswith("63 / ")
    assert tables["The true model"].loc[("Beta1", "0.01", 0), "AICF"] == "100 / 100 / 0"


def test_the_script_prints_the_tables_and_draws_the_figures_of_the_page(tmp_path):
    command = [sys.executable, "-Xutf8", paper.__file__, "--runs=1", "--jobs=1", f"--figures={tmp_path}"]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    page, tables = PAGE.read_text(encoding="utf-8"), printed.strip().split("\n\n")[1::2]
    assert len(tables) == 6
    assert all(table in page for table in tables[:3])
    figures = sorted(path.name for path in tmp_path.iterdir())
    assert len(figures) == 3
    assert all(f"(figures/{name})" in page and (PAGE.parent / "figures" / name).exists() for name in figures)
