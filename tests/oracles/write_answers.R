# Writes the tables in this folder, and R's answers for them, so that the tests need no R.
# Usage: Rscript tests/oracles/write_answers.R
suppressMessages({
  library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(jsonlite)
  library(glmnet); library(metafor)
})
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))

# Times are whole numbers, so that events, competing events, censorings and entries all tie.
set.seed(1)
n <- 150
d <- data.frame(x = round(rnorm(n), 2), z = rbinom(n, 1, 0.4), grade = sample(c("a", "b", "c"), n, TRUE),
                site = sample(c("north", "south"), n, TRUE))
ends <- cbind(runif(n, 0, 40), rexp(n, exp(0.7 * d$x + 0.5 * d$z) / 20), rexp(n, exp(-0.5 * d$x) / 35))
d$time <- ceiling(apply(ends, 1, min))
d$cause <- apply(ends, 1, which.min) - 1
d$entry <- floor(d$time * runif(n) * rbinom(n, 1, 0.6))
d$risk <- round(plogis(d$x), 1)
write.csv(d, file.path(folder, "outcomes.csv"), row.names = FALSE)
d$event <- d$cause == 1
times <- c(3, 10, 20)
answers <- list(times = times)

cox <- function(formula, ties) {
  fit <- coxph(formula, d, ties = ties, control = coxph.control(eps = 1e-11))
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))), martingale = residuals(fit),
       schoenfeld = colSums(residuals(fit, "schoenfeld")^2), zph = cox.zph(fit)$table,
       c = concordance(fit)$concordance, c_se = sqrt(concordance(fit)$var),
       survival = summary(survfit(fit, d[1:4, ], ctype = 2), times = times)$surv)
}
for (ties in c("efron", "breslow")) {
  answers$cox[[ties]] <- list(
    plain = cox(Surv(time, event) ~ x + z + grade, ties),
    entry = cox(Surv(entry, time, event) ~ x + z + grade, ties),
    strata = cox(Surv(time, event) ~ x + z + grade + strata(site), ties),
    both = cox(Surv(entry, time, event) ~ x + z + grade + strata(site), ties))
}

d$state <- factor(d$cause, 0:2)
d$id <- seq_len(n)
curve <- function(fit) summary(fit, times = times)[c("pstate", "std.err")]
answers$aalen_johansen <- curve(survfit(Surv(time, state) ~ 1, d))
answers$aalen_johansen_entry <- curve(survfit(Surv(entry, time, state) ~ 1, d, id = id))
# R's curves for two causes, and crr's, take Breslow's steps at tied times, so these times are parted.
d$parted <- d$time - d$id / 1000
causes <- coxph(Surv(parted, state) ~ x + z, d, id = id)
answers$cause_specific <- summary(survfit(causes, d[1:4, ]), times = times)$pstate[, , 2]

fit <- crr(d$time, d$cause, cbind(d$x, d$z), gtol = 1e-12, maxiter = 50)
predicted <- predict(crr(d$parted, d$cause, cbind(d$x, d$z), gtol = 1e-12, maxiter = 50), cbind(d$x, d$z)[1:4, ])
answers$fine_gray <- list(coef = fit$coef, se = sqrt(diag(fit$var)),
                          incidence = predicted[findInterval(times, predicted[, 1]), -1])
near <- data.frame(time = c(0.1 + 0.2, 0.3, 0.3, 0.5, 0.1 + 0.7, 0.8, 0.9, 1.2), event = c(1, 1, 0, 1, 1, 1, 0, 1),
                   x = c(2, 0, 1, 1.5, -1, 0.5, 0, -0.5))
fit <- coxph(Surv(time, event) ~ x, near)
answers$near_ties <- list(coef = coef(fit), c = concordance(fit)$concordance)
answers$gray <- cuminc(d$time, d$cause, d$grade)$Tests[1, "stat"]
answers$gray_strata <- cuminc(d$time, d$cause, d$grade, d$site)$Tests[1, "stat"]
answers$log_rank <- survdiff(Surv(time, event) ~ grade + strata(site), d)$chisq

# Off the whole numbers, since riskRegression takes a censoring at the horizon as unknown.
scores <- Score(list(own = d$risk), Hist(time, cause) ~ 1, d, times = 10.5, cause = 1, null.model = FALSE)
answers$brier <- scores$Brier$score$Brier
answers$auc <- scores$AUC$score$AUC
answers$brier_se <- scores$Brier$score$se
answers$auc_se <- scores$AUC$score$se

# Calibration in thirds of the risk, and by a spline in Fine and Gray's model.
d$predicted <- plogis(0.9 * d$x + 0.4 * d$z - 0.8)
scores <- Score(list(own = d$predicted), Hist(time, cause) ~ 1, d, times = 10.5, cause = 1,
                null.model = FALSE, plots = "calibration")
thirds <- plotCalibration(scores, method = "quantile", q = 3, cens.method = "local", plot = FALSE)
whole <- predict(prodlim(Hist(time, cause) ~ 1, d), times = 10.5, cause = 1)
log_hazard <- log(-log(1 - d$predicted))
spline <- Hmisc::rcspline.eval(log_hazard, quantile(log_hazard, c(0.1, 0.5, 0.9)), inclx = TRUE)
smooth <- predict(crr(pmin(d$parted, 10.5), d$cause * (d$parted <= 10.5), spline, gtol = 1e-12), spline)
answers$calibration <- list(predicted = thirds$plotFrames$own$Pred, observed = thirds$plotFrames$own$Obs,
                            ratio = unlist(whole) / mean(d$predicted), ici = mean(abs(smooth[nrow(smooth), -1] - d$predicted)))

# More columns than events. Times are parted, since glmnet's versions differ in their rule for ties.
wide <- cbind(d$x, d$z, sin(outer(seq_len(n), 1:98)^2) * rep(1:98 %% 5 + 1, each = n))
for (name in c("lasso", "mixed", "raw")) {
  fit <- glmnet(wide, Surv(d$time + seq_len(n) / 1000, d$event), "cox", nlambda = 8, lambda.min.ratio = 0.2,
                alpha = if (name == "lasso") 1 else 0.5, standardize = name != "raw", thresh = 1e-15,
                penalty.factor = if (name == "mixed") rep(c(0, 1, 2), c(1, 49, 50)) else rep(1, 100))
  answers$glmnet[[name]] <- list(alphas = fit$lambda, coef = round(as.matrix(fit$beta), 7))
}

gains <- list(spread = c(0.06, -0.01, 0.03, 0.1, 0), close = c(0.02, 0.021, 0.025), two = c(0, 0.08))
answers$metafor <- lapply(gains, function(gain) {
  se <- c(0.02, 0.015, 0.03, 0.025, 0.01)[seq_along(gain)]
  fit <- rma(gain, sei = se, method = "REML", test = "adhoc", control = list(threshold = 1e-12))
  list(gains = gain, errors = se, value = fit$b[1], interval = c(fit$ci.lb, fit$ci.ub), p = fit$pval,
       tau2 = fit$tau2, i2 = fit$I2 / 100, p_heterogeneity = fit$QEp, weights = unname(c(weights(fit))) / 100,
       prediction = c(predict(fit)$pi.lb, predict(fit)$pi.ub))
})

write_json(rapply(answers, unname, how = "replace"), file.path(folder, "answers.json"), digits = 12, auto_unbox = TRUE)
