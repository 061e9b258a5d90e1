"""patsy and formulaic, the engines behind statsmodels' formulas, behind one call."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from rstep.arrays import Bools
from rstep.errors import FormulaError


class Built(NamedTuple):
    endog: pd.DataFrame | None
    exog: pd.DataFrame
    spec: Any
    kept: Bools
    """The rows without missing values."""


class _NotingRows(patsy.NAAction):
    kept: Bools | None = None

    def handle_NA(self, values: Any, is_NAs: Any, origins: Any) -> Any:
        self.kept = ~np.any(is_NAs, axis=0) if is_NAs else None
        return super().handle_NA(values, is_NAs, origins)


def is_patsy(spec: Any) -> bool:
    return isinstance(spec, patsy.DesignInfo)


def patsy_is_current() -> bool:
    import statsmodels.formula

    return getattr(getattr(statsmodels.formula, "options", None), "formula_engine", "patsy") == "patsy"


def _build(formula: Any, frame: pd.DataFrame, names: Mapping[str, Any], by_patsy: bool) -> Built:
    two_sided = isinstance(formula, str) and not formula.startswith("0 + ")
    if by_patsy:
        action, environment = _NotingRows(), patsy.EvalEnvironment([{"np": np, **names}])
        made = (patsy.dmatrices if two_sided else patsy.dmatrix)(
            formula, frame, environment, action, "dataframe"
        )
        endog, exog = made if two_sided else (None, made)
        return Built(
            endog, exog, exog.design_info, np.ones(len(frame), bool) if action.kept is None else action.kept
        )
    from statsmodels.formula._manager import FormulaManager

    manager = FormulaManager("formulaic")
    made = manager.get_matrices(formula, frame, dict(names), na_action="drop")
    endog, exog = made if two_sided else (None, made)
    return Built(endog, exog, manager.spec, ~np.asarray(manager.missing_mask))


def build(formula: Any, frame: pd.DataFrame, names: Mapping[str, Any], *, by_patsy: bool) -> Built:
    """The matrices of a whole formula, of ``"0 + variable"``, or of an earlier `Built.spec`."""
    nullable = {
        name: object if dtype.kind == "b" else float
        for name, dtype in frame.dtypes.items()
        if not isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    }
    try:
        with np.errstate(all="ignore"):
            if nullable:
                with suppress(
                    Exception
                ):  # Names are the owner's only if the engine takes the columns as they are.
                    return _build(formula, frame, names, by_patsy)
                frame = frame.astype(nullable)
            return _build(formula, frame, names, by_patsy)
    except Exception as error:  # The caller's own code may raise anything.
        reason = getattr(error, "message", None) or str(error)
        shown = repr(formula.removeprefix("0 + ")) if isinstance(formula, str) else "the formula"
        raise FormulaError(
            f"{'patsy' if by_patsy else 'formulaic'}, this fit's formula engine, cannot evaluate {shown}: {reason}\n"
            "A model written with rstep.lm or rstep.glm has all of R's functions."
        ) from None


def term_columns(spec: Any) -> list[tuple[list[str], slice]]:
    """The code of each term's variables, with the term's columns."""
    if is_patsy(spec):
        return [([factor.name() for factor in term.factors], part) for term, part in spec.term_slices.items()]
    return [
        ([f.expr for f in term.factors if f.expr != "1"], part) for term, part in spec.term_slices.items()
    ]


def is_categorical(spec: Any) -> bool:
    """Whether the one variable of `spec` is a factor."""
    if is_patsy(spec):
        return any(info.type == "categorical" for info in spec.factor_infos.values())
    return any(kind.value == "categorical" for kind, _ in spec.encoder_state.values())


def names_at_fit(spec: Any, now: Mapping[str, Any]) -> dict[str, Any]:
    """The names that the caller sees `now`, as they were for a formula that used them. Only patsy keeps those."""
    infos = spec.factor_infos.values() if is_patsy(spec) else []
    spaces = [space for info in infos for space in getattr(info.state.get("eval_env"), "_namespaces", [])]
    names = {**now, **{name: value for space in reversed(spaces) for name, value in space.items()}}
    own = vars(patsy.builtins)
    return {name: value for name, value in names.items() if name not in own or own[name] is not value}
