"""Çetin and Erar (2002), "Variable selection with Akaike information criteria: a comparative study".

Prints the tables of docs/paper.md as Markdown:

    python examples/paper.py [--runs 500] [--seed 2002] [--jobs 2] [--figures docs/figures]
"""

import argparse
import math
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from rstep import datasets, regsubsets
from rstep.criteria import Criterion, Stats

CRITERIA = ("raic", "aicf", "aicc")
BETAS = {1: (2 * math.sqrt(5), 4, math.sqrt(3), 1, 0), 2: (2 * math.sqrt(5), 4, -math.sqrt(3), 1, 0)}
VARIANCES = (0.01, 1, 100)
OUTLIERS = (0, 1, 2)
ROWS = 15
SHIFT = 10
"""What an outlier adds to its error, in standard deviations. The paper gives no size."""
CAPS = {"cap": 4, "no cap": 5}
TRUE = "1234"

TABLE_3 = pd.DataFrame(
    {
        "AICC": ["36.62", "53.8", "38.07", "42.46", "42.44", "42.77", "44.88"],
        "AICF": ["36.88", "1.74", "28.56", "45.80", "45.93", "43.34", "29.85"],
    },
    ["12", "13", "14", "123", "124", "134", "234"],
)


def _table_3_aicc(s: Stats) -> float:
    v, q = s.rss / (s.n - s.p), s.p + 1
    return s.n * (math.log10(v) + 1) + 2 * q + 2 * q * (q + 1) / (s.n - q - 2)


def _table_3_aicf(s: Stats) -> float:
    v, q = s.rss / (s.n - s.p), s.p + 1
    return s.n / v * (s.n * q / (s.n - q - 2) + s.n - q)


# These formulas are inferred from the numbers in Table 3, which do not follow the paper's equations.
TABLE_3_AICC = Criterion("AICC3", _table_3_aicc)
TABLE_3_AICF = Criterion("AICF3", _table_3_aicf, maximize=True)


def short(variables: str) -> str:
    """The paper's name for a subset: ``124`` for x1, x2 and x4."""
    return "".join(filter(str.isdigit, variables))


def hald(outliers: int = 0) -> pd.DataFrame:
    """Hald's data, with the 6th and then the 8th response replaced by 150."""
    data = datasets.load("cement")
    data.loc[data.index[[5, 7][:outliers]], "y"] = 150
    return data


def hald_criteria(outliers: int = 0) -> pd.DataFrame:
    """The criteria of all 15 subsets, by size and name."""
    columns = {}
    for criterion, names in (
        ("aic", ["adjr2", "cp", "bic", "aic", "aicc", "aicf"]),
        ("raic", ["raic"]),
        (TABLE_3_AICC, ["aicc3"]),
        (TABLE_3_AICF, ["aicf3"]),
    ):
        table = regsubsets("y ~ .", hald(outliers), nbest=6, criterion=criterion).table()
        columns |= {name: table[name].set_axis(table["variables"].map(short)) for name in names}
    return pd.DataFrame(columns).sort_index(key=lambda names: names.astype(int)).rename_axis("Subset")


def table_3() -> pd.DataFrame:
    ours = hald_criteria().loc[TABLE_3.index]
    columns = {}
    for name, printed in TABLE_3.items():
        columns[f"{name}, paper"] = printed
        columns[f"{name}, inferred formula"] = ours[f"{name.lower()}3"].map("{:.4f}".format)
    return pd.DataFrame(columns).rename_axis("Subset")


def hald_choices() -> pd.DataFrame:
    rows = []
    for outliers in OUTLIERS:
        values = hald_criteria(outliers)
        aicf, sizes = values["aicf"], values.index.str.len()
        rows.append(
            {
                "AICC": values["aicc"].idxmin(),
                **{f"AICF, nvmax={cap}": aicf[sizes <= cap].idxmax() for cap in (2, 3, 4)},
                "RAIC": values["raic"].idxmin(),
            }
        )
    return pd.DataFrame(rows, OUTLIERS).rename_axis("Outliers")


def draw_figures(folder: Path) -> None:
    from matplotlib.figure import Figure

    folder.mkdir(parents=True, exist_ok=True)
    for outliers in OUTLIERS:
        subsets = regsubsets("y ~ .", hald(outliers), nbest=6)
        figure = Figure(figsize=(12.5, 3.8), layout="constrained")
        for criterion, ax in zip(("aicc", "aicf", "raic"), figure.subplots(1, 3), strict=True):
            subsets.plot_criterion(criterion, ax=ax)
        figure.savefig(folder / f"hald-{outliers}-outliers.png", dpi=80)


def choices(x: pd.DataFrame, y: Any) -> dict[tuple[str, str], str]:
    """Each criterion's subset under each cap. One search has the best of every size, so it serves both caps."""
    squares = regsubsets(x, y, intercept=False, n_jobs=1).table()
    robust = regsubsets(x, y, intercept=False, criterion="raic").table()
    chosen = {}
    for name, table, sign in (("raic", robust, 1), ("aicf", squares, -1), ("aicc", squares, 1)):
        costs, variables = sign * table[name].to_numpy(), table["variables"].tolist()
        for cap, size in CAPS.items():
            chosen[name, cap] = short(variables[costs[:size].argmin()])
    return chosen


