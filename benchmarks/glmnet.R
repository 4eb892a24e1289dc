# Times glmnet's Cox path. Usage: Rscript glmnet.R FOLDER COLUMNS
arguments <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace("glmnet", quietly = TRUE)) quit(status = 3)
read_numbers <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
x <- matrix(read_numbers("x"), ncol = as.integer(arguments[2]), byrow = TRUE)
y <- survival::Surv(read_numbers("time"), read_numbers("event"))
path <- function() glmnet::glmnet(x, y, "cox", alpha = 0.9, lambda.min.ratio = 0.1, cox.ties = "breslow")
seconds <- median(replicate(3, system.time(path())[["elapsed"]]))
writeBin(c(seconds, path()$beta[, 100]), file.path(arguments[1], "result"))
