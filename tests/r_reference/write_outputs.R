# Runs cases through R and stores what it prints and computes.
#
#   Rscript tests/r_reference/write_outputs.R            every file in cases/
#   Rscript tests/r_reference/write_outputs.R FOLDER     FOLDER/cases, with FOLDER/data, to FOLDER/outputs
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
folder <- c(commandArgs(trailingOnly = TRUE), here)[1]
invisible(Sys.setlocale("LC_ALL", "C.UTF-8"))
icuSetCollate(locale = "en_US")
options(width = 80, digits = 7, useFancyQuotes = TRUE)
source(file.path(here, "spelling.R"))

for (path in list.files(file.path(folder, "data"), "csv$", full.names = TRUE)) {
  assign(sub("[.]csv$", "", basename(path)), read.csv(path, check.names = FALSE))
}

printed <- function(x) paste(capture.output(print(x)), collapse = "\n")
columns <- function(frame) lapply(Filter(is.numeric, as.list(frame)), I)

describe_fit <- function(fit) {
  table <- coef(summary(fit))
  rows <- head(eval(fit$call$data), 8)
  list(
    formula = paste(trimws(deparse(formula(fit), width.cutoff = 500)), collapse = " "),
    names = I(as.character(names(coef(fit))[!is.na(coef(fit))])),
    aliased = I(as.character(names(coef(fit))[is.na(coef(fit))])),
    text = if (is.null(fit$anova)) "" else printed(fit$anova),
    numbers = c(
      list(
        params = I(as.numeric(table[, 1])), bse = I(as.numeric(table[, 2])), fitted = I(unname(head(fitted(fit), 8))),
        aic = I(if (is.na(AIC(fit))) numeric() else extractAIC(fit))
      ),
      tryCatch(list(predicted = I(unname(predict(fit, rows, type = "response")))), error = function(e) NULL),
      columns(fit$anova)
    )
  )
}

describe_subsets <- function(subsets) {
  s <- summary(subsets)
  ids <- seq_along(s$rss)
  list(text = printed(s), numbers = c(
    lapply(s[c("rsq", "rss", "adjr2", "cp", "bic")], I),
    list(coef = I(unname(unlist(coef(subsets, ids)))), vcov = I(c(vcov(subsets, max(ids)))))
  ))
}

describe <- function(x) {
  if (inherits(x, "lm")) return(describe_fit(x))
  if (inherits(x, "regsubsets")) return(describe_subsets(x))
  if (is.data.frame(x)) return(list(text = printed(x), numbers = columns(x)))
  if (is.numeric(x)) return(list(text = "", numbers = list(value = I(unname(x)))))
  list(text = printed(x), numbers = columns(as.data.frame(coef(x)[, 1:2, drop = FALSE])))
}

run <- function(line) {
  said <- character()
  found <- tryCatch(suppressMessages(withCallingHandlers({
    trace <- capture.output(value <- eval(parse(text = line), globalenv()))
    c(list(trace = paste0(c(trace, ""), collapse = "\n")), describe(value))
  }, warning = function(w) {
    said <<- union(said, conditionMessage(w))
    invokeRestart("muffleWarning")
  })), error = function(e) list(error = conditionMessage(e)))
  c(found, if (length(said)) list(warnings = I(said)))
}

packages <- c("base", "MASS", "leaps", "MuMIn", "ISLR")
versions <- lapply(setNames(nm = packages), function(name) as.character(packageVersion(name)))
for (path in list.files(file.path(folder, "cases"), "txt$", full.names = TRUE)) {
  lines <- grep("^(#|$)", readLines(path, encoding = "UTF-8"), value = TRUE, invert = TRUE)
  jsonlite::write_json(
    list(versions = versions, cases = lapply(setNames(nm = lines), run)),
    file.path(folder, "outputs", sub("txt$", "json", basename(path))),
    auto_unbox = TRUE, digits = I(17), na = "string", pretty = TRUE
  )
}
