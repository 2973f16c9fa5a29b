# R's terms() and update() on seeded random formulas. Run from this folder: LC_COLLATE=C Rscript terms.R
set.seed(1)
columns <- c("a", "b", "y", "c", "d", "e")
frame <- as.data.frame(as.list(setNames(seq_along(columns), columns)))
atoms <- c("a", "b", "c", "d", "e", "log(a)", "I(b^2)", "poly(c, 2)", ".")

part <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(atoms, 1))
  if (runif(1) < 0.12) {
    return(sprintf("((%s + %s)^%d)", paste(sample(atoms[1:8], 2), collapse = " + "), part(depth - 1), sample(2:4, 1)))
  }
  text <- paste(part(depth - 1), sample(c("+", "+", ":", ":", "*", "/", "%in%"), 1), part(depth - 1))
  if (runif(1) < 0.5) paste0("(", text, ")") else text
}

side <- function(depth) {
  text <- paste0(sample(c("", "0 + ", "-1 + ", "1 + "), 1, prob = c(12, 1, 1, 1)), part(depth))
  for (extra in seq_len(sample(0:2, 1))) text <- paste(text, sample(c("+", "-"), 1), part(depth - 1))
  paste0(text, sample(c("", " - 1", " + 0", " + 1", " - 0", " + offset(e)"), 1, prob = c(10, 1, 1, 1, 1, 2)))
}

described <- function(formula) {
  found <- terms(formula, data = frame)
  list(
    response = deparse(formula[[2]]), terms = I(attr(found, "term.labels")),
    intercept = attr(found, "intercept") == 1, offsets = length(attr(found, "offset"))
  )
}

formulas <- lapply(1:400, function(i) {
  text <- paste(sample(c("y", "log(y)"), 1), "~", side(sample(1:3, 1)))
  c(list(text = text), described(as.formula(text)))
})
updates <- lapply(1:150, function(i) {
  # The old formula is simplified first, as that of a fitted model is.
  old <- update(formula(terms(as.formula(paste("y ~", gsub(".", "d", side(2), fixed = TRUE), "+ e")))), . ~ .)
  edit <- paste(sample(c(".", "log(.)", "z", ""), 1), "~", sample(c(". +", ". -", ""), 1), side(1))
  c(list(old = deparse1(old), edit = edit), described(update(old, as.formula(edit))))
})
lines <- function(cases) paste(sapply(cases, jsonlite::toJSON, auto_unbox = TRUE), collapse = ",\n")
writeLines(c('{"formulas": [', lines(formulas), '], "updates": [', lines(updates), "]}"), "terms.json")
