"""Random data sets, and random cases on them that are valid in both R and Python.

The cases keep clear of what docs/differences.md lists: a predictor has missing values only where no search can
change the rows, no weight is zero, Rao's test has an intercept and no offset, and leaps gets designs of full rank.
"""

import numpy as np
import pandas as pd

NUMERIC = ["x1", "x2", "dose.mg", "Temperature", "a_rather_long_variable_name", "`net weight`", "k"]
FACTORS = ["site", "Group", "flag", "batch"]
TRANSFORMS = [
    "log(size)",
    "sqrt(size)",
    "I({}^2)",
    "poly({}, 2)",
    "scale({})",
    "ns({}, 2)",
    "bs({}, df = 4)",
    "I({} > 0)",
    "cut(size, 3)",
    "factor(k %% 3)",
    "ordered(batch)",
    "abs({})",
    "I({}/size)",
    "relevel(factor(site), ref = 'b')",
]
FAMILIES = [
    ("y", "gaussian", None),
    ("positive", "gaussian", "log"),
    ("event", "binomial", None),
    ("event", "binomial", "probit"),
    ("factor(answer)", "binomial", "cloglog"),
    ("cbind(wins, losses)", "binomial", None),
    ("count", "poisson", None),
    ("count", "poisson", None),
    ("positive", "Gamma", "log"),
    ("positive", "Gamma", None),
    ("positive", "inverse.gaussian", "log"),
    ("spread", "quasipoisson", None),
    ("cbind(wins, losses)", "quasibinomial", None),
]


def make_data(rng):
    n = int(rng.choice([25, 40, 60, 100, 200, 500]))
    rho = rng.choice([0, 0.3, 0.7, 0.95])
    x = np.sqrt(1 - rho) * rng.normal(size=(n, 6)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    units = 10.0 ** rng.choice([0, 0, 0, 1, 3, -2, 5], 6)
    data = pd.DataFrame(
        (x + rng.choice([0, 0, 4], 6)) * units, columns=[name.strip("`") for name in NUMERIC[:6]]
    )
    data["k"], data["size"] = rng.integers(1, 12, n), np.exp(rng.normal(size=n) / 2)
    for name, levels in {
        "site": "abC",
        "Group": ["ctl", "Trt"],
        "flag": [True, False],
        "batch": "pqrs",
    }.items():
        data[name] = rng.permutation(np.resize(list(levels), n))
    signal = x @ (rng.normal(size=6) * (rng.random(6) < 0.5)) + (data.site == "b") * (
        rng.normal() + x[:, 0] * rng.normal()
    )
    signal = (signal / max(signal.std(), 1)).to_numpy()
    chance = 1 / (1 + np.exp(-signal))
    data["y"] = (signal * rng.choice([1, 1, 5, 50]) + rng.normal(size=n) + 3) * 10.0 ** rng.choice(
        [0, 0, 1, 2, -2, 4, -4]
    )
    data["event"], data["wins"] = rng.binomial(1, chance), rng.binomial(8, chance)
    data["answer"], data["losses"] = np.where(data.event, "Yes", "no"), 8 - data.wins + rng.integers(0, 3, n)
    data["count"] = rng.poisson(np.exp(1 + signal / 2))
    data["spread"] = rng.poisson(np.exp(2 + signal / 2) * rng.gamma(2, 0.5, n))
    data["positive"] = np.exp(signal / 4) * rng.gamma(8, 1, n)
    data["w"], data["repeats"] = rng.uniform(0.5, 3, n), rng.integers(1, 4, n)
    data["twin"] = 2 * data.x1
    data["gappy"] = np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n))
    return data


