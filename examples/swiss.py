"""R's own example of step() and regsubsets(), on fertility in the Swiss provinces of 1888."""

from rstep import datasets, lm, regsubsets, step

swiss = datasets.load("swiss")
step(lm("Fertility ~ .", swiss), direction="both")

subsets = regsubsets("Fertility ~ .", swiss, nvmax=5)
print(f"\n{subsets.summary()}\n\n{subsets.table()}\n")
for criterion in ("adjr2", "cp", "bic"):
    print(f"Best size by {criterion}: {subsets.best(criterion).df_model:.0f}")
