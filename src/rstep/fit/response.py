"""The left side of a formula as the numbers that a family can fit."""

from dataclasses import replace

from rstep.arrays import Floats
from rstep.digits import format_number
from rstep.errors import DataError, listed, warn
from rstep.fit.families import Binomial, Family, Poisson
from rstep.fit.records import Response
from rstep.fit.solve import Kind
from rstep.formula.suspects import refuse_marks, refuse_measurements
from rstep.formula.values import Factor, Matrix, Value, numbers


def is_two_counts(value: Value, kind: Kind) -> bool:
    """Whether this is ``cbind(successes, failures)``."""
    return isinstance(kind, Binomial) and isinstance(value, Matrix) and len(value.suffixes) == 2


def _from_factor(label: str, factor: Factor, kind: Kind) -> Floats:
    """As in R, the first level is failure and any other is success."""
    factor = factor.without_unused().in_order()
    if factor.from_text:
        refuse_measurements(label, factor)
    if not isinstance(kind, Binomial):
        raise DataError(
            f"The response {label!r} holds text or categories ({listed(factor.labels, 3)}). "
            "Convert it to numbers, or use the binomial family for two outcomes."
        )
    if factor.from_text and len(factor.levels) > 2:
        refuse_marks(label, factor)
        warn(
            f"The response {label!r} has {len(factor.levels)} values: {factor.labels[0]!r} is failure, and "
            f"{listed(factor.labels[1:])} are all success. Write factor({label}) if that is meant."
        )
    return (factor.codes > 0).astype(float)


def read_response(label: str, value: Value, kind: Kind, prior: Response) -> Response:
    """`prior` with its `y` filled in."""
    y = _from_factor(label, value, kind) if isinstance(value, Factor) else numbers(value)
    if is_two_counts(value, kind):
        if y.min(initial=0) < 0:
            raise DataError(f"The response {label!r} has negative counts. It is cbind(successes, failures).")
        trials = y.sum(axis=1)
        y, prior = y[:, 0] / trials, replace(prior, trials=trials)
        prior = replace(prior, weights=trials if prior.weights is None else trials * prior.weights)
    if y.ndim > 1:
        raise DataError(f"The response {label!r} has {y.shape[1]} columns. Fit one at a time.")
    if isinstance(kind, Family) and not (allowed := kind.allows(y)).all():
        remedy = " Use the quasipoisson family, or counts with an offset." * isinstance(kind, Poisson)
        raise DataError(
            f"The {kind.name} family needs a response that is {kind.domain}, "
            f"but {label!r} has {format_number(y[~allowed][0])}.{remedy}"
        )
    if (y == y[:1]).all() and (prior.offset is None or isinstance(kind, Binomial) or not y.any()):
        raise DataError(
            f"The response {label!r} is constant in the {len(y)} rows used, so there is nothing to explain. "
            "Check the column and the subset."
        )
    return replace(prior, y=y)