class Writer:
    def __init__(self, rng, name, rows):
        self.rng, self.name, self.rows = rng, name, rows

    def maybe(self, chance):
        return self.rng.random() < chance

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def some(self, items, least, most):
        return [items[i] for i in self.rng.permutation(len(items))[: self.rng.integers(least, most + 1)]]

    def variables(self, most):
        found = self.some(NUMERIC + FACTORS, 2, most)
        for template in self.some(TRANSFORMS, 0, 2):
            found.insert(self.rng.integers(len(found)), template.format(self.pick(NUMERIC[:6])))
        return found

    def right(self, variables):
        terms = list(variables)
        for _ in range(self.rng.integers(3) if self.rows >= 60 and len(terms) > 1 else 0):
            a, b, *rest = self.some(variables, 2, 3)
            three = f"({' + '.join([a, b, *rest])})^2" if self.rows >= 200 else f"{b}:{a}"
            terms.append(self.pick([f"{a}:{b}", f"{a} * {b}", f"{a}/{b}", f"{a} %in% {b}", three]))
            if self.maybe(0.15) and a in terms:
                terms.remove(a)
        return " + ".join(terms or ["1"])

    def options(self, **choices):
        """Each option is given with its chance."""
        chosen = {
            name: self.pick(values) for name, (chance, *values) in choices.items() if self.maybe(chance)
        }
        return "".join(f", {name}={value!r}" for name, value in chosen.items())

    def fitter(self, *, quasi):
        """A function from a right-hand side to the call that fits it, and the tests that apply."""
        extra = self.pick([""] * 12 + [" - 1", " + offset(log(w)/4)"])
        more = self.options(weights=(0.15, "repeats"), subset=(0.1, "k > 2", "size < 2"))
        if self.maybe(0.55):
            response, more = self.pick(["y", "y", "log(positive)"]), more.replace("repeats", "w")
            return lambda right: f'lm("{response} ~ {right}{extra}", {self.name}{more})', ["F", "Chisq"]
        if self.rows >= 60 and self.maybe(0.08):
            return lambda right: f'glm_nb("spread ~ {right}", {self.name})', ["Chisq"]
        response, family, link = self.pick(FAMILIES if quasi else FAMILIES[:-2])
        extra = "" if family == "Gamma" and not link else extra
        more += f', family="{family}"' + (f', link="{link}"' if link else "")
        tests = ["F", "Chisq", "LRT"] + ["Rao"] * (not extra)
        return lambda right: f'glm("{response} ~ {right}{extra}", {self.name}{more})', tests

    def step(self):
        fit, tests = self.fitter(quasi=False)
        variables = self.variables(3 if self.rows < 60 else 7) + ["twin"] * self.maybe(0.08)
        start, scope = self.right(variables), ""
        if self.maybe(0.5):
            first = self.some(variables, 0, min(3, len(variables)))
            upper = self.pick([f"~ . + {start}", f"~ . + {start}", f"~ .^2 + {' + '.join(variables)}"])
            upper = upper if self.rows >= 100 else f"~ . + {start}"
            start, lower = " + ".join(first or ["1"]), " + ".join(first[:1] or ["1"])
            scope = self.pick([f', "{upper}"', f', dict(lower="~ {lower}", upper="{upper}")'])
        search = "step_aic" if self.maybe(0.25) else "step"
        if search == "step_aic":  # MASS's chi-square test of a linear model's deletions is wrong.
            tests = ["F"] if len(tests) == 2 else tests[:2]
        more = self.options(
            direction=(0.4, "both", "backward", "forward"),
            k=(0.3, 0.5, 3, 4.6),
            test=(0.3, *tests),
            steps=(0.05, 1, 2),
            scale=(0.05 * (tests != ["Chisq"]), 0.7, 20),
        )
        return f"{search}({fit(start)}{scope}{more})"

    def single_terms(self):
        fit, tests = self.fitter(quasi=True)
        variables = self.variables(3 if self.rows < 60 else 6)
        more = self.options(k=(0.2, 3), test=(0.7, *tests), scale=(0.1 * (tests != ["Chisq"]), 1.5))
        if self.maybe(0.5):
            return f"drop1({fit(self.right(variables + ['gappy'] * self.maybe(0.1)))}{more})"
        return f'add1({fit(" + ".join(variables[1:]))}, "~ . + twin + {self.right(variables)}"{more})'

    def one_model(self):
        fit, tests = self.fitter(quasi=True)
        variables = self.variables(3 if self.rows < 60 else 5)
        model = fit(self.right(variables + ["gappy"] * self.maybe(0.2) + ["twin"] * self.maybe(0.1)))
        nested = ", ".join(
            fit(" + ".join(variables[:i])) for i in self.some(range(1, len(variables) + 1), 2, 3)
        )
        change = self.pick(
            [f"~ . - {variables[0]}", f"~ . * {self.pick(FACTORS[1:3])}", "~ size + . + k:size"]
        )
        return self.pick(
            [
                f"summary({model})",
                f"summary({model})",
                f"anova({model})",
                f'update({model}, "{change}")',
                f"anova({nested}{self.options(test=(0.4, *tests))})",
            ]
        )

    def subsets(self):
        variables = self.some(NUMERIC + FACTORS + ["gappy", "I(size^2)"], 3, 6 if self.rows < 60 else 13)
        method = self.pick(["exhaustive", "exhaustive", "forward", "backward"])
        more = self.options(
            nvmax=(0.7, 3, 5, 20),
            nbest=(0.4 * (method == "exhaustive"), 2, 3, 11),
            force_in=(0.15, 1),
            weights=(0.2 * ("gappy" not in variables), "w"),
        )
        return f'regsubsets("y ~ {" + ".join(variables)}", {self.name}, method="{method}"{more})'


def write_cases(folder, count, seed):
    """Ten cases on each data set, in the layout that write_outputs.R reads."""
    rng, lines = np.random.default_rng(seed), {}
    for name in ("cases", "data", "outputs"):
        (folder / name).mkdir(parents=True)
    while len(lines) < count:
        name, data = f"set{len(lines)}", make_data(rng)
        data.replace({"flag": {True: "TRUE", False: "FALSE"}}).to_csv(
            folder / "data" / f"{name}.csv", index=False, na_rep="NA"
        )
        writer = Writer(rng, name, len(data))
        kinds = [writer.step] * 5 + [writer.single_terms] * 2 + [writer.one_model] * 2 + [writer.subsets]
        lines |= dict.fromkeys(kind() for kind in kinds)
    (folder / "cases" / "random.txt").write_text("\n".join(list(lines)[:count]) + "\n", encoding="utf-8")
