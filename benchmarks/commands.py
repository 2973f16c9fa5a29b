"""Each command in a running interpreter, printed as text, beside its counterpart in a running R."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from measure import Comparison, Timing, best_call, run
from processes import TALL, Job, has_r, r_reads
from workloads import FOLDER, Workload

SIZES = {"100": Workload(100, 5, (3, 4)), "10k": Workload(10_000, 20, (10, 50)), "1M": TALL}
FIT = "fit y ~ ."

_R_TIMER = """
times <- c(); begun <- Sys.time(); sink(nullfile())
while (!length(times) || (sum(times) < 5 && (length(times) < 2 || Sys.time() - begun < 0.3))) {{
  start <- Sys.time(); print(value <- {{ {code} }})
  times <- c(times, as.numeric(Sys.time() - start, units="secs"))
}}
sink(); cat(min(times), format(as.numeric({answer}), digits=15))
"""


@dataclass(frozen=True)
class Command:
    """In R the table is `d`, its fit `m`, and what `code` gives `value`. IN stands for the table's file,
    and OUT for a scratch file's stem.
    """

    statement: str
    code: str | None
    answer: tuple[Callable[[Any], float], str] | None = None
    before: str = FIT
    """Run afresh before each timing, so that nothing which a model keeps is reused."""
    twist: str = "plain"
    packages: tuple[str, ...] = ()


def cell(table: str, field: str, row: int = 0) -> Callable[[Any], float]:
    return lambda result: float(result.tables[table][field].iloc[row])


def value(name: str) -> Callable[[Any], float]:
    return lambda result: result.values[name]


def _png(code: str) -> str:
    return f"png('OUT.png', 1000, 700); {code}; dev.off()"


_TYPED = "predict " + ", ".join(f"x{at}=0.1" for at in range(1, 6))
_FOLDS = (
    "k <- sample(nrow(d)) %% 10; sapply(0:9, function(i) mean((d$y[k == i] - predict(lm(y ~ ., d[k != "
    "i, ]), d[k == i, ]))^2))"
)
_CHECKS = (
    "e <- resid(m); list(lmtest::resettest(m), lmtest::bptest(m), lmtest::dwtest(m, "
    "alternative='two.sided'), if (nrow(d) <= 5000) shapiro.test(e), car::vif(m), "
    "max(cooks.distance(m)))"
)
_INTERVALS = (
    "b <- coef(m)[-1]; ends <- confint(m)[-1, ]; dotchart(b, xlim=range(ends)); "
    "segments(ends[, 1], seq_along(b), ends[, 2])"
)
_CORRELATIONS = (
    "r <- cor(Filter(is.numeric, d)); list(r, 2 * pt(-abs(r) * sqrt((nrow(d) - 2) / (1 - r^2)), nrow(d) - 2))"
)
_PREDICTIONS = (
    "p <- predict(m, d, interval='prediction', se.fit=TRUE); half <- qt(0.975, p$df) * p$se.fit; fit <- "
    "p$fit[, 1]; head(cbind(p$fit, fit - half, fit + half, d$y, d$y - fit), if (nrow(d) > 100) 20 else 100)"
)
# relaimpo fits every subset, so it is spared the tables of 22 terms.
_EXPLANATION = (
    "list(if (ncol(d) < 12) relaimpo::calc.relimp(m)@lmg, confint(m), coef(m)[-1] * "
    "apply(model.matrix(m)[, -1], 2, sd) / sd(d$y))"
)
COMMANDS = [
    Command(
        "load 'IN'",
        "dim(data.table::fread('IN', stringsAsFactors=TRUE, nThread=parallel::detectCores()))",
        (value("rows"), "value[1]"),
        "",
    ),
    Command("show", "head(d, 10)", before=""),
    Command("describe", "summary(d)", (cell("columns", "median"), "median(d$y)"), ""),
    Command("table f, g", "table(d$f, d$g)", before=""),
    Command("correlate", _CORRELATIONS, (cell("pairs", "r"), "r[1, 2]"), ""),
    Command(
        "screen y ~ .",
        "list(sapply(names(d)[-1], function(x) summary(lm(reformulate(x, 'y'), d))$r.squared), "
        "cor(Filter(is.numeric, d)))",
        before="",
    ),
    Command("let z = log(abs(x1) + 1)", "dim(transform(d, z = log(abs(x1) + 1)))", before=""),
    Command("filter x1 > 0", "nrow(subset(d, x1 > 0))", (value("rows"), "value"), ""),
    Command(
        "fill x2 with=median",
        "dim(transform(d, x2 = ifelse(is.na(x2), median(x2, TRUE), x2)))",
        before="",
        twist="gaps",
    ),
    Command("keep y, x1", "dim(d[c('y', 'x1')])", before=""),
    Command("drop x1", "dim(d[names(d) != 'x1'])", before=""),
    Command("rename z = x1", "names(d)[2] <- 'z'; dim(d)", before=""),
    Command("split test=0.2", "i <- sample(nrow(d), nrow(d) / 5); c(nrow(d[i, ]), nrow(d[-i, ]))", before=""),
    Command(FIT, "summary(lm(y ~ ., d))", (value("r2"), "value$r.squared"), ""),
    Command(
        f"{FIT} se=HC3",
        "lmtest::coeftest(lm(y ~ ., d), function(m) sandwich::vcovHC(m, 'HC3'))",
        (cell("coefficients", "se", 1), "value[2, 2]"),
        "",
    ),
    Command("update . ~ . - x1", "summary(update(m, . ~ . - x1))", (value("r2"), "value$r.squared")),
    Command("summary", "summary(m)", (value("r2"), "value$r.squared")),
    Command("design", "head(model.matrix(m), 10)"),
    Command("anova", "car::Anova(m)", (cell("anova", "f"), "value[1, 3]")),
    Command("anova type=1", "anova(m)", (cell("anova", "f"), "value[1, 4]")),
    Command(
        "test x1 = 0, x2 = x3", "car::linearHypothesis(m, c('x1 = 0', 'x2 = x3'))", (value("f"), "value$F[2]")
    ),
    Command(
        "compare a, b",
        "list(anova(a, m), AIC(a, m), coef(summary(a)), coef(summary(m)))",
        (cell("models", "f", 1), "value[[1]]$F[2]"),
        "fit y ~ x1 + x2 as a; fit y ~ . as b",
    ),
    Command("vif", "car::vif(m)", (cell("vif", "gvif"), "value[1]")),
    Command("diagnose", _CHECKS, (cell("checks", "statistic"), "value[[1]]$statistic")),
    Command(
        "outliers",
        "c <- cooks.distance(m); i <- head(which(c > 3 * mean(c)), 20); cbind(hatvalues(m)[i], "
        "rstudent(m)[i], c[i])",
        (value("threshold"), "3 * mean(c)"),
    ),
    Command(
        "outliers remove",
        "c <- cooks.distance(m); summary(lm(y ~ ., d[c <= 3 * mean(c), ]))",
        (value("r2"), "value$r.squared"),
    ),
    Command(
        "explain", _EXPLANATION, (cell("shares", "r2"), "c(value[[1]], x1=NaN)['x1']"), packages=("relaimpo",)
    ),
    Command(
        "predict",
        _PREDICTIONS,
        (cell("predictions", "lower"), "value[1, 2]"),
    ),
    Command(
        _TYPED,
        "predict(five, data.frame(x1=.1, x2=.1, x3=.1, x4=.1, x5=.1), interval='prediction')",
        (cell("predictions", "lower"), "value[1, 2]"),
        "fit y ~ x1 + x2 + x3 + x4 + x5",
    ),
    Command("select backward by=aic", "summary(step(m, trace=0))", (value("r2"), "value$r.squared")),
    Command(
        "select forward by=bic",
        "summary(step(lm(y ~ 1, d), formula(m), direction='forward', k=log(nrow(d)), trace=0))",
    ),
    Command("select stepwise by=aic", "summary(step(lm(y ~ 1, d), formula(m), trace=0))"),
    Command(
        "select best folds=0",
        "summary(leaps::regsubsets(y ~ . - f - g, d, nvmax=20))$rss",
        (cell("subsets", "sse", 2), "value[3]"),
        "fit y ~ . - f - g",
    ),
    Command("validate", _FOLDS),
    Command("validate folds=all", "sqrt(mean(rstandard(m, type='predictive')^2))", (value("rmse"), "value")),
    Command(
        "stability samples=20",
        "replicate(20, step(lm(y ~ ., d[sample(nrow(d), replace=TRUE), ]), trace=0)$rank)",
        before=f"{FIT}; select backward by=aic folds=0",
    ),
    Command("stability", None, before=f"{FIT}; select backward by=aic folds=0"),
    Command("plot y ~ x1 to='OUT.png'", _png("plot(y ~ x1, d)")),
    Command("plot histogram y to='OUT.png'", _png("hist(d$y)")),
    Command("plot residuals to='OUT.png'", _png("plot(m, 1)")),
    Command("plot qq to='OUT.png'", _png("plot(m, 2)")),
    Command("plot influence to='OUT.png'", _png("plot(m, 5)")),
    Command(
        "plot effects to='OUT.png'",
        _png("par(mfrow=c(4, 6), mar=rep(2, 4)); termplot(m, se=TRUE, ask=FALSE)"),
    ),
    Command("plot qq to='OUT.pdf'", "pdf('OUT.pdf'); plot(m, 2); dev.off()"),
    Command("plot pairs y, x1, x2 to='OUT.png'", _png("pairs(d[1:3])")),
    Command("plot coefficients to='OUT.png'", _png(_INTERVALS)),
    Command("plot selection to='OUT.png'", None, before=f"{FIT}; select backward folds=0"),
    Command(
        "export data 'OUT.csv'",
        "data.table::fwrite(d, 'OUT.csv', nThread=parallel::detectCores())",
        before="",
    ),
    Command("save 'OUT.json'", "saveRDS(m, 'OUT.rds', compress=FALSE)"),
    Command("open 'OUT.json'", "summary(readRDS('OUT.rds'))", before=f"{FIT}; save 'OUT.json'"),
    Command("report 'OUT.html'", None),
    *(Command(statement, None) for statement in ("list", "use loaded", "history", "help fit")),
]
_R_SETUP = {
    "compare": "a <- lm(y ~ x1 + x2, d)",
    "predict": "five <- lm(y ~ x1 + x2 + x3 + x4 + x5, d)",
    "open": "saveRDS(m, 'OUT.rds', compress=FALSE)",
}


def loaded(data: Workload) -> Any:
    import mlrlang

    interpreter = mlrlang.Interpreter()
    interpreter.run(f"load '{data.path}' as loaded")
    return interpreter


def scratch(text: str, data: Workload) -> str:
    return text.replace("'OUT", f"'{FOLDER.as_posix()}/out").replace("'IN'", f"'{data.path.as_posix()}'")


def compare(job: str, command: Command, data: Workload) -> Comparison:
    target, data = 2 if data is TALL else 1, replace(data, twist=command.twist)
    interpreter, statement, results = loaded(data), scratch(command.statement, data), [None]

    def ours() -> None:
        results[0] = interpreter.run(statement)[-1]
        str(results[0])

    seconds = best_call(ours, lambda: interpreter.run(scratch(f"use loaded; {command.before}", data)))
    mine, peers = Timing("mlrlang", seconds, command.answer[0](results[0]) if command.answer else None), []
    if command.code and has_r("data.table", "car", "lmtest", "sandwich", "leaps", *command.packages):
        setup = f"{r_reads(data)}; d <- as.data.frame(d); {'m <- lm(y ~ ., d);' * bool(command.before)}"
        timer = _R_TIMER.format(code=command.code, answer=command.answer[1] if command.answer else "NaN")
        path = FOLDER / "peer.R"
        path.write_text(scratch(f"{setup} {_R_SETUP.get(statement.split()[0], '')}\n{timer}", data))
        seconds, answer = map(float, run(["Rscript", str(path)])[2].split() or ("inf", "nan"))
        peers.append(Timing("R", seconds, None if math.isnan(answer) else answer))
    return Comparison(job, mine, peers, target)


def jobs() -> Iterator[Job]:
    for size, data in SIZES.items():
        for command in COMMANDS:
            name = (
                "predict x1=…"
                if command.statement == _TYPED
                else command.statement.replace("OUT", "file").replace("IN", "file.csv")
            )
            yield f"command, {size} rows: `{name}`", partial(compare, command=command, data=data)
