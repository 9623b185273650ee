# Rscript rpart_reference.R SET TARGET FEATURES METHOD
# SET is a CSV file, or one of rpart's own data sets.
# Writes its rows, and its tree as nodes, tests and a cp table, as CSV files.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
target <- arguments[2]
rows <- if (file.exists(arguments[1])) read.csv(arguments[1], na.strings = "") else get(arguments[1])
rows <- rows[c(strsplit(arguments[3], ",")[[1]], target)]
write.csv(rows[!is.na(rows[[target]]), ], "rows.csv", row.names = FALSE, na = "")
# Read back, so that both programs start from the same file, in which no category is ordered.
rows <- read.csv("rows.csv", stringsAsFactors = TRUE, na.strings = "")
model <- rpart(reformulate(".", target), rows, method = arguments[4], cp = 0, xval = 0, maxcompete = 99)

frame <- model$frame
node <- as.integer(rownames(frame))
write.csv(data.frame(node, rows = frame$n), "nodes.csv", row.names = FALSE)
write.csv(model$cptable, "cp.csv", row.names = FALSE)

# A node's tests stand together: its own, its competitors, then its surrogates.
counts <- rbind(frame$var != "<leaf>", frame$ncompete, frame$nsurrogate)
tests <- model$splits
side <- function(test, code) {
  if (tests[test, "ncat"] < 2) return("")
  levels <- levels(rows[[rownames(tests)[test]]])
  paste(levels[which(model$csplit[tests[test, "index"], ] == code)], collapse = "|")
}
write.csv(
  data.frame(
    node = rep(node, colSums(counts)),
    role = rep(rep(c("split", "competitor", "surrogate"), length(node)), counts),
    column = rownames(tests),
    threshold = ifelse(tests[, "ncat"] < 2, tests[, "index"], NA),
    low_goes_left = tests[, "ncat"] == -1,
    left = sapply(seq_len(nrow(tests)), side, 1),
    right = sapply(seq_len(nrow(tests)), side, 3),
    score = tests[, "improve"],
    adjusted = tests[, "adj"]
  ),
  "tests.csv", row.names = FALSE, na = ""
)
