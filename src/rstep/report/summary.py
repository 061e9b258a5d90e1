"""R's ``summary`` of a linear model and of a GLM."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rstep.digits import format_number, format_numbers
from rstep.report.cells import p_values, zapped
from rstep.report.table import Table
from rstep.report.text import padded, vector_text


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as R's text.

    Attributes
    ----------
    coefficients : Table
        Estimates, standard errors and tests. An aliased coefficient is NaN.
    df_residual : float
    missing : int
        The number of rows left out for missing values.
    """

    call: str
    coefficients: Table
    df_residual: float
    missing: int

    def __repr__(self) -> str:
        return str(self)

    def _coefficients(self) -> str:
        if self.coefficients.empty:
            return "No Coefficients\n"
        aliased = self.coefficients["Estimate"].isna().sum()
        note = f" ({aliased} not defined because of singularities)" if aliased else ""
        return f"Coefficients:{note}\n{self.coefficients}\n"

    def _missing(self) -> str:
        return (
            f"  ({self.missing} observation{'s' * (self.missing > 1)} deleted due to missingness)\n"
            * bool(self.missing)
        )


def _count(value: float) -> str:
    return f"{value:.15g}"


def _four_digits(value: float) -> str:
    return f"{value:5.4g}".replace("nan", "NaN").replace("inf", "Inf")


@dataclass(frozen=True, repr=False)
class LinearSummary(Summary):
    """The `Summary` of a linear model.

    Attributes
    ----------
    residuals : Series
        Multiplied by the roots of the weights.
    sigma, r_squared, adj_r_squared : float
    fstatistic : tuple or None
        The value and its two degrees of freedom.
    f_pvalue : float
    """

    residuals: pd.Series
    _numbered: bool
    """Whether the rows have no names, so that they print counted from 1 as in R."""
    weighted: bool
    sigma: float
    r_squared: float
    adj_r_squared: float
    fstatistic: tuple[float, float, float] | None
    f_pvalue: float

    def _residuals(self) -> str:
        values = self.residuals.to_numpy()
        if self.df_residual > 5:
            quartiles = zapped(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), 5, 4)
            return vector_text(["Min", "1Q", "Median", "3Q", "Max"], quartiles)
        if self.df_residual:
            labels = self.residuals.index + 1 if self._numbered else self.residuals.index
            return vector_text(list(map(str, labels)), format_numbers(values.tolist(), 4))
        return f"ALL {len(values)} residuals are 0: no residual degrees of freedom!"

    def __str__(self) -> str:
        text = (
            f"\nCall:\n{self.call}\n\n{'Weighted ' * self.weighted}Residuals:\n{self._residuals()}\n\n"
            f"{self._coefficients()}\nResidual standard error: {format_number(float(f'{self.sigma:.4g}'))} "
            f"on {_count(self.df_residual)} degrees of freedom\n{self._missing()}"
        )
        if self.fstatistic is None:
            return text
        value, df, left = self.fstatistic
        return (
            f"{text}Multiple R-squared:  {_four_digits(self.r_squared)},\t"
            f"Adjusted R-squared:  {_four_digits(self.adj_r_squared)} \n"
            f"F-statistic: {_four_digits(value)} on {_count(df)} and {_count(left)} DF,  "
            f"p-value: {p_values(np.array([self.f_pvalue]), 4, 'NA')[0]}\n"
        )


@dataclass(frozen=True, repr=False)
class GLMSummary(Summary):
    """The `Summary` of a GLM.

    Attributes
    ----------
    family : str
    dispersion, deviance, null_deviance, df_null, aic : float
        `aic` is R's ``AIC``, which counts an estimated dispersion or theta.
    iterations : int
    theta, theta_se, twologlik : float or None
        Those of a negative binomial whose theta was estimated.
    """

    family: str
    dispersion: float
    deviance: float
    null_deviance: float
    df_null: float
    aic: float
    iterations: int
    theta: float | None = None
    theta_se: float | None = None
    twologlik: float | None = None

    def __str__(self) -> str:
        null, residual = padded(format_numbers([self.null_deviance, self.deviance], 5, "NaN"))
        df_null, df_residual = padded([_count(self.df_null), _count(self.df_residual)])
        text = (
            f"\nCall:\n{self.call}\n\n{self._coefficients()}\n"
            f"(Dispersion parameter for {self.family} family taken to be {format_number(self.dispersion)})\n\n"
            f"    Null deviance: {null}  on {df_null}  degrees of freedom\n"
            f"Residual deviance: {residual}  on {df_residual}  degrees of freedom\n"
            f"{self._missing()}AIC: {format_numbers([self.aic], 5)[0]}\n\n"
            f"Number of Fisher Scoring iterations: {self.iterations}\n"
        )
        if self.theta is None or self.theta_se is None or self.twologlik is None:
            return text
        places = max(2 - math.floor(math.log10(self.theta_se)), 0) if 0 < self.theta_se < math.inf else 0
        return (
            f"{text}\n\n              Theta:  {self.theta:.{places}f} \n"
            f"          Std. Err.:  {self.theta_se:.{places}f} \n\n"
            f" 2 x log-likelihood:  {_at_least(self.twologlik, places)} "
        )


def _at_least(value: float, places: int) -> str:
    """Three decimals of `value` at most, padded to `places`."""
    shown = len(format_number(round(value, 3)).partition(".")[2])
    return f"{round(value, 3):.{max(shown, places)}f}"
