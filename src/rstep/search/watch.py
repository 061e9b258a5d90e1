"""The clock and the progress bar of a long job."""

import sys
from time import monotonic
from typing import Any, Self

QUIET_SECONDS = 1.0
_BAR_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}"


class Watch:
    """Times a job from now, and shows its progress on standard error once it has proved slow.

    >>> with Watch(time_limit=60, label="Resampling") as watch:
    ...     watch.tick(0.5)
    True
    """

    def __init__(self, time_limit: float | None = None, label: str = "Searching") -> None:
        self.time_limit, self.label = time_limit, label
        self.expired = False
        self._start = monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def tick(self, fraction_done: float) -> bool:
        """Report progress. Return False, and set `expired`, once the time is up."""
        elapsed = monotonic() - self._start
        if self.time_limit is not None and elapsed >= self.time_limit:
            self.expired = True
        elif elapsed >= QUIET_SECONDS and _someone_is_looking():
            self._show(min(max(fraction_done, 0.0), 1.0))
        return not self.expired

    def _show(self, fraction_done: float) -> None:
        if self._bar is None:
            # The text bar works in notebooks too; tqdm.auto would warn there without ipywidgets.
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self.label,
                total=1.0,
                initial=fraction_done,
                file=sys.stderr,
                leave=False,
                miniters=0,
                bar_format=_BAR_FORMAT,
            )
        self._bar.update(fraction_done - self._bar.n)


def _someone_is_looking() -> bool:
    """Whether standard error is a terminal or a notebook's cell, and not a log."""
    stream = sys.stderr
    in_notebook = any(kind.__module__.startswith("ipykernel") for kind in type(stream).__mro__)
    return in_notebook or (hasattr(stream, "isatty") and stream.isatty())
