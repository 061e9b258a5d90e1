import pytest
import statsmodels.formula

HAS_ENGINES = hasattr(statsmodels.formula, "options")


@pytest.fixture(params=["patsy", "formulaic"] if HAS_ENGINES else ["patsy"])
def engine(request, monkeypatch):
    if HAS_ENGINES:
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    return request.param
