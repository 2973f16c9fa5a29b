"""This module lists other packages' commands, options and values, each with what does its job here."""

from __future__ import annotations

from collections.abc import Container

_JOBS = {
    "fit y ~ a + b": "lm ols aov reg regress regression model",
    "fit y ~ x | firm + year": "areg reghdfe feols felm absorb PanelOLS",
    "fit y ~ x | d ~ z1 + z2": "ivregress ivreg ivreg2 ivreghdfe iv_robust tsls syslin IV2SLS 2sls",
    "fit y ~ x method=logistic": "logit logistic LogisticRegression",
    "fit y ~ x method=poisson": "poisson",
    "fit y ~ x | firm method=poisson": "fepois ppmlhdfe",
    "fit y ~ x method=logistic, or method=poisson": "glm genmod",
    "fit y ~ x method=quantile tau=0.5": "qreg rq quantreg",
    "fit y ~ x method=robust": "lmrob robustreg",
    "fit y ~ . method=lasso": "lasso LassoCV",
    "fit y ~ . method=lasso, ridge or elastic": "glmnet cv.glmnet",
    "fit y ~ . method=ridge": "ridge lm.ridge RidgeCV",
    "fit y ~ . method=elastic mix=0.5": "elastic elasticnet ElasticNetCV",
    "fit y ~ x se=HC3": "coeftest vcovHC",
    "fit y ~ x se=HAC": "newey NeweyWest vcovHAC xtscc hac",
    "fit y ~ x cluster=g": "vcovCL surveyreg",
    "fit y ~ x by=g": "statsby lmList",
    "fit y ~ x weights=w": "wls",
    'load "file.csv"': "read read.csv read.csv2 read.table read_csv read_excel fread import insheet data",
    "load example NAME": "sysuse webuse",
    "index group=id time=t": "xtset tsset pdata.frame tsibble set_index",
    "join NAME on=key": "merge left_join joinby",
    "summarise total = sum(x) by=g": "collapse aggregate tapply contract agg",
    "describe x, y by=g": "tabstat describeBy dtable table1 tbl_summary",
    "by=g, as in summarise total = sum(x) by=g, let m = mean(x, by=g) or fit y ~ x by=g": (
        "group_by groupby by bysort bys"
    ),
    "sort a, -b": "arrange order gsort sort_values",
    "let before = lag(x)": "lag shift",
    "show": "head View view print browse",
    "describe": "str glimpse mean sum su codebook univariate names dim columns",
    "table a, b": "tab tabulate xtabs freq crosstab",
    "correlate": "cor corr pwcorr cor.test",
    "let NAME = EXPRESSION": "gen generate egen replace mutate transform compute assign",
    "filter CONDITION": "subset where if query",
    "fill x with=median": "fillna replace_na stdize",
    "summary": "coef coefficients confint AIC BIC logLik tidy glance",
    "design": "model.matrix contrasts dmatrix",
    "select backward by=aic": "step stepAIC",
    "select backward, forward or stepwise": "stepwise sw glmselect",
    "select backward": "backward",
    "select forward": "forward",
    "select best": "regsubsets leaps vselect best",
    "anova": "Anova drop1 testparm",
    "anova, which gives partial eta squared": "eta_squared etaSquared effectsize esize",
    "test a = 0, b = 2*c": "linearHypothesis lincom contrast f_test",
    "means g": "emmeans lsmeans pwcompare TukeyHSD pairwise_tukeyhsd pairwise.t.test glht",
    "fit y ~ g, whose t test pools the variances unless se=HC2; then means g": "t.test ttest ttest_ind",
    "fit y ~ g; anova": "oneway oneway.test f_oneway",
    "slopes x": "emtrends avg_slopes sim_slopes get_margeff",
    "means g for a factor, and slopes x for a number": "margins",
    "compare m1, m2": "stargazer esttab outreg2 modelsummary etable lrtest estimates summary_col",
    "diagnose": "bptest dwtest resettest shapiro.test hettest ovtest swilk estat",
    "diagnose, whose Breusch-Pagan test checks the same thing": "leveneTest levene bartlett.test robvar",
    "outliers": "cooks.distance hatvalues rstudent influence.measures",
    "boxcox": "powerTransform transreg",
    'export observations "file.csv"': "residuals resid fitted augment",
    'export data "file.csv"': "write write.csv write_csv outsheet to_csv",
    "plot y ~ x": "scatter twoway ggplot graph sgplot",
    "plot histogram x": "hist histogram",
    "plot box y ~ g": "boxplot",
    "plot means g, h": "marginsplot interaction.plot emmip",
    "plot pairs": "pairs",
    "plot qq": "qqnorm qnorm",
    "plot residuals": "rvfplot",
    "validate": "cv cv.glm crossval cross_val_score",
    "split test=0.2": "train_test_split splitsample initial_split",
    "predict next=12": "forecast",
    'save "model.json"': "saveRDS",
    'open "model.json"': "readRDS",
    'source "file.mlr"': "do include",
    'report "file.html"': "putdocx knit ods",
    "param limit = 0.5, and then $limit": "local global args commandArgs",
    "assert r2 > 0.5": "stopifnot",
    "use NAME": "attach",
    "list": "ls dir",
    "quit": "q bye endsas",
    "help": "man",
}
_INSTEAD = {word: statement for statement, words in _JOBS.items() for word in words.split()}
NO_RANDOM_EFFECTS = (
    "there are no random effects; fixed ones are fit y ~ x | id, and clustered errors cluster=id"
)
_WITHOUT_EQUIVALENT = {
    "there are no packages: help lists it all": "library require install.packages ssc",
    "a file's name is relative to the script's folder, or else to the working one": "setwd cd getwd pwd",
    "load replaces the current table, and Ctrl-L clears the screen": "clear rm",
    "a table or model named with as stays as it was, and use NAME brings it back": "undo preserve restore",
    "whatever is random takes seed=, as in split test=0.2 seed=1": "set.seed",
    'each statement runs as it ends, so leave run out; a script runs with source "file.mlr"': "run",
    "there is no probit; method=logistic is the logit, whose coefficients are on another scale": "probit",
    "there is no negative binomial; method=poisson has errors that allow for overdispersion": "nbreg glm.nb",
    "method=robust is the MM estimate, so its figures differ from those of this M estimate": "rreg rlm",
    NO_RANDOM_EFFECTS: "lmer glmer lme hausman mixed mixedlm xtmixed xtreg xtpoisson xtlogit plm panel",
    "errors have no model; use lags and HAC errors: fit y ~ x + lag(y) se=HAC": "arima prais autoreg gls",
    "there is no such model; see help fit": "tobit ologit mlogit polr multinom coxph stcox nls gam",
    "join keeps every row of the current table, so filter after it: join NAME on=key": "inner_join",
    "join keeps only the current table's rows, and never adds any": "full_join right_join",
    'tables are not stacked, but a pattern reads several files as one: load "sales/*.csv"': (
        "append rbind bind_rows concat"
    ),
    "no test uses ranks; the nearest is fit y ~ g method=quantile": "kruskal.test wilcox.test ranksum",
    "fit the model, then means g gives Cohen's d for each pair of levels": "cohens_d cohen.d eff_size",
    "tables are not reshaped here": "reshape pivot pivot_longer pivot_wider melt transpose",
    "a fit leaves out the rows with gaps by itself; to drop them, filter !is.na(x)": "na.omit dropna drop_na",
    "show gives the first rows; for others write show where row() > 40": "tail",
}
_WHY_NOT = {word: hint for hint, words in _WITHOUT_EQUIVALENT.items() for word in words.split()}

