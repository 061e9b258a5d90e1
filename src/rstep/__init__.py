"""R's ``step()`` and ``leaps::regsubsets()`` for Python."""

from rstep import criteria, datasets
from rstep.api.anova import anova
from rstep.api.cross_validation import CrossValidation, cross_validate
from rstep.api.fitting import glm, glm_nb, lm, update
from rstep.api.regsubsets import regsubsets
from rstep.api.single_terms import add1, drop1, extract_aic, score
from rstep.api.stability import Stability, stability
from rstep.api.stepping import step, step_aic
from rstep.api.subsets import Subsets
from rstep.api.summaries import summary
from rstep.errors import DataError, FitError, FormulaError, LimitError, OptionError, RStepError, RStepWarning

__all__ = [
    "CrossValidation",
    "DataError",
    "FitError",
    "FormulaError",
    "LimitError",
    "OptionError",
    "RStepError",
    "RStepWarning",
    "Stability",
    "Subsets",
    "add1",
    "anova",
    "criteria",
    "cross_validate",
    "datasets",
    "drop1",
    "extract_aic",
    "glm",
    "glm_nb",
    "lm",
    "regsubsets",
    "score",
    "stability",
    "step",
    "step_aic",
    "summary",
    "update",
]
