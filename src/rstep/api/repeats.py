"""One job on many folds or resamples: in this process while that is quicker, and otherwise through joblib."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import perf_counter
from typing import Any, TypeVar

from rstep.api import options
from rstep.search.watch import Watch
from rstep.threads import one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

START_SECONDS = 3.0
"""About how long new processes take to import the package and load its compiled kernel."""
_WAKE_SECONDS = 0.2
_IDLE_SECONDS = 300.0
_LONGER_THAN_COMPILING = 15.0
_BATCHES_EACH = 8
_BATCH_SECONDS = 1.0

_alive_until: dict[int, float] = {}
"""By their number, when joblib will let the processes of the last job go."""


def repeat(
    job: Callable[[Item, int], Result], items: Sequence[Item], n_jobs: int | None, label: str
) -> list[Result]:
    """The results in the order of `items`. The job's second argument is how many threads it may use."""
    results = []
    with Watch(label=label) as watch:
        for result in _results(job, items, n_jobs):
            results.append(result)
            watch.tick(len(results) / len(items))
    return results


def _results(
    job: Callable[[Item, int], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    from joblib.parallel import LokyBackend, get_active_backend

    backend, configured = get_active_backend()
    n_jobs = configured if n_jobs is None else n_jobs
    if not isinstance(backend, LokyBackend):  # The caller has chosen where the work goes.
        yield from _spread(job, items, n_jobs, backend, len(items))
        return
    workers, quickest = options.workers(n_jobs), float("inf")
    cost = (
        min(START_SECONDS, _WAKE_SECONDS) if perf_counter() < _alive_until.get(workers, 0) else START_SECONDS
    )
    for done, item in enumerate(items, 1):
        start = perf_counter()
        yield job(item, workers)
        # Any one item may have paid for an import or a compilation, so one alone says little.
        quickest, left = min(quickest, perf_counter() - start), len(items) - done
        saving = quickest * (left - -(-left // workers))
        if saving > cost and (done > 1 or quickest > _LONGER_THAN_COMPILING):
            yield from _spread(job, items[done:], workers, backend, int(_BATCH_SECONDS / quickest))
            _alive_until.clear()
            _alive_until[workers] = perf_counter() + _IDLE_SECONDS
            return


def _spread(
    job: Callable[[Item, int], Result], items: Sequence[Item], n_jobs: int | None, backend: Any, most: int
) -> Iterator[Result]:
    """In batches, since the job's data travel with each, but of `most` items, so that progress shows."""
    from joblib import Parallel, delayed

    streams = getattr(backend, "supports_return_generator", False)
    parallel = Parallel(n_jobs, return_as="generator" if streams else "list", batch_size=1)
    batches = _BATCHES_EACH * max(1, backend.effective_n_jobs(parallel.n_jobs))
    size = max(1, min(most, len(items) // batches))
    for batch in parallel(delayed(_batch)(job, items[i : i + size]) for i in range(0, len(items), size)):
        yield from batch


@one_blas_thread
def _batch(job: Callable[[Item, int], Result], items: Sequence[Item]) -> list[Result]:
    return [job(item, 1) for item in items]


def tally(notes: Sequence[Iterable[str]], unit: str, most: int = 3) -> list[str]:
    """A sentence for each of the commonest things that went wrong, given the notes of each fold or resample."""
    counts = Counter(note for each in notes for note in dict.fromkeys(each))
    return [f"In {count} of {len(notes)} {unit}: {note}" for note, count in counts.most_common(most)]
