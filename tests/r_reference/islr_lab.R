# Stores the 10-fold cross-validated errors of best subsets on Hitters, with the folds that gave them.
#
#   Rscript tests/r_reference/islr_lab.R
#
# The lab's first edition drew its folds with replacement under the sampler of R before 3.6. Its second
# edition deals them out evenly.
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
hitters <- na.omit(ISLR::Hitters)
x <- model.matrix(Salary ~ ., hitters)

errors_of <- function(folds) {
  errors <- t(sapply(1:10, function(fold) {
    out <- folds == fold
    subsets <- leaps::regsubsets(Salary ~ ., hitters[!out, ], nvmax = 19)
    sapply(1:19, function(size) {
      b <- coef(subsets, size)
      mean((hitters$Salary[out] - x[out, names(b)] %*% b)^2)
    })
  }))
  list(folds = folds, errors = errors, mean = colMeans(errors), se = apply(errors, 2, sd) / sqrt(10))
}

suppressWarnings(set.seed(1, sample.kind = "Rounding"))
first <- errors_of(sample(1:10, nrow(hitters), replace = TRUE))
set.seed(1, sample.kind = "Rejection")
second <- errors_of(sample(rep(1:10, length = nrow(hitters))))

versions <- lapply(setNames(nm = c("base", "leaps", "ISLR")), function(name) as.character(packageVersion(name)))
jsonlite::write_json(
  list(versions = versions, first = first, second = second), file.path(here, "islr_lab.json"),
  auto_unbox = TRUE, digits = I(17), pretty = TRUE
)
