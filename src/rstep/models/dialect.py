"""Variables as the formula engine of a statsmodels fit spells and evaluates them."""

import ast
import keyword
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rstep.errors import DataError, suggestion
from rstep.formula.columns import from_column
from rstep.formula.nodes import Node, deparse
from rstep.formula.parser import parse
from rstep.formula.source import Source
from rstep.formula.terms import Formula, columns_in
from rstep.formula.tokens import quote, tokenize, unquote
from rstep.formula.values import Factor, Logical, Matrix, Value, as_factor, numbers
from rstep.models import engines

_FROM_NUMPY = "log log2 log10 log1p exp expm1 sqrt sin cos tan floor sign mean median"
FUNCTIONS = {name: f"np.{name}" for name in _FROM_NUMPY.split()} | {"ifelse": "np.where"}
FUNCTIONS |= {
    "factor": "C",
    "as.factor": "C",
    "pmin": "np.minimum",
    "pmax": "np.maximum",
    "ceiling": "np.ceil",
}
_SYMBOLS = {"^": "**", "%%": "%", "%/%": "//", "!": "~", "TRUE": "True", "FALSE": "False"}


def _meaning(code: str) -> str:
    """`code` without its choices of spaces, quotes, brackets and digits, which formulaic does not keep."""
    words = (f"Q({unquote(t.text)!r})" if t.kind == "quoted" else t.text for t in tokenize(code))
    plain = " ".join(words) if "`" in code else code
    try:
        return ast.unparse(ast.parse(plain.strip().removeprefix("{").removesuffix("}").strip(), mode="eval"))
    except SyntaxError:
        return plain


def _unwrapped(variable: Node) -> tuple[Node, bool]:
    """A variable as we read it, without a plain ``C()`` around it, and whether it had one."""
    read = variable.children[0] if variable.kind == "python" else variable
    is_factor = read.kind == "call" and read.text in ("C", "factor") and len(read.children) == 1
    return read.children[0] if is_factor else read, is_factor


def with_categories(frame: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """`frame`, with the columns that are only ever factors as categoricals, which spares patsy two loops over rows."""
    assert formula.response is not None
    factors, others = set(), columns_in(formula.response, frame)
    for inner, is_factor in map(_unwrapped, formula.variables.values()):
        kinds = ("string", "integer") if is_factor else ("string",)
        if (
            inner.kind == "name"
            and inner.text in frame
            and pd.api.types.infer_dtype(frame[inner.text]) in kinds
        ):
            factors.add(inner.text)
        else:
            others |= columns_in(inner, frame)
    return frame.astype(dict.fromkeys(factors - others, "category")) if factors - others else frame


@dataclass(frozen=True)
class OwnersDialect:
    by_patsy: bool
    columns: frozenset[str]
    defined: frozenset[str]
    """The names of R's functions that mean something else to the owner."""
    response: str = ""
    _spellings: dict[str, Node] = field(default_factory=dict)
    """The first spelling seen of each variable, which for the model's own is the owner's."""

    def _column(self, name: str) -> str:
        if name.isidentifier() and not keyword.iskeyword(name):
            return name
        return f"Q({quote(name, chr(34))})" if self.by_patsy else quote(name, "`")

    def _translated(self, text: str) -> str:
        """The Python for `text`, spaced as it was."""
        tokens, code = tokenize(text), ""
        for i, token in enumerate(tokens[:-1]):
            word, after = token.text, tokens[i + 1].text
            if token.kind == "quoted":
                word = self._column(unquote(word))
            elif token.kind == "name" and word in self.columns and after != "(":
                is_syntax = after == "=" or (keyword.iskeyword(word) and word.islower() and word != "class")
                word = word if is_syntax else self._column(word)
            elif after == "(" and word in FUNCTIONS and word not in self.defined:
                word = FUNCTIONS[word]
            else:
                word = self.response if word == "." else _SYMBOLS.get(word, word)
            code += " " * (i > 0 and token.start > tokens[i - 1].end) + word
        return code

    def spell(self, variable: Node, /) -> Node:
        assert variable.span is not None
        typed = variable.source[slice(*variable.span)]
        if variable.kind == "name" and variable.text in self.columns:
            code, key = typed if typed.startswith("Q(") else self._column(variable.text), f"`{variable.text}`"
        else:
            key = _meaning(code := self._translated(typed))
        # The variable as we read it stays on as a child, to say which columns it uses.
        return self._spellings.setdefault(
            key, variable._replace(kind="python", text=code, children=(variable,), operators=())
        )

    def label(self, code: str) -> str:
        """Our label for the code of one of the engine's own variables."""
        if code in self.columns:
            return self.spell(Node("name", code, source=".", span=(0, 1))).text
        return self.spell(parse(code)[1]).text

    def evaluate(self, variable: Node, source: Source, /) -> Value:
        inner, is_factor = _unwrapped(variable)
        if inner.kind == "name" and inner.text in source.frame:
            value = self._read_column(source.frame[inner.text], is_factor)
            if isinstance(value, np.ndarray) or variable.text != self.response:
                return value
        elif inner.kind == "name" and inner.text.partition(".")[0] not in {
            *source.environment,
            *self.columns,
        }:
            raise inner.error(
                f"The data have no column {inner.text!r}.{suggestion(inner.text, source.frame.names)}"
            )
        return self._by_engine(variable, source)

    def _read_column(self, column: pd.Series, is_factor: bool) -> Value:
        value = from_column(column)
        if isinstance(value, Factor):
            value = replace(value.recoded(sorted(value.levels)) if value.from_text else value, ordered=False)
        elif isinstance(value, Logical) and not self.by_patsy:
            value = numbers(value)
        elif isinstance(value, np.ndarray) and column.dtype.kind in "OMm" and not is_factor:
            raise DataError(
                f"Column {column.name!r} has dtype {column.dtype}, of which statsmodels makes a level for each value. "
                f"Convert it to numbers, or write C({column.name}) if these are categories."
            )
        return as_factor(value) if is_factor else value

    def _by_engine(self, variable: Node, source: Source) -> Value:
        code = deparse(variable)
        built = engines.build(f"0 + {code}", source.frame.data, source.environment, by_patsy=self.by_patsy)
        values = np.full((len(source.frame), built.exog.shape[1]), np.nan)
        values[built.kept] = built.exog
        if code != self.response and engines.is_categorical(built.spec):
            fingerprints = values @ np.random.default_rng(0).random(values.shape[1])
            codes, distinct = pd.factorize(fingerprints.round(12))
            if len(distinct) <= values.shape[1]:  # Else the owner gave the columns, as a matrix of contrasts.
                return Factor(codes, tuple(range(len(distinct))))
        return values[:, 0] if values.shape[1] == 1 else Matrix.numbered(values)
