# A linear mixed model by nlme: Rscript mixed_model.R FOLDER, which holds data.csv (unit, t, y).
folder <- commandArgs(TRUE)[1]
data <- read.csv(file.path(folder, "data.csv"))
fit <- nlme::lme(y ~ t, data, ~ t | unit, control = nlme::lmeControl(opt = "optim"))
G <- nlme::getVarCov(fit)

# nlme gives no interval for a unit's slope. This is its prediction error at the fitted variances.
slope_sd <- function(own) {
  X <- cbind(1, own$t)
  C <- solve(crossprod(X) / fit$sigma^2 + solve(G))
  pooled <- C %*% solve(G)
  sqrt((C + pooled %*% vcov(fit) %*% t(pooled))[2, 2])
}
slopes <- data.frame(unit = rownames(coef(fit)), mean = coef(fit)$t)
slopes$sd <- sapply(split(data, data$unit), slope_sd)[slopes$unit]
write.csv(slopes, file.path(folder, "slopes.csv"), row.names = FALSE)

found <- nlme::intervals(fit)
rows <- rbind(found$fixed["t", ], as.matrix(found$reStruct$unit), found$sigma)
names <- c("mean slope", "level", "slope", "level_slope_correlation", "noise")
parameters <- data.frame(quantity = names, mean = rows[, 2], lower = rows[, 1], upper = rows[, 3])
write.csv(parameters, file.path(folder, "parameters.csv"), row.names = FALSE)
