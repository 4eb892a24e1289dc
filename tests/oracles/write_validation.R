# Writes R's measures for a Cox model of the Rotterdam patients, validated on GBSG's at five years.
# This is the case study of McLernon et al. 2023, Ann Intern Med 176:105. The data come with survival.
# Usage: Rscript tests/oracles/write_validation.R
suppressMessages({ library(survival); library(rms); library(riskRegression); library(jsonlite) })
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
horizon <- 5 * 365.25

patients <- function(time, event, size, nodes, grade) {
  data.frame(time, event, seen = pmin(time, horizon), failed = event * (time <= horizon),
             size, nodes = cut(nodes, c(-1, 0, 3, Inf)), grade3 = grade == 3)
}
old <- with(rotterdam, patients(ifelse(recur == 1, rtime, dtime), pmax(recur, death), size, nodes, grade))
new <- with(gbsg, patients(rfstime, status, cut(size, c(0, 20, 50, Inf), levels(old$size)), nodes, grade))
model <- coxph(Surv(seen, failed) ~ size + nodes + grade3, old)
new$score <- predict(model, new)
new$risk <- c(1 - summary(survfit(model, new), times = horizon)$surv)

wald <- function(value, variance) value + c(0, -1, 1) * qnorm(0.975) * sqrt(c(variance))
c_index <- function(weights) {
  with(concordance(Surv(seen, failed) ~ score, new, reverse = TRUE, timewt = weights), wald(concordance, var))
}
slope <- coxph(Surv(seen, failed) ~ score, new)
observed <- summary(survfit(Surv(time, event) ~ 1, new, conf.type = "log-log"), times = horizon)
answers <- list(expected = mean(new$risk), c = c_index("n"), c_uno = c_index("n/G2"),
                slope = wald(coef(slope), vcov(slope)),
                observed_over_expected = with(observed, 1 - c(surv, upper, lower)) / mean(new$risk))

new$log_hazard <- log(-log(1 - new$risk))
knots <- quantile(new$log_hazard, c(0.1, 0.5, 0.9))
smooth <- coxph(Surv(seen, failed) ~ rcs(log_hazard, knots), new)
curve <- function(log_hazard) {
  at <- summary(survfit(smooth, data.frame(log_hazard), conf.type = "log-log"), times = horizon)
  with(at, 1 - cbind(c(surv), c(upper), c(lower)))
}
answers$ici <- mean(abs(curve(new$log_hazard)[, 1] - new$risk))
answers$curve_ends <- curve(log(-log(1 - quantile(new$risk, c(0.01, 0.99)))))

scores <- Score(list(model = new$risk), Hist(time, event) ~ 1, new, times = horizon, summary = "ipa")
answers$auc <- with(scores$AUC$score, c(AUC, lower, upper))
answers$brier <- with(scores$Brier$score[2], c(Brier, lower, upper))
set.seed(1)
resampled <- replicate(2000, {
  rows <- new[sample(nrow(new), replace = TRUE), ]
  Score(list(rows$risk), Hist(time, event) ~ 1, rows, times = horizon, metrics = "brier", summary = "ipa",
        se.fit = FALSE, contrasts = FALSE)$Brier$score$IPA[2]
})
answers$scaled_brier <- wald(scores$Brier$score$IPA[2], var(resampled))

answers$net_benefit <- sapply(c(0.3, 0.5, 0.7), function(threshold) {
  is_treated <- new$risk >= threshold
  free <- summary(survfit(Surv(time, event) ~ 1, new[is_treated, ]), times = horizon, extend = TRUE)$surv
  mean(is_treated) * (1 - free - free * threshold / (1 - threshold))
})
new$group <- cut(new$risk, c(0, 0.4, 0.6, 1))
answers$log_rank_p <- survdiff(Surv(seen, failed) ~ group, new)$pvalue
answers$hazard_ratios <- summary(coxph(Surv(seen, failed) ~ group, new))$conf.int[, c(1, 3, 4)]

write_json(rapply(answers, unname, how = "replace"), file.path(folder, "validation.json"), digits = I(10), auto_unbox = TRUE)
