"""Says what kind of difference from R a case shows. Each verdict rests on evidence from the case itself."""

import contextlib
import io
import re
import warnings

import numpy as np
import pandas as pd

from tests.r_reference import replay

_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]\d+)?")
_ROW = re.compile(r"^(<none>|[-+] .*?)(?: +\d+ +[-\d]| {2,}|$)")


def _tables(value):
    """Every table of numbers that an outcome prints, at full precision."""
    tables = [step.table for step in getattr(value, "trace", []) if step.table is not None]
    tables += [getattr(value, name) for name in ("anova", "coefficients") if hasattr(value, name)]
    return [value] if isinstance(value, pd.DataFrame) else tables


def _is_tie(ours, theirs, value):
    """The first line that differs names, in rstep and in R, two moves whose criterion is the same."""
    pairs = zip(ours.splitlines(), theirs.splitlines(), strict=False)
    labels = ([match[1] if (match := _ROW.match(line)) else None for line in pair] for pair in pairs)
    row, pair = next(((i, pair) for i, pair in enumerate(labels) if pair[0] != pair[1]), (0, [None]))
    if None in pair:
        return False
    table = value.trace["\n".join(ours.splitlines()[:row]).count("Step:  ")].table
    column = table["AIC" if "AIC" in table else "Cp"]
    return set(pair) <= set(table.index) and np.isclose(
        column[pair[0]], column[pair[1]], rtol=1e-9, atol=1e-9
    )


def _is_boundary(ours, theirs, value, precision):
    """Only numbers differ, each in its last digit, and our unrounded value is halfway between the two."""
    if _NUMBER.sub("", ours).split() != _NUMBER.sub("", theirs).split():
        return False
    exact = np.concatenate(
        [table.select_dtypes("number").to_numpy().ravel() for table in _tables(value)] or [[]]
    )
    exact = np.append(exact, [v for v in vars(value).values() if isinstance(v, float)])
    pairs = zip(map(float, _NUMBER.findall(ours)), map(float, _NUMBER.findall(theirs)), strict=True)
    return all(a == b or (abs(exact - (a + b) / 2) <= precision(a)).any() for a, b in pairs)


def _has_noise_for_zero(theirs, size):
    """Moving an aliased term changes the deviance by 0. R prints its noise, like 1e-14."""
    numbers = theirs["numbers"]
    for change, loss in (("Deviance", "Resid. Dev"), ("Sum of Sq", "RSS")):
        if {"Df", change, loss} <= numbers.keys():
            rows = zip(numbers["Df"], numbers[change], numbers[loss], strict=True)
            return any(df == 0 and 0 < abs(moved) < size * left for df, moved, left in rows)
    return False


def _is_only_noise(found):
    """Beside the text, only a column of zeros differs."""
    return all(
        name == "text" or (name in ("Deviance", "Sum of Sq") and not np.nansum(ours))
        for name, ours, _ in found
    )


def _is_unsettled_theta(found):
    """The words are the same, and numbers differ as they do when theta is off in its fifth digit."""
    for _, ours, theirs in found:
        if isinstance(ours, str):
            if _NUMBER.sub("", ours).split() != _NUMBER.sub("", theirs).split():
                return False
            ours, theirs = ([float(number) for number in _NUMBER.findall(text)] for text in (ours, theirs))
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=2e-4, atol=2e-3, equal_nan=True):
            return False
    return True


def _has_diverged(found):
    """R's coefficients have run off, or at the first line that differs its deviance or AIC is far above ours."""
    name, ours, theirs = found[0]
    if name == "params":
        return max(map(abs, theirs)) > 1e10 > max(map(abs, ours))
    ours, theirs = ([float(number) for number in _NUMBER.findall(str(text))] for text in (ours, theirs))
    return max(theirs, default=0) > max(ours, default=0) + 30


def explain(line, folder, found, theirs):
    said = " ".join([*theirs.get("warnings", []), theirs.get("error", "")])
    if re.search(
        "did not converge|iteration limit|alternation limit|supply starting values|cannot correct step|Inf in 'x'",
        said,
    ):
        return "R's fit does not start or converge"
    if found[0][0] == "error":
        return "unexplained"
    if "numerically 0" in said and _has_diverged(found):
        return "R's fit diverges"
    if _is_only_noise(found) and _has_noise_for_zero(theirs, 1e-9):
        return "R prints rounding noise in place of 0"
    # Such noise can widen the path's table until it wraps, so then its numbers are compared alone.
    beside_text = [part for part in found if part[0] != "text"]
    if "glm_nb" in line and _is_unsettled_theta(beside_text if _has_noise_for_zero(theirs, 1e-6) else found):
        return "glm.nb stops before theta has settled"
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        value = replay.evaluate(line, folder)
    if found[0][0] == "trace" and _is_tie(*found[0][1:], value):
        return "exact tie"
    if all(
        name in ("trace", "text") and _is_boundary(a, b, value, lambda v: 1e-7 * abs(v) + 1e-13)
        for name, a, b in found
    ):
        return "last-digit rounding boundary"
    return "unexplained"
