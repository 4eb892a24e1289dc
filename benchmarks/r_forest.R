# Fits one R forest and predicts. Usage: Rscript r_forest.R PACKAGE FOLDER ROWS COLUMNS TREES LEAF THREADS
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
folder <- arguments[2]
sizes <- as.list(setNames(as.integer(arguments[3:7]), c("rows", "columns", "trees", "leaf", "threads")))
if (!requireNamespace(package, quietly = TRUE)) quit(status = 3)

read_numbers <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
read_matrix <- function(name) {
  matrix(read_numbers(name), ncol = sizes$columns, byrow = TRUE,
         dimnames = list(NULL, paste0("x", seq_len(sizes$columns))))
}
x <- read_matrix("x")
x_test <- read_matrix("x_test")
time <- read_numbers("time")
event <- read_numbers("event")
tried <- floor(sqrt(sizes$columns))
options(rf.cores = sizes$threads)
set.seed(1)

seconds <- system.time(risk <- switch(package,
  ranger = {
    fit <- ranger::ranger(x = x, y = survival::Surv(time, event), num.trees = sizes$trees,
                          mtry = tried, min.bucket = sizes$leaf, oob.error = FALSE,
                          num.threads = sizes$threads, verbose = FALSE)
    rowSums(predict(fit, x_test, num.threads = sizes$threads)$chf)
  },
  randomForestSRC = {
    fit <- randomForestSRC::rfsrc(Surv(time, event) ~ ., data.frame(x, time, event),
                                  ntree = sizes$trees, mtry = tried, nodesize = sizes$leaf,
                                  perf.type = "none", save.memory = TRUE)
    predict(fit, data.frame(x_test))$predicted
  },
  grf = {
    fit <- grf::survival_forest(x, time, event, num.trees = sizes$trees, mtry = tried,
                                min.node.size = sizes$leaf, honesty = FALSE, fast.logrank = TRUE,
                                compute.oob.predictions = FALSE, num.threads = sizes$threads)
    grid <- quantile(time[event == 1], 1:20 / 21, names = FALSE)
    -rowSums(predict(fit, x_test, failure.times = grid, num.threads = sizes$threads)$predictions)
  }
))[["elapsed"]]
writeBin(c(seconds, as.double(risk)), file.path(folder, "result"))
