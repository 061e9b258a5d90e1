"""``stability`` and its result."""

from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstep.api import options
from rstep.api.repeats import repeat, tally
from rstep.api.resample_search import Choice, ResampleSearch
from rstep.api.stepping import Plan, run
from rstep.api.subjects import from_either, from_fit
from rstep.arrays import Ints
from rstep.errors import FitError, OptionError, warn
from rstep.fit.bootstrap import draw_rows
from rstep.fit.splits import generator
from rstep.models.origin import Results
from rstep.report.grid import Grid
from rstep.report.table import Table
from rstep.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MODELS_SHOWN = 5


class Stability:
    """What a stepwise search chose on bootstrap samples. A frequency is a share of the resamples, from 0 to 1.

    Attributes
    ----------
    fit : statsmodels results
        What `step` gives on the data themselves.
    terms : Table
        Each term's ``frequency``, highest first, and whether it is ``selected`` in `fit`.
    models : Table
        Each model's ``frequency``, highest first, whether it is the one ``selected``, and its ``formula``.
    coefficients : Table
        Each coefficient's ``estimate`` in `fit`, and the mean, standard deviation and percentiles of its `draws`.
    chosen : DataFrame
        Whether each resample (a row) chose each term (a column).
    draws : DataFrame
        The coefficients of each resample: 0 where the term is out, and NaN where they cannot be estimated.
    resamples, failed : int
        How many searches ended, and how many could not and are left out.
    """

    def __init__(
        self, fit: Results, job: ResampleSearch, choices: dict[int, Choice], seeds: list[int]
    ) -> None:
        self.fit, self.resamples, self.failed = fit, len(choices), len(seeds) - len(choices)
        sample, model, labels = job.plan.sample, from_fit(fit).model, job.largest.labels
        self._seeds, self._response, self._positions = seeds, sample.response, sample.design.positions
        own = job.choice(model.formula, np.arange(len(sample.design)), sample.response, model.kind)
        index = pd.Index(list(choices), name="resample")

        chosen = np.zeros((len(choices), len(labels)), dtype=bool)
        for row, choice in zip(chosen, choices.values(), strict=True):
            row[list(choice.terms)] = True
        self.chosen = pd.DataFrame(chosen, index, labels)
        order = np.argsort(-chosen.sum(axis=0), kind="stable")
        columns: dict[str, Any] = {
            "frequency": chosen.mean(axis=0)[order],
            "selected": np.isin(order, own.terms),
        }
        self.terms = Table.of(Grid([labels[i] for i in order], columns, "subsets"))

        counts = Counter(choice.terms for choice in choices.values()).most_common()
        columns = {
            "frequency": [count / len(choices) for _, count in counts],
            "selected": [terms == own.terms for terms, _ in counts],
            "formula": [job.largest.with_terms(job.terms(terms)).text for terms, _ in counts],
        }
        self.models = Table.of(Grid(range(1, len(counts) + 1), columns, "subsets"))

        fits = [each.coefficients for each in (own, *choices.values())]
        names = list(dict.fromkeys([*job.names, *(name for each in fits for name in each)]))
        values = np.array([[each.get(name, 0.0) for name in names] for each in fits])
        self.draws = draws = pd.DataFrame(values[1:], index, names)
        columns = {"estimate": values[0], "mean": draws.mean().to_numpy(), "sd": draws.std().to_numpy()}
        columns |= zip(("2.5%", "50%", "97.5%"), draws.quantile([0.025, 0.5, 0.975]).to_numpy(), strict=True)
        self.coefficients = Table.of(Grid(names, columns, "subsets"))

    def rows(self, resample: int) -> Ints:
        """The positions in the data of the rows of a resample. Resamples count from 1."""
        if not isinstance(resample, Integral) or not 1 <= resample <= len(self._seeds):
            raise OptionError(f"resample counts from 1 to {len(self._seeds)}, so it cannot be {resample!r}.")
        return self._positions[draw_rows(self._response, self._seeds[resample - 1])]

    def __repr__(self) -> str:
        models, share = (
            self.models.head(_MODELS_SHOWN),
            self.models["frequency"][self.models["selected"]].sum(),
        )
        return "\n".join(
            [
                f"Stability over {self.resamples} bootstrap samples"
                + f" ({self.failed} more failed)" * (self.failed > 0),
                f"Selected: {self.fit.formula}",
                f"Chosen again in {share:.1%} of the samples",
                "",
                repr(self.terms),
                "",
                f"Most frequent of {len(self.models)} models:",
                *(f"{row.frequency:6.1%}  {row.formula}" for row in models.itertuples()),
            ]
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how often each term was chosen, for the 50 most frequent."""
        from rstep.report.validation_plots import plot_frequencies

        terms = self.terms
        return plot_frequencies(
            list(terms.index), terms["frequency"].to_numpy(), terms["selected"].to_numpy(), ax
        )

    def plot_coefficients(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the spread of the 50 coefficients that are most often in, each in its own standard deviations."""
        from rstep.report.validation_plots import plot_spread

        draws = self.draws.drop(columns=["(Intercept)", "Intercept", "const"], errors="ignore")
        names = (draws.fillna(0) != 0).mean().sort_values(ascending=False, kind="stable").index
        return plot_spread(
            list(names), draws[names].to_numpy(), self.coefficients["estimate"][names].to_numpy(), ax
        )


@one_blas_thread
def stability(
    model: Any,
    scope: Any = None,
    *,
    resamples: int = 200,
    seed: Any = None,
    n_jobs: int | None = None,
    data: Any = None,
    family: Any = None,
    direction: str | None = None,
    k: float = 2,
    criterion: Any = "aic",
    scale: float = 0,
    test: str | None = None,
    nvmax: int | None = None,
    steps: int = 1000,
    keep: Callable[[Results, float], Any] | None = None,
    trace: int = 0,
) -> Stability:
    """Rerun `step` on bootstrap samples, to see how much its choice owes to chance.

    Parameters
    ----------
    model, scope
        As in `step`: where the search starts, and not its result.
    resamples
        How many samples to draw. Each has as many rows as the data, drawn with replacement.
    seed
        Seeds the samples.
    n_jobs
        The most cores to use, by default all. Processes start only if the work is long enough to repay them.
        Inside ``joblib.parallel_config(backend=...)`` the samples go to that backend.
    data, family, direction, k, criterion, scale, test, nvmax, steps
        As in `step`.
    keep, trace
        As in `step`, for the search on the data themselves only.

    Examples
    --------
    >>> from rstep import datasets
    >>> result = stability("Fertility ~ .", data=datasets.load("swiss"), resamples=50, seed=1)
    >>> result.terms.index[-1]
    'Examination'
    """
    resamples = options.count("resamples", resamples, 1)
    options.workers(n_jobs)
    seeds = generator(seed).integers(2**63, size=resamples).tolist()
    subject = from_either(model, data, family)
    plan = Plan(
        subject.model,
        scope,
        direction=direction,
        k=k,
        criterion=criterion,
        scale=scale,
        test=test,
        nvmax=nvmax,
        steps=steps,
    )
    fit = run(subject, plan, keep, trace)
    job = ResampleSearch(plan, subject.origin)
    reruns = repeat(job, seeds, n_jobs, "Resampling")
    choices = {i: rerun.choice for i, rerun in enumerate(reruns, 1) if rerun.choice is not None}
    if not choices:
        raise FitError(
            f"The search failed on every resample, which has fewer distinct rows. {reruns[0].notes[0]}"
        )
    notes = tally([rerun.notes for rerun in reruns], "resamples")
    if len(choices) < resamples:
        notes.insert(0, f"The search failed on {resamples - len(choices)} resamples, which are left out.")
    if scope is None and hasattr(model, "trace"):
        notes.append(
            "This fit is the result of a search, so its terms will look too stable. Pass the starting model."
        )
    if notes:
        warn(" ".join(notes))
    return Stability(fit, job, choices, seeds)
