"""The order of text under an English locale (``a A b B``), the same on every machine."""

import unicodedata
from collections.abc import Collection
from functools import lru_cache

_SYMBOLS = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥$£€"  # noqa: RUF001
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_SPELLED_OUT = {"ß": "ss", "æ": "a\u036fe", "œ": "o\u036fe", "ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338"}


@lru_cache(maxsize=4096)
def _weights(char: str) -> tuple[str, str, str]:
    """One character's weights by letter, by accent and by case, as in the Unicode collation algorithm."""
    letters = accents = ""
    lower = char.lower()
    for part in _SPELLED_OUT.get(lower) or unicodedata.normalize("NFKD", lower):
        if unicodedata.combining(part):
            accents += chr(1 + _ACCENTS.index(part)) if part in _ACCENTS else part
        else:
            letters += "\0" + chr(_SYMBOLS.index(part)) if part in _SYMBOLS else "\1\2"[part.isalnum()] + part
            accents += "\0"
    return letters, accents, "\0\1"[char != lower]


def collation_key(text: str) -> tuple[str, ...]:
    """A sort key: letters decide first, then accents, then case."""
    return (*map("".join, zip(*map(_weights, text), strict=True)), text)


_ASCII_LETTERS = {code: _weights(chr(code))[0] for code in range(128)}


def collated(texts: Collection[str]) -> list[str]:
    """`texts` in order."""
    if all(map(str.isascii, texts)):
        return sorted(sorted(texts, key=str.swapcase), key=lambda text: text.translate(_ASCII_LETTERS))
    return sorted(texts, key=collation_key)
