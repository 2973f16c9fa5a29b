# What R's diagnostic plots show for a weighted fit to synthetic data. From this folder: LC_COLLATE=C Rscript plots.R
set.seed(4)
n <- 45
d <- data.frame(x = round(rnorm(n), 3), z = round(rexp(n), 3), g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.5, 2), 2))
d$y <- round(1 + d$x + d$x^2 / 2 + d$z * (d$g == "b") + rt(n, 4), 3)
m <- lm(y ~ x + I(x^2) + z * g, d, weights = w)

standardized <- rstandard(m)
quartiles <- unname(quantile(standardized, c(0.25, 0.75)))
slope <- diff(quartiles) / diff(qnorm(c(0.25, 0.75)))
normal <- qnorm(ppoints(n))
typical <- data.frame(x = range(d$x), z = median(d$z), g = names(which.max(table(d$g))))

jsonlite::write_json(list(
  data = as.list(d),
  fitted = unname(fitted(m)), residual = unname(resid(m)), weighted_residual = unname(weighted.residuals(m)),
  leverage = unname(hatvalues(m)), standardized = unname(standardized), studentized = unname(rstudent(m)),
  cooks = unname(cooks.distance(m)),
  normal = normal, qq_line = quartiles[1] + slope * (range(normal) - qnorm(0.25)),
  effect_of_x = unname(t(predict(m, typical, interval = "confidence"))),
  effect_of_z_in_b = unname(predict(m, data.frame(x = median(d$x), z = range(d$z), g = "b"))),
  intervals = unname(t(confint(m)[-1, ])),
  line = unname(coef(lm(y ~ x, d))), r = cor(d$x, d$y),
  means = unname(c(tapply(d$y, d$g, mean))), sds = unname(c(tapply(d$y, d$g, sd)))
), "plots.json", digits = NA, auto_unbox = TRUE)
