"""Formula text to tokens."""

import re
from itertools import islice
from typing import NamedTuple

from rstep.errors import LimitError
from rstep.formula.limits import MAX_TOKENS

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
      | (?P<number>0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
      | (?P<name>(?:[^\W\d]|\.)[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*(?:::[\w.]+)?)
      | (?P<quoted>`(?:[^`\\]|\\.)*`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%in%|%/%|%%|\*\*|//|&&|\|\||[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"""(([`"'])(?:(?!\2)[^\\]|\\.)*\2)|(?<![\w.])([^\W\d]\w*)\b(?!\s*=[^=])""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPES = str.maketrans({"\\": "\\\\"} | {char: "\\" + letter for letter, char in _ESCAPED.items()})
CONSTANTS = frozenset({"TRUE", "FALSE", "NA", "NULL", "Inf", "NaN"})
_RESERVED = CONSTANTS | {".", "if", "else", "repeat", "while", "function", "for", "in", "next", "break"}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    """Split `text`. No token is refused here, since an argument may turn out to be Python."""
    found = (
        Token(kind, match.group(), *match.span())
        for match in _TOKEN.finditer(text)
        if (kind := str(match.lastgroup)) != "space"
    )
    tokens = list(islice(found, MAX_TOKENS + 1))
    if len(tokens) > MAX_TOKENS:
        raise LimitError(f"The formula has more than {MAX_TOKENS:,} names and symbols. Use fewer terms.")
    return [*tokens, Token("end", "", len(text), len(text) + 1)]


def unquote(text: str) -> str:
    """The value of a string or of a backticked name."""
    return _ESCAPE.sub(
        lambda m: _ESCAPED.get(m[1], m[1]) if len(m[1]) == 1 else chr(int(m[1][1:], 16)), text[1:-1]
    )


def quote(value: str, mark: str) -> str:
    """The reverse of `unquote`."""
    return mark + value.translate(_ESCAPES).replace(mark, "\\" + mark) + mark


def spell_name(name: str) -> str:
    """A name as a formula holds it: in backticks unless it is a plain name to R."""
    match = _TOKEN.fullmatch(name)
    plain = (
        match and match.lastgroup == "name" and not re.match(r"_|\.\d|.*:", name) and name not in _RESERVED
    )
    return name if plain else quote(name, "`")


def python_names(text: str, *, strings: bool = False) -> set[str]:
    """Whatever in `text` could be a Python name, leaving out attributes and the keywords of calls."""
    return {found[3] or unquote(found[1]) for found in _WORD.finditer(text) if found[3] or strings}
