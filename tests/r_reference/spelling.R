# Gives R rstep's spelling of each call, so that one line of a case runs in both languages.
library(splines)
suppressMessages(library(MuMIn))
for (name in c("birthwt", "Boston", "cement", "Insurance", "quine")) assign(name, getExportedValue("MASS", name))
Hitters <- ISLR::Hitters
True <- TRUE
False <- FALSE
dict <- list
items <- c

na_omit <- stats::na.omit
transform <- function(data, ...) {
  for (name in ...names()) data[[name]] <- eval(str2lang(list(...)[[name]]), data)
  data
}
as_formula <- function(x) {
  if (is.list(x) && !is.object(x)) return(lapply(x, as_formula))
  if (is.character(x) && length(x) == 1 && grepl("~", x)) as.formula(x, globalenv()) else x
}

# The call holds expressions and not values, since step() evaluates it again.
fit_by <- function(fitter, formula, data, columns, ...) {
  eval(as.call(c(fitter, as_formula(formula), data = data, lapply(columns, str2lang), list(...))), globalenv())
}
lm <- function(formula, data, ...) fit_by(quote(stats::lm), formula, substitute(data), list(...))
glm_nb <- function(formula, data, link = "log", ...) {
  fit_by(quote(MASS::glm.nb), formula, substitute(data), list(...), link = as.name(link))
}
glm <- function(formula, data, family = "gaussian", link = NULL, ...) {
  fit_by(quote(stats::glm), formula, substitute(data), list(...), family = as.call(c(as.name(family), link)))
}

with_formulas <- function(f) function(model, ...) do.call(f, c(list(model), as_formula(list(...))), envir = globalenv())
update <- with_formulas(stats::update)
# Where a refit raises AIC, R returns that worse model. The fit compared is the last one in R's own $anova.
last_accepted <- function(search) function(model, ...) {
  accepted <- NULL
  found <- with_formulas(search)(model, ..., keep = function(fit, aic) {
    accepted <<- fit
    0
  })
  accepted$anova <- found$anova
  heading <- attr(found$anova, "heading")
  if (!is.null(heading)) {
    attr(accepted$anova, "heading") <- c(head(heading, grep("Final Model", heading)), deparse(formula(accepted)), "\n")
  }
  accepted
}
step <- last_accepted(stats::step)
step_aic <- last_accepted(MASS::stepAIC)
add1 <- with_formulas(stats::add1)
drop1 <- with_formulas(stats::drop1)
extract_aic <- stats::extractAIC

regsubsets <- function(formula, data, ..., weights = NULL) {
  options <- list(...)
  names(options) <- gsub("_", ".", names(options))
  if (!is.null(weights)) options$weights <- data[[weights]]
  found <- do.call(leaps::regsubsets, c(list(as_formula(formula), data), options))
  found$call <- NULL
  found
}

# What R itself lacks comes from MuMIn and MASS.
aicc_difference <- function(a, b) MuMIn::AICc(a) - MuMIn::AICc(b)
best_by_dredge <- function(formula, data, family = NULL) {
  fitter <- if (is.null(family)) quote(stats::lm) else quote(stats::glm)
  call <- c(fitter, as_formula(formula), data = substitute(data), family = family, na.action = quote(na.fail))
  models <- MuMIn::dredge(eval(as.call(call), globalenv()), rank = "AIC", extra = list(loss = deviance))
  unname(tapply(models$loss, models$df, min))[-1]
}
robust_scale <- function(formula, data) {
  MASS::rlm(as_formula(formula), data, scale.est = "Huber", maxit = 5000, acc = 1e-13)$s
}
