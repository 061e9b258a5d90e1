"""What to say when a variable cannot be evaluated."""

import re

import pandas as pd

from rstep.errors import FormulaError, listed, suggestion
from rstep.formula.frames import Frame
from rstep.formula.nodes import Node, deparse
from rstep.formula.terms import columns_in
from rstep.formula.tokens import spell_name


def unknown_column(node: Node, frame: Frame) -> FormulaError:
    name, names = node.text, frame.names
    bare = [each for each in names if name in each and each in node.source]
    if name in map(str, frame.index.names):
        hint = " It is in the index: call .reset_index() on the data."
    elif bare := [each for each in bare if spell_name(each) != each]:
        hint = f" Write {spell_name(bare[0])}, with the backticks."
    else:
        hint = suggestion(name, names) or (f" They have {listed(names)}." if names else "")
    return node.error(f"The data have no column {name!r}.{hint}")


def failure(node: Node, frame: Frame, error: Exception) -> FormulaError:
    reason = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
    if isinstance(error, TypeError):  # R's functions are nameless closures here.
        reason = re.sub(r"^TypeError: \S*(<lambda>|<locals>\S*)\(\)", "it", reason)
    inputs = sorted(columns_in(node, frame))
    text = [name for name in inputs if pd.api.types.infer_dtype(frame[name]) == "string"]
    hint = f" Column {text[0]!r} holds text." if text else ""
    return node.error(f"Cannot evaluate {deparse(node)!r}: {reason.rstrip('. ')}.{hint}")
