# Rscript rpart.R DATA MODEL METHOD [SETTING=NUMBER...], where a setting is one of rpart.control's.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
# data.table reads many times faster than R itself.
read <- if (requireNamespace("data.table", quietly = TRUE)) data.table::fread else read.csv
rows <- as.data.frame(read(arguments[1], stringsAsFactors = TRUE, na.strings = ""))
control <- list(cp = 0, minsplit = 2, minbucket = 1, maxcompete = 0, maxsurrogate = 0, xval = 0)
for (setting in strsplit(arguments[-(1:3)], "=")) control[[setting[1]]] <- as.numeric(setting[2])
model <- rpart(y ~ ., rows, method = arguments[3], control = do.call(rpart.control, control), y = FALSE)
# Each training row's leaf, which prediction does not need.
model$where <- NULL
saveRDS(model, arguments[2], compress = FALSE)
