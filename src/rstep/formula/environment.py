"""The names that a formula takes from the code around it."""

import builtins
import io
import pickle
from collections import ChainMap
from collections.abc import Container, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from rstep.errors import user_frame
from rstep.formula.bases import LEARNERS
from rstep.formula.functions import FUNCTIONS
from rstep.formula.tokens import python_names

_CONTRASTS = {"contr.sum": "Sum", "sum": "Sum", "contr.helmert": "Helmert", "helmert": "Helmert"}
_CONTRASTS |= {"contr.treatment": "Treatment", "treatment": "Treatment", "contr.poly": "Poly", "poly": "Poly"}
_COMPREHENSIONS = (
    "<listcomp>",
    "<setcomp>",
    "<dictcomp>",
    "<genexpr>",
)  # These may have a frame of their own.


def _snapshot(value: Any) -> Any:
    """A copy of anything that holds data, so that the caller's later edits do not reach a fit."""
    is_data = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list | dict | set)
    return value.copy() if is_data else value


class Environment(dict[str, Any]):
    """Only the names that formulas mention, so that a fit is small and loads in another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, obj: Any) -> Any:
                # patsy's contrasts and transforms are plain objects that only refuse to be pickled.
                if type(obj).__module__.startswith("patsy.") and not isinstance(obj, type):
                    return object.__new__, (type(obj),), vars(obj)
                return super().reducer_override(obj)

        Pickler(stream := io.BytesIO()).dump(dict(self))
        return _restore, (stream.getvalue(),)

    def extended(self, text: str, columns: Container[str], names: Mapping[str, Any]) -> "Environment":
        """This environment and whatever else `text` mentions among `names`."""
        known = (word for word in python_names(text) if word in names and word not in self)
        found = {
            word: _snapshot(names[word])
            for word in known
            if word not in columns or f"{word}(" in text or isinstance(names[word], ModuleType)
        }
        return Environment(found | self)

    def resolve(self, dotted: str) -> Any:
        """The object that a name such as ``np.log`` stands for. Raises KeyError or AttributeError."""
        import patsy.builtins

        first, *attributes = _CONTRASTS.get(dotted, dotted).split(".")
        found = ChainMap(self, {"np": np, "pd": pd}, vars(patsy.builtins), vars(builtins))[first]
        for attribute in attributes:
            found = getattr(found, attribute)
        return found


def _restore(pickled: bytes) -> Environment:
    return Environment(pickle.loads(pickled))


def caller_names(*, imported_too: bool = False) -> Mapping[str, Any]:
    """What the calling code can see.

    The caller's own ``scale`` hides R's, as it would in R. One that was imported, such as ``math.log``,
    does not, unless `imported_too`.
    """
    frame = user_frame()[0]
    names = {**frame.f_globals, **frame.f_locals}
    if frame.f_code.co_name in _COMPREHENSIONS and frame.f_back and frame.f_back.f_globals is frame.f_globals:
        names |= {**frame.f_back.f_locals, **frame.f_locals}
    if not imported_too:
        for name in names.keys() & (FUNCTIONS.keys() | LEARNERS.keys()):
            if callable(names[name]) and getattr(names[name], "__globals__", None) is not frame.f_globals:
                del names[name]
    return names
