"""The clock and the progress bar."""

import io
import sys

import pytest

from rstep.search import watch as module
from rstep.search.watch import QUIET_SECONDS, Watch


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def clock(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(module, "monotonic", lambda: now[0])
    return now


def test_the_time_runs_out(clock):
    watch = Watch(time_limit=5)
    clock[0] += 4.9
    assert watch.tick(0.1)
    assert not watch.expired
    clock[0] += 0.2
    assert not watch.tick(0.2)
    assert watch.expired


def test_without_a_limit_it_never_does(clock):
    with Watch() as watch:
        clock[0] += 1e9
        assert watch.tick(0.5)


@pytest.mark.parametrize(("kind", "shown"), [(Terminal, True), (Cell, True), (io.StringIO, False)])
def test_a_slow_job_shows_a_bar_to_someone_who_is_looking(kind, shown, clock, monkeypatch):
    stream = kind()
    monkeypatch.setattr(sys, "stderr", stream)
    with Watch(label="Resampling") as watch:
        watch.tick(0.1)
        assert not stream.getvalue()
        clock[0] += QUIET_SECONDS
        watch.tick(0.25)
        watch.tick(7.0)
    assert ("Resampling:  25%" in stream.getvalue()) == shown


def test_no_standard_error(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    watch = Watch()
    clock[0] += QUIET_SECONDS
    assert watch.tick(0.5)
