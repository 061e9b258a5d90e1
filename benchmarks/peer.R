# Times one call on the data `d`, and prints the seconds and the answer as JSON.
#
#   Rscript peer.R DATA.csv PACKAGE CALL ANSWER      ANSWER is an expression of the call's result, `r`
arguments <- commandArgs(trailingOnly = TRUE)
if (!suppressMessages(require(arguments[2], character.only = TRUE))) quit(status = 3)
d <- read.csv(arguments[1], stringsAsFactors = TRUE)
call <- parse(text = arguments[3])
all_of <- function(data) reformulate(setdiff(names(data), "y"))

sink(nullfile())
times <- numeric()
while (sum(times) < 2 && length(times) < 200) {
  start <- Sys.time()
  r <- suppressWarnings(eval(call, globalenv()))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
sink()
warm <- if (length(times) > 1) times[-1] else times
cat(jsonlite::toJSON(list(seconds = median(warm), answer = eval(parse(text = arguments[4]))), digits = NA))
