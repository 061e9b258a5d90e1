"""Where the folds and resamples run, and that it makes no difference."""

import io
import os
import warnings

import joblib
import numpy as np
import pytest
import statsmodels.formula.api as smf
from distributed import Client, LocalCluster

from rstep import cross_validate, datasets, stability
from rstep.api import repeats
from rstep.search import watch


def answers(d, n_jobs=None):
    shared = {"seed": 1, "n_jobs": n_jobs}

    def bent(x):
        return np.abs(x) ** 0.5

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frames = [
            cross_validate("cnt ~ x + z + a", d, family="poisson", folds=6, **shared).errors,
            cross_validate("y ~ x + z + a", d, folds=6, **shared).errors,
            stability("y ~ bent(x) + C(a, Treatment(1)) + z", data=d, resamples=8, **shared).draws,
            stability(smf.rlm("y ~ bent(x) + C(a, Sum) + z", d).fit(), resamples=8, **shared).draws,
            stability(
                "am ~ wt + drat", data=datasets.load("mtcars"), family="binomial", resamples=30, **shared
            ).draws,
        ]
    return [frame.to_csv() for frame in frames], [str(each.message) for each in caught]


def process_ids(count, n_jobs):
    return set(repeats.repeat(lambda item, threads: os.getpid(), range(count), n_jobs, "Testing"))


def test_processes_give_the_same_answers(d, monkeypatch):
    expected = answers(d, 1)
    monkeypatch.setattr(repeats, "START_SECONDS", 0)
    assert process_ids(8, 2) - {os.getpid()}
    assert process_ids(8, 1) == {os.getpid()}
    assert answers(d, 2) == expected


def test_waiting_processes_take_a_job_too_short_to_start_them(monkeypatch):
    monkeypatch.setattr(repeats, "_alive_until", {})
    monkeypatch.setattr(repeats, "_WAKE_SECONDS", 0)
    assert process_ids(8, 2) == {os.getpid()}
    with monkeypatch.context() as eager:
        eager.setattr(repeats, "START_SECONDS", 0)
        process_ids(8, 2)
    assert process_ids(8, 2) - {os.getpid()}


def test_threads_give_the_same_answers(d):
    expected = answers(d, 1)
    with joblib.parallel_config(backend="threading", n_jobs=3):
        assert answers(d) == expected


def test_a_short_job_starts_no_process():
    assert process_ids(200, 2) == {os.getpid()}


def test_a_dask_cluster_gives_the_same_answers(d):
    expected = answers(d, 1)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert process_ids(8, None) <= set(client.run(os.getpid).values())
        assert answers(d) == expected


def test_progress_shows_in_a_terminal_only(d, monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def work():
        cross_validate("y ~ x + z", d, folds=3)
        stability("y ~ x + z", data=d, resamples=3)

    monkeypatch.setattr(watch, "QUIET_SECONDS", 0)
    work()
    assert capsys.readouterr() == ("", "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stderr", terminal := Terminal())
        work()
    assert "Cross-validating" in terminal.getvalue()
    assert "Resampling" in terminal.getvalue()
