# Writes the CSV files and levels.json. Run from the repository's root: Rscript datasets/export.R
sources <- c(
  airquality = "datasets", esoph = "datasets", longley = "datasets", mtcars = "datasets", npk = "datasets",
  swiss = "datasets", ToothGrowth = "datasets", warpbreaks = "datasets",
  birthwt = "MASS", Boston = "MASS", cement = "MASS", Insurance = "MASS", quine = "MASS", Hitters = "ISLR"
)
factors <- list()
for (name in names(sources)) {
  frame <- getExportedValue(sources[[name]], name)
  numbered <- identical(rownames(frame), as.character(seq_len(nrow(frame))))
  write.csv(frame, file.path("datasets", paste0(name, ".csv")), row.names = !numbered)
  levels <- lapply(Filter(is.factor, frame), function(x) list(categories = levels(x), ordered = is.ordered(x)))
  factors[[name]] <- list(row_names = !numbered, factors = setNames(levels, as.character(names(levels))))
}
jsonlite::write_json(factors, "datasets/levels.json", auto_unbox = TRUE, pretty = TRUE)