_OPTIONS = {
    "stay": "slstay sls pr prem pout alpha_to_remove",
    "enter": "slentry sle pe pent pin alpha_to_enter",
    "sl": "alpha p significance threshold",
    "level": "conf conf.level confidence ci",
    "keep": "force force.in",
    "max": "nvmax stop",
    "top": "nbest best",
    "weights": "weight w aweight",
    "se": "vce vcov cov_type",
    "cluster": "clusters",
    "lags": "lag maxlags",
    "tau": "q quantile",
    "mix": "l1_ratio",
    "on": "by key",
    "seed": "random_state",
    "test": "test_size",
    "folds": "cv nfolds",
    "missing": "na na.strings na_values",
    "sep": "delimiter delim dlm",
    "decimal": "dec",
    "rows": "n obs",
    "to": "file",
    "title": "caption main",
}
ROBUST = "for robust errors write se=HC3, or se=HC1 for Stata's"
_OTHER_OPTIONS = {
    "robust": ROBUST,
    "train": "name the share to hold out, as in split test=0.2",
    "data": "it works on the current table, so leave data= out; use NAME makes another table current",
    "subset": "choose rows with where: fit y ~ x where x > 0",
    "newdata": 'write predict "new.csv", or predict NAME for a named table',
    "interval": "both intervals are always given, so leave interval= out",
    "family": "write method=logistic for binomial and method=poisson for poisson; there is no other family",
    "pweight": "sampling weights need robust errors: weights=w se=HC1",
    "fweight": "weights= gives the same estimates, but other errors: a weight does not count as more rows",
    "absorb": "fixed effects follow a bar: fit y ~ x | firm + year",
    "offset": "an offset is a term: fit y ~ x + offset(log(exposure))",
    "intercept": "- 1 in the formula removes the intercept",
    "how": "join keeps every row of the current table, as a left join does",
}
_FOR_ONE_COMMAND = {
    ("fit", "alpha"): "level= is 1 - alpha; glmnet's alpha is mix=, scikit-learn's is lambda=",
    ("predict", "alpha"): "level= is 1 - alpha, as in level=0.95",
    ("test", "alpha"): "level= is 1 - alpha, as in level=0.95",
    ("validate", "k"): "here that is folds=",
    ("select", "k"): "step's k=2 is by=aic, and k=log(n) is by=bic",
    ("select", "criterion"): "here that is by=",
    ("select", "include"): "name the terms rather than count them: keep=a + b",
    **{
        ("select", name): "the method is a word: select backward"
        for name in ("direction", "selection", "method")
    },
}
_VALUES = {
    "se": {
        ROBUST: "robust white hc hetero sandwich",
        "clustered errors are cluster=g, and need no se=": "cluster clustered cr0 cr1 crv1",
        "here that is se=HAC": "newey neweywest nw dk",
        "here that is se=classical": "iid ols const nonrobust",
        "there are no such errors; the nearest is se=HC3, or with groups cluster=g": (
            "hc4 hc4m hc5 cr2 cr3 crv3 bootstrap jackknife"
        ),
    },
    "method": {
        "instruments go in the formula, and need no method=: fit y ~ x | d ~ z": "iv 2sls tsls",
        "fixed effects go in the formula, and need no method=: fit y ~ x | firm": "fe within",
        "weights=w gives weighted least squares, and needs no method=": "wls",
        "here that is method=logistic": "logit binomial",
        "here that is method=quantile": "median lad",
        **{_WHY_NOT[word]: word for word in ("probit", "gls", "tobit", "ologit", "mlogit", "nbreg")},
        NO_RANDOM_EFFECTS: "re random mixed",
    },
    "by": {"there is no corrected AIC; by=aic lacks the correction for small samples": "aicc"},
}


def word_hint(word: str) -> str | None:
    """Say what does the job of another language's command, or why nothing does."""
    if instead := _INSTEAD.get(word) or _INSTEAD.get(word.lower()):
        return f"that is done with: {instead}"
    return _WHY_NOT.get(word.lower())


def option_hint(command: str, options: Container[str], name: str) -> str | None:
    """Say what a command with these options has in place of another package's option."""
    if hint := _FOR_ONE_COMMAND.get(("fit" if command == "update" else command, name)):
        return hint
    for option, others in _OPTIONS.items():
        if option in options and name.lower() in others.split():
            return f"here that is {option}="
    return _OTHER_OPTIONS.get(name)


def value_hint(option: str, value: str) -> str | None:
    """Say what to type for another package's value of an option, where the nearest spelling misleads."""
    return next(
        (hint for hint, words in _VALUES.get(option, {}).items() if value.lower() in words.split()), None
    )
