# Simulates survival_scores.csv, and writes what R's survival package gives for it to
# survival_expected.csv. Run it in this folder: Rscript survival.R
library(survival)
set.seed(1)
n <- 240
subject <- sample(90, n, replace = TRUE)
frailty <- rnorm(90)[subject]
a <- round(frailty + rnorm(n), 1)  # rounding ties risks, and times
b <- round(frailty + 2 * rnorm(n))
death <- floor(8 * rexp(n, exp(frailty)))
censoring <- floor(20 * rexp(n))
d <- data.frame(
  time = pmin(death, censoring), event = as.integer(death <= censoring), a, b, subject,
  block = rep(0:3, n / 4), site = sample(0:2, n, replace = TRUE, prob = c(1, 3, 6))
)
write.csv(d, "survival_scores.csv", row.names = FALSE)

answers <- list()
paired <- function(case, layer, w = everyone, subjects = seq_len(n)) {
  fits <- lapply(list(d$a, d$b), function(risk) concordancefit(
    Surv(d$time, d$event), risk, layer, w, cluster = subjects, reverse = TRUE, influence = 1
  ))
  answers[[length(answers) + 1]] <<- data.frame(
    case, quantity = c("c_a", "c_b", "error_a", "error_difference"),
    value = c(
      fits[[1]]$concordance, fits[[2]]$concordance, sqrt(fits[[1]]$var),
      sqrt(sum((fits[[1]]$dfbeta - fits[[2]]$dfbeta)^2))
    )
  )
}
everyone <- rep(1, n)
paired("plain", everyone)
paired("strata", d$block)
paired("clusters", everyone, subjects = d$subject)
paired("strata and clusters", d$block, subjects = d$subject)
# A pair has the product of its case weights, so these give van Elteren's weights.
paired("unequal strata", d$site, w = 1 / sqrt(ave(everyone, d$site, FUN = sum)))

uno <- concordance(Surv(time, event) ~ a, d, reverse = TRUE, timewt = "n/G2")
cox <- coxph(Surv(time, event) ~ a + b, d, ties = "breslow")
robust <- coxph(Surv(time, event) ~ a, d, ties = "breslow", robust = TRUE)
curve <- summary(survfit(Surv(time, event) ~ 1, d, conf.type = "log-log"), times = c(0, 3, 10))
others <- data.frame(
  case = c("uno", rep("cox", 4), rep("cox_robust", 2), rep("kaplan_meier", 12)),
  quantity = c(
    "c_a", "a", "b", "error_a", "error_b", "a", "error_a",
    paste0(rep(c("survival_", "low_", "high_", "at_risk_"), each = 3), curve$time)
  ),
  value = c(
    uno$concordance, coef(cox), sqrt(diag(vcov(cox))), coef(robust), sqrt(vcov(robust)),
    curve$surv, curve$lower, curve$upper, curve$n.risk
  )
)
write.csv(rbind(do.call(rbind, answers), others), "survival_expected.csv", row.names = FALSE)
cat("survival", format(packageVersion("survival")), R.version.string, "\n")
