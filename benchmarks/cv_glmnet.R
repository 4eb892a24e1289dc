# A lasso Cox model by cv.glmnet, whose first columns are not penalised. It writes the coefficients.
# Usage: Rscript cv_glmnet.R FOLDER COLUMNS UNPENALISED
arguments <- commandArgs(trailingOnly = TRUE)
read_numbers <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
x <- matrix(read_numbers("x"), ncol = as.integer(arguments[2]), byrow = TRUE)
y <- survival::Surv(read_numbers("time"), read_numbers("event"))
is_penalised <- seq_len(ncol(x)) > as.integer(arguments[3])
set.seed(1)
fit <- glmnet::cv.glmnet(
  x, y, family = "cox", penalty.factor = is_penalised + 0, nfolds = 10, nlambda = 25,
  lambda.min.ratio = 0.2, cox.ties = "breslow"
)
if (fit$lambda.min == min(fit$lambda)) stop("The best penalty lies at the end of the path.")
writeBin(as.numeric(coef(fit, s = "lambda.min")), file.path(arguments[1], "result"))