def simulate_cell(beta: int, outliers: int, variance: float, runs: int, seed: Any) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    counts: Counter[tuple[str, str, str]] = Counter()
    for _ in range(runs):
        x, errors = random.uniform(-1, 1, (ROWS, 5)), random.normal(size=ROWS)
        errors[:outliers] += SHIFT
        y = x @ BETAS[beta] + math.sqrt(variance) * errors
        chosen = choices(pd.DataFrame(x, columns=["x1", "x2", "x3", "x4", "x5"]), y)
        counts.update((*key, subset) for key, subset in chosen.items())
    return pd.DataFrame(
        [(beta, outliers, variance, *key, 100 * count / runs) for key, count in counts.items()],
        columns=["beta", "outliers", "variance", "criterion", "source", "subset", "percent"],
    )


def simulate(runs: int = 500, seed: int = 2002, jobs: int = -1) -> pd.DataFrame:
    """The percentage of runs in which each subset was chosen. Each cell has a seed of its own."""
    cells = list(product(BETAS, OUTLIERS, VARIANCES))
    seeds = np.random.SeedSequence(seed).spawn(len(cells))
    work = (delayed(simulate_cell)(*cell, runs, each) for cell, each in zip(cells, seeds, strict=True))
    done = Parallel(jobs, return_as="generator")(work)
    return pd.concat(tqdm(done, total=len(cells), unit="cell", disable=None, leave=False), ignore_index=True)


def published() -> pd.DataFrame:
    """Tables 1 and 2, in the form that `simulate` returns."""
    wide = pd.read_csv(Path(__file__).with_name("paper_tables.csv"), comment="#", dtype={"subset": str})
    long = wide.melt(["beta", "outliers", "subset"], value_name="percent")
    long[["criterion", "variance"]] = long.pop("variable").str.split(expand=True)
    return long.astype({"variance": float}).assign(source="paper")


def side_by_side(ours: pd.DataFrame) -> "pd.Series[str]":
    """``paper / cap / no cap`` for each cell and criterion, and each subset that the paper lists."""
    paper = published()
    listed = [*paper["subset"].unique(), "12345"]
    both = pd.concat([paper, ours.assign(subset=ours["subset"].where(ours["subset"].isin(listed), "other"))])
    keys = ["beta", "outliers", "subset", "variance", "criterion"]
    every = pd.MultiIndex.from_product([BETAS, OUTLIERS, [*listed, "other"], VARIANCES, CRITERIA], names=keys)
    wide = both.groupby([*keys, "source"])["percent"].sum().unstack().reindex(every).fillna(0)
    return wide[["paper", *CAPS]].apply(lambda row: " / ".join(f"{v:.0f}" for v in row), axis=1)


def markdown(table: pd.DataFrame, numbers: str | None = None) -> str:
    table = table.map(numbers.format) if numbers else table
    return str(table.reset_index().map(str).to_markdown(index=False, disable_numparse=True, stralign="right"))


def simulation_tables(ours: pd.DataFrame) -> dict[str, pd.DataFrame]:
    cells = side_by_side(ours)
    true = [
        [
            f"Beta{beta}",
            f"{variance:g}",
            outliers,
            *(cells[beta, outliers, TRUE, variance, c] for c in CRITERIA),
        ]
        for beta, variance, outliers in product(BETAS, VARIANCES, OUTLIERS)
    ]
    names = ["Coefficients", "σ²", "Outliers", *map(str.upper, CRITERIA)]
    tables = {"The true model": pd.DataFrame(true, columns=names).set_index(names[:3])}
    rows = cells.index.droplevel(["beta", "variance", "criterion"]).unique().set_names(["Outliers", "Subset"])
    columns = [f"{name.upper()}, σ² = {variance:g}" for variance, name in product(VARIANCES, CRITERIA)]
    for beta, values in zip(BETAS, cells.to_numpy().reshape(len(BETAS), len(rows), -1), strict=True):
        tables[f"Table {beta}"] = pd.DataFrame(values, rows, columns)
    return tables


def main() -> None:
    parser = argparse.ArgumentParser(description="Reproduce Çetin and Erar (2002).")
    parser.add_argument("--runs", type=int, default=500, help="runs in each of the 18 cells")
    parser.add_argument("--seed", type=int, default=2002)
    parser.add_argument("--jobs", type=int, default=-1, help="processes; the default is one for each core")
    parser.add_argument("--figures", type=Path, help="a folder for the figures, which need matplotlib")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    print("## Hald's data", markdown(hald_criteria().iloc[:, :7], "{:.3f}"), sep="\n\n", end="\n\n")
    print("## Table 3", markdown(table_3()), sep="\n\n", end="\n\n")
    print("## Choices with outliers", markdown(hald_choices()), sep="\n\n", end="\n\n", flush=True)
    if options.figures:
        draw_figures(options.figures)
    for title, table in simulation_tables(simulate(options.runs, options.seed, options.jobs)).items():
        print(
            f"## {title}: percent of runs, as paper / cap / no cap", markdown(table), sep="\n\n", end="\n\n"
        )


if __name__ == "__main__":
    main()
