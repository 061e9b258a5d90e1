"""What is timed. Each case is one whole call from a DataFrame, with its peers and the answer that they share."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import statsmodels.formula.api as smf

import rstep
from benchmarks.data import birthwt, simulate, with_factors
from benchmarks.timing import Extrapolated, InPython, InR
from rstep import criteria, datasets, glm, glm_nb, lm, regsubsets, step, step_aic


@dataclass(frozen=True)
class Case:
    name: str
    data: Any
    call: Any
    answer: Any = None
    peers: tuple = ()


def sim(*shape, **options):
    return lambda rng: simulate(rng, *shape, **options)


def named(name):
    return lambda rng: datasets.load(name)


def all_of(data):
    return "~ " + " + ".join(data.columns.drop("y"))


def stepwise(name, data, call, in_r, package="stats"):
    peer = InR("R", package, in_r, "r$anova$AIC")
    return Case(name, data, call, lambda fit: fit.anova["AIC"], (peer,))


def backward_glm(name, n, p, family, link=None):
    in_r = f"step(glm(y ~ ., {family}({link or ''}), d))"
    return stepwise(
        name, sim(n, p, family=family), lambda d: step(glm("y ~ .", d, family=family, link=link)), in_r
    )


def subsets(name, data, peer, nvmax, *, response="y", nbest=1, method="exhaustive", n_jobs=None):
    options = {"nvmax": nvmax, "nbest": nbest, "method": method, "really_big": True, "n_jobs": n_jobs}
    in_r = {
        "leaps": (
            f"regsubsets({response} ~ ., d, nvmax={nvmax}, nbest={nbest}, method='{method}', really.big=TRUE)",
            "summary(r)$rss",
        ),
        "lmSubsets": (f"lmSubsets(y ~ ., d, nmax={nvmax + 1}, nbest={nbest})", "na.omit(r$submodel$RSS)"),
    }[peer]
    call = partial(regsubsets, f"{response} ~ .", **options)
    # leaps' seqrep is faulty, so its answers are not compared.
    answer = None if method == "seqrep" else lambda found: found.summary().rss[: nvmax * nbest]
    return Case(name, data, call, answer, (InR(peer, peer, in_r[0], f"head({in_r[1]}, {nvmax * nbest})"),))


def sequential(library, data):
    from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
    from sklearn.feature_selection import SequentialFeatureSelector as Sklearn
    from sklearn.linear_model import LinearRegression

    x, options = data.drop(columns="y"), {"scoring": "neg_mean_squared_error", "cv": 5}
    if library == "mlxtend":
        return Mlxtend(LinearRegression(), 8, **options).fit(x, data.y).k_feature_names_
    return (
        Sklearn(LinearRegression(), n_features_to_select=8, **options).fit(x, data.y).get_feature_names_out()
    )


def by_folds(data):
    from sklearn.model_selection import KFold

    fit = step(
        lm("y ~ 1", data), all_of(data), direction="forward", criterion=criteria.cv(folds=KFold(5)), nvmax=8
    )
    return fit.params.index[1:]


def numbers_of(names):
    return sorted(int(name[1:]) for name in names)


def million(rng):
    return with_factors(rng, simulate(rng, 1_000_000, 40), 3, 4, 5)


CORRELATED, NOISE, STRONG = {"rho": 0.8, "true": 10}, {"true": 0}, {"rho": 0, "true": 25, "sigma": 1}
SHAPES = {
    "n 500, rho 0.8": (500, CORRELATED),
    "n 200, noise": (200, NOISE),
    "n 1,000, 25 true": (1000, STRONG),
}
ENUMERATE = """{x <- cbind(1, as.matrix(d[names(d) != 'y'])); p <- ncol(x) - 1; best <- rep(Inf, p)
for (i in seq_len(2^p - 1)) { s <- as.logical(intToBits(i))[1:p]
best[sum(s)] <- min(best[sum(s)], glm.fit(x[, c(TRUE, s)], d$y, family = binomial())$deviance) }; best}"""
TERMS = "(x1 + x2 + x3 + f1 + f2 + f3)^2 + x4 + x5 + x6 + x7 + x8 + x9 + x10 + x11 + x12"
FEWER_TERMS = "(x1 + f1 + f2)^2 + x2 + x3 + x4 + x5 + x6 + f3"

DREDGE = InR(
    "MuMIn", "MuMIn", f"dredge(lm(y ~ {FEWER_TERMS}, d, na.action=na.fail))", "-r$delta[which.max(r$df)]"
)


def legal_models(crossed, others):
    """How many models respect marginality, when `crossed` variables have all their pairs as terms."""
    return 2**others * sum(math.comb(crossed, k) * 2 ** math.comb(k, 2) for k in range(crossed + 1))


def with_terms(rng):
    return with_factors(rng, simulate(rng, 500, 12, true=5), 3, 4, 2)


STEP = [
    stepwise(
        "swiss, both directions",
        named("swiss"),
        lambda d: step(lm("Fertility ~ .", d), direction="both"),
        "step(lm(Fertility ~ ., d), direction='both')",
    ),
    stepwise(
        "Boston `medv ~ .^2`, backward",
        named("Boston"),
        lambda d: step(lm("medv ~ .^2", d)),
        "step(lm(medv ~ .^2, d))",
    ),
    stepwise(
        "20,000 x 60 linear, backward", sim(20_000, 60), lambda d: step(lm("y ~ .", d)), "step(lm(y ~ ., d))"
    ),
    stepwise(
        "1,000 rows, forward among 2,000 columns",
        sim(1000, 2000, sigma=1),
        lambda d: step(lm("y ~ 1", d), all_of(d), direction="forward", k=2 * math.log(2000)),
        "step(lm(y ~ 1, d), all_of(d), direction='forward', k=2 * log(2000))",
    ),
    stepwise(
        "birthwt logistic, `~ .^2`",
        birthwt,
        lambda d: step(glm("low ~ .", d, family="binomial"), "~ .^2"),
        "step(glm(low ~ ., binomial, d), ~ .^2)",
    ),
    backward_glm("20,000 x 30 logistic, backward", 20_000, 30, "binomial"),
]
SUBSETS = [
    subsets("swiss", named("swiss"), "leaps", 5, response="Fertility"),
    subsets("Hitters, nvmax 19", named("Hitters"), "leaps", 19, response="Salary"),
    *(
        subsets(f"40 columns, {name}", sim(n, 40, **shape), "leaps", 40)
        for name, (n, shape) in list(SHAPES.items())[:2]
    ),
    *(
        subsets(f"50 columns, {name}", sim(n, 50, **shape), "lmSubsets", 50)
        for name, (n, shape) in SHAPES.items()
    ),
    *(
        subsets(f"50 columns, {name}, one thread", sim(n, 50, **shape), "lmSubsets", 50, n_jobs=1)
        for name, (n, shape) in SHAPES.items()
    ),
    subsets("60 columns, n 1,000, 25 true", sim(1000, 60, **STRONG), "lmSubsets", 60),
    subsets("80 columns, nvmax 5, n 500", sim(500, 80), "lmSubsets", 5),
    subsets("60 columns, nvmax 5, n 40", sim(40, 60), "leaps", 5),
    subsets("30 columns, n 20, nvmax 14", sim(20, 30), "leaps", 14),
    subsets("30 columns, n 20, nvmax 18", sim(20, 30), "leaps", 18),
    subsets("40 columns, nbest 10", sim(500, 40, **CORRELATED), "lmSubsets", 40, nbest=10),
    *(
        subsets(f"2,000 x 1,000, {method} to 20", sim(2000, 1000), "leaps", 20, method=method)
        for method in ("forward", "backward", "seqrep")
    ),
]
WIDE = [
    stepwise(
        "Factors of 300 and 100 levels, 5,000 rows",
        lambda rng: with_factors(rng, simulate(rng, 5000, 8, true=4), 300, 100),
        lambda d: step(lm("y ~ .", d)),
        "step(lm(y ~ ., d))",
    ),
    stepwise(
        "Three-way scope of 10 variables, 1,000 rows",
        lambda rng: with_factors(rng, simulate(rng, 1000, 7, true=4), 3, 4, 2),
        lambda d: step(lm("y ~ .", d), "~ .^3"),
        "step(lm(y ~ ., d), ~ .^3)",
    ),
    backward_glm("5,000 x 20 probit", 5000, 20, "binomial", "probit"),
    backward_glm("5,000 x 20 Poisson", 5000, 20, "poisson"),
    backward_glm("5,000 x 20 Gamma", 5000, 20, "Gamma", "log"),
    backward_glm("5,000 x 20 inverse Gaussian", 5000, 20, "inverse.gaussian", "log"),
    stepwise(
        "5,000 x 20 `glm_nb`, `step`",
        sim(5000, 20, family="negative.binomial"),
        lambda d: step(glm_nb("y ~ .", d)),
        "step(glm.nb(y ~ ., d))",
        "MASS",
    ),
    stepwise(
        "quine `glm_nb`, `step_aic` from `.^3`",
        named("quine"),
        lambda d: step_aic(glm_nb("Days ~ .^3", d)),
        "stepAIC(glm.nb(Days ~ .^3, d))",
        "MASS",
    ),
    stepwise(
        "5,000 x 30 from `smf.ols`, its fit included",
        sim(5000, 30),
        lambda d: step(smf.ols("y " + all_of(d), d).fit()),
        "step(lm(y ~ ., d))",
    ),
    stepwise(
        "5,000 x 20 from `smf.logit`, its fit included",
        sim(5000, 20, family="binomial"),
        lambda d: step(smf.logit("y " + all_of(d), d).fit()),
        "step(glm(y ~ ., binomial, d))",
    ),
    Case(
        "`lm` and `predict` on 100,000 rows with splines",
        lambda rng: with_factors(rng, simulate(rng, 100_000, 10), 20),
        lambda d: lm("y ~ . + ns(x1, 5)", d).predict(d),
        lambda p: p[:9],
        (InR("R", "splines", "predict(lm(y ~ . + ns(x1, 5), d), d)", "r[1:9]"),),
    ),
    Case(
        "1,000,000 x 50 with text factors, `step`",
        million,
        lambda d: step(lm("y ~ .", d)),
        None,
        (
            InPython(
                "one NumPy QR", partial(np.linalg.qr, mode="r"), prepare=lambda d: lm("y ~ .", d).model.exog
            ),
        ),
    ),
    Case(
        "5,000 x 20 RAIC, `step`",
        sim(5000, 20, family="outliers"),
        lambda d: step("y ~ .", data=d, criterion="raic"),
    ),
    Case(
        "200 x 20 RAIC, all sizes",
        sim(200, 20, family="outliers"),
        partial(regsubsets, "y ~ .", nvmax=20, criterion="raic"),
    ),
]
BEYOND = [
    Case(
        "12 whole terms",
        with_terms,
        partial(regsubsets, f"y ~ {FEWER_TERMS}", by="term", nvmax=None),
        lambda found: found.table().aicc.min() - found.table().aicc.iloc[-1],
        (DREDGE,),
    ),
    Case(
        "30 whole terms",
        with_terms,
        partial(regsubsets, f"y ~ {TERMS}", by="term", nvmax=None),
        peers=(Extrapolated("MuMIn, extrapolated", DREDGE, legal_models(6, 9) / legal_models(3, 6)),),
    ),
    Case(
        "birthwt's 36 terms, logistic, all sizes",
        birthwt,
        partial(regsubsets, "low ~ .^2", by="term", family="binomial", nvmax=None),
    ),
    Case(
        "1,000 x 14 logistic, all sizes",
        sim(1000, 14, true=5, family="binomial"),
        partial(regsubsets, "y ~ .", family="binomial", nvmax=None),
        lambda found: found.summary().rss,
        (InR("R, enumerating", "stats", ENUMERATE, "r"),),
    ),
    Case(
        "1,000 x 25 logistic, all sizes",
        sim(1000, 25, family="binomial"),
        partial(regsubsets, "y ~ .", family="binomial", nvmax=None),
    ),
    Case(
        "500 x 30, 8 columns forward by 5-fold error",
        sim(500, 30),
        by_folds,
        numbers_of,
        tuple(InPython(name, partial(sequential, name), numbers_of) for name in ("scikit-learn", "mlxtend")),
    ),
    Case(
        "Hitters, `cross_validate`, 10 folds, nvmax 19",
        named("Hitters"),
        lambda d: rstep.cross_validate("Salary ~ .", d, nvmax=19, seed=1),
    ),
    Case(
        "100 x 20, `stability`, 200 resamples",
        sim(100, 20, true=0),
        lambda d: rstep.stability(lm("y ~ .", d), seed=1),
    ),
]
GROUPS = {"step": STEP, "regsubsets": SUBSETS, "other paths": WIDE, "beyond R": BEYOND}
