"""Simulated data for the benchmarks."""

import numpy as np
import pandas as pd

from rstep import datasets


def simulate(rng, n, p, rho=0.5, true=10, sigma=3.0, family="gaussian"):
    """Standard normal columns with AR(1) correlation `rho`, of which `true` at random have a coefficient of 1.

    For the other families the linear predictor is scaled down, so that the means stay moderate.
    """
    x = rng.normal(size=(p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    signal = x[rng.permutation(p)[:true]].sum(axis=0)
    mean = np.exp(1 + 0.5 * signal / np.sqrt(max(true, 1)))
    y = {
        "gaussian": lambda: signal + sigma * rng.normal(size=n),
        "outliers": lambda: signal + sigma * rng.standard_t(2, n),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-signal / sigma))),
        "poisson": lambda: rng.poisson(mean),
        "negative.binomial": lambda: rng.poisson(mean * rng.gamma(2, 0.5, n)),
        "Gamma": lambda: mean * rng.gamma(4, 0.25, n),
        "inverse.gaussian": lambda: rng.wald(mean, 40),
    }[family]()
    return pd.DataFrame(x.T, columns=[f"x{j + 1}" for j in range(p)]).assign(y=y)


def with_factors(rng, data, *levels):
    """Adds text columns f1, f2, ... with these numbers of levels. The first has an effect on a continuous y."""
    for i, count in enumerate(levels):
        codes = rng.permutation(np.resize(np.arange(count), len(data)))
        data[f"f{i + 1}"] = pd.Series(np.array([f"level{j:03}" for j in range(count)])[codes])
        if i == 0:
            data["y"] += rng.normal(size=count)[codes]
    return data


def birthwt(rng):
    data = datasets.load("birthwt").drop(columns="bwt")
    return data.assign(race=data.race.map({1: "white", 2: "black", 3: "other"}))
