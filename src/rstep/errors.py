"""The errors and warnings of rstep."""

import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from types import FrameType

Span = tuple[int, int]

_GATHERED: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


class RStepError(Exception):
    """The root of every error that rstep raises."""


class DataError(RStepError, ValueError):
    """The data cannot be used as they are."""


class OptionError(RStepError, ValueError):
    """An argument is out of range, or does not apply to this model."""


class FitError(RStepError, ValueError):
    """A model cannot be fitted or scored."""


class LimitError(RStepError, ValueError):
    """The job is past one of the stated limits."""


class MissingExtraError(RStepError, ImportError):
    """An optional dependency is not installed."""


class FormulaError(RStepError, ValueError):
    """A fault in a formula, shown with carets under ``formula[span[0]:span[1]]``."""

    def __init__(self, message: str, formula: str = "", span: Span | None = None) -> None:
        super().__init__(message, formula, span)
        self.message, self.formula, self.span = message, formula, span

    def __str__(self) -> str:
        if self.span is None:
            return self.message
        start, end = self.span
        end = min(end, start + 60)
        left, right = max(0, start - 60), end + 40
        head, tail = "... " * (left > 0), " ..." * (right < len(self.formula))
        line = "".join(c if c.isprintable() else " " for c in self.formula[left:right])
        before, under = line[: start - left], line[start - left : end - left]
        carets = " " * text_width(head + before) + "^" * max(1, text_width(under))
        return f"{self.message}\n    {head}{line}{tail}\n    {carets}"


def text_width(text: str) -> int:
    """How many places `text` takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class RStepWarning(UserWarning):
    """The root of every warning that rstep gives."""


def user_frame() -> tuple[FrameType, int]:
    """The nearest stack frame outside rstep, and its depth counted from the caller."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "rstep":
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str) -> None:
    """Give an `RStepWarning` that points at the user's line."""
    if (messages := _GATHERED.get()) is not None:
        messages.append(message)
    else:
        warnings.warn(message, RStepWarning, stacklevel=user_frame()[1])


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """Collect what `warn` would say. Unlike ``warnings.catch_warnings``, this leaves other threads alone."""
    messages: list[str] = []
    token = _GATHERED.set(messages)
    try:
        yield messages
    finally:
        _GATHERED.reset(token)


def listed(items: Iterable[object], most: int = 6) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(str(item)) for item in items]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip().lstrip("\ufeff")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a mistyped one, or nothing."""
    folded = {_folded(other): other for other in known}
    close = [repr(folded[match]) for match in get_close_matches(_folded(name), folded)]
    return f" Did you mean {' or '.join(close)}?" if close else ""
