"""What to tell people who type R, Stata, SAS or Python. It is consulted only once a statement has failed."""

from __future__ import annotations

import re
from collections.abc import Callable

from mlrlang.commands.declaration import Command, commands
from mlrlang.errors import MlrError, Span, closest

_WORDS = {
    "fit y ~ a + b": "lm glm ols aov reg regress regression model areg reghdfe feols",
    'load "file.csv"': "read read.csv read.csv2 read.table read_csv read_excel fread import insheet data",
    "load example NAME": "sysuse webuse",
    "show": "head tail View view print browse",
    "describe": "str glimpse summarize summarise sum su codebook means univariate names dim columns",
    "table a, b": "tab tabulate xtabs freq",
    "correlate": "cor corr pwcorr cor.test",
    "let NAME = EXPRESSION": "gen generate egen replace mutate transform compute",
    "filter CONDITION": "subset where if",
    "summary": "coef coefficients confint AIC BIC logLik tidy glance",
    "design": "model.matrix contrasts",
    "select backward by=aic": "step stepAIC",
    "select stepwise": "stepwise sw glmselect",
    "select backward": "backward",
    "select forward": "forward",
    "select best": "regsubsets leaps vselect best",
    "anova": "Anova drop1 testparm",
    "test a = 0, b = 2*c": "linearHypothesis lincom",
    "fit y ~ x se=HC3": "coeftest vcovHC",
    "compare m1, m2": "stargazer esttab outreg2 modelsummary lrtest estimates",
    "diagnose": "bptest dwtest resettest shapiro.test hettest ovtest swilk estat",
    "outliers": "cooks.distance hatvalues rstudent influence.measures",
    'export observations "file.csv"': "residuals resid fitted augment",
    'export data "file.csv"': "write write.csv write_csv outsheet",
    "plot y ~ x": "scatter twoway ggplot graph sgplot",
    "plot histogram x": "hist histogram",
    "plot pairs": "pairs",
    "plot qq": "qqnorm qnorm",
    "plot residuals": "rvfplot",
    "explain": "margins",
    "validate": "cv cv.glm crossval",
    'save "model.json"': "saveRDS",
    'open "model.json"': "readRDS",
    'source "file.mlr"': "do include",
    "use NAME": "attach",
    "list": "ls dir",
    "quit": "q bye endsas",
    "help": "man",
}
_ON_COLUMNS = {
    "describe": "summarize summarise sum su codebook mean sd median",
    "correlate": "cor corr pwcorr cor.test",
    "table": "tab tabulate",
    "plot histogram": "hist histogram",
}
_INSTEAD = {word: statement for statement, words in _WORDS.items() for word in words.split()}
_NOT_NEEDED = {
    **dict.fromkeys(
        ["library", "require", "install.packages", "ssc"], "there are no packages: help lists it all"
    ),
    **dict.fromkeys(
        ["setwd", "cd", "getwd", "pwd"],
        "a file's name is relative to the script's folder, or else to where mlrlang was started",
    ),
    **dict.fromkeys(["sort", "order", "arrange"], "rows stay in file order; diagnose takes order="),
    **dict.fromkeys(["clear", "rm"], "load replaces the current table, and Ctrl-L clears the screen"),
    **dict.fromkeys(["merge", "join"], "tables are not joined here: join them before load"),
    **dict.fromkeys(
        ["logit", "probit", "logistic", "lasso", "ridge", "glmnet"], "only least squares is fitted"
    ),
    "undo": "a table or model named with as stays as it was, and use NAME brings it back; or load again",
    "set.seed": "whatever is random takes seed=, as in split test=0.2 seed=1",
    "run": 'each statement runs as it ends, so leave run out; a script runs with source "file.mlr"',
}

_OPTIONS = {
    "stay": "slstay sls pr prem pout alpha_to_remove",
    "enter": "slentry sle pe pent pin alpha_to_enter",
    "sl": "alpha p significance threshold",
    "level": "conf conf.level confidence ci alpha",
    "by": "criterion choose k select",
    "keep": "include force lockterm1 force.in",
    "max": "nvmax stop",
    "top": "nbest best",
    "weights": "weight w aweight pweight",
    "se": "vce vcov cov_type",
    "seed": "random_state",
    "test": "test_size",
    "folds": "k cv",
    "missing": "na na.strings na_values",
    "sep": "delimiter delim dlm",
    "decimal": "dec",
    "rows": "n obs",
    "to": "file",
}
_ROBUST = "for robust errors write se=HC3, or se=HC1 for Stata's"
_OTHER_OPTIONS = {
    "robust": _ROBUST,
    "train": "name the share to hold out, as in split test=0.2",
    "data": "it works on the current table, so leave data= out; use NAME makes another table current",
    "subset": "choose rows with where: fit y ~ x where x > 0",
    "newdata": 'write predict "new.csv", or predict NAME for a named table',
    "interval": "both intervals are always given, so leave interval= out",
    "family": "only least squares is fitted; for a skewed response try fit log(y) ~ x",
    **dict.fromkeys(["direction", "selection", "method"], "the method is a word: select backward"),
}

_ASSIGNED = r"(?:(?P<name>[\w.]+)\s*(?:<-|=)\s*)?"
_R_FIT = r"(?:smf\.)?(?:g?lm|ols|fit)\((?P<inside>.*~.*?)\)(?:\.fit\(\))?"
_STATA_TAIL = r"(?:\s+if\s+(?P<condition>[^,]+))?\s*(?:,(?P<rest>.*))?"


def equivalent(word: str) -> str | None:
    """The statement that does what another language's command does."""
    return _INSTEAD.get(word) or _INSTEAD.get(word.lower())


def unknown_command(word: str) -> MlrError:
    near = closest(word, commands())
    if instead := equivalent(word):
        hint = f"here that is: {instead}"
    elif near and abs(len(near) - len(word)) <= 2 and word not in _NOT_NEEDED:
        hint = f"did you mean {near}?"
    else:
        hint = _NOT_NEEDED.get(word, "a statement starts with a command, and help lists them")
    shown = word if word.isprintable() and len(word) <= 40 else ascii(word[:40])
    return MlrError("unknown-command", f"there is no command {shown}", hint)


def option_hint(command: Command, name: str) -> str | None:
    for option, others in _OPTIONS.items():
        if option in command.option_by_name and name.lower() in others.split():
            return f"here that is {option}="
    is_about_select = name in ("direction", "selection", "method")
    return None if is_about_select and command.name != "select" else _OTHER_OPTIONS.get(name)


def translation(statement: Span) -> str | None:
    """A hint for a statement in another language, with the user's own names in it."""
    rest = statement.source.text[statement.end : statement.end + 500].partition("\n")[0]
    # In Stata a#b is an interaction, and no comment.
    text = " ".join((statement.text + rest * rest.startswith("#")).split())
    for pattern, reply in _PATTERNS if len(text) <= 500 else ():
        if (found := re.fullmatch(pattern, text)) and (hint := reply(found)):
            return hint
    return None


def _here(statement: str, found: re.Match[str] | None = None) -> str:
    name = found and found["name"]
    return f"here that is: {statement}" + (f" as {name}" if name else "")


def _r_fit(found: re.Match[str]) -> str:
    formula, *rest = re.split(r",\s*(?=(?:data|weights|subset|family)\s*=)|,\s*(?=[\w.]+$)", found["inside"])
    options = dict(re.findall(r"(\w+)\s*=\s*(.*)", "\n".join(rest)))
    statement = "fit " + re.sub(r"^formula\s*=\s*", "", formula).strip("\"'")
    statement += f" where {options['subset']}" if "subset" in options else ""
    return _here(statement + (f" weights={options['weights']}" if "weights" in options else ""), found)


def _from_stata(terms: str) -> str:
    terms = re.sub(r"\bi\.(\w+)", r"factor(\1)", re.sub(r"\bc\.", "", terms))
    return terms.replace("##", "*").replace("#", ":")


def _stata_fit(found: re.Match[str]) -> str:
    statement = f"fit {found['y']} ~ {_from_stata(' + '.join(found['inputs'].split())) or 1}"
    statement += f" where {found['condition'].strip()}" if found["condition"] else ""
    if cluster := re.search(r"cluster[( ]+(\w+)", found["rest"] or ""):
        return _here(f"{statement} cluster={cluster[1]}")
    return _here(statement + " se=HC1" * bool(re.search(r"\b(r|robust)\b", found["rest"] or "")))


def _sas_model(found: re.Match[str]) -> str:
    statement = (
        f"fit {found['y']} ~ {' + '.join(found['inputs'].replace('+', ' ').replace('*', ':').split())}"
    )
    options = dict(re.findall(r"(\w+)\s*=\s*([\w.]+)", (found["rest"] or "").lower()))
    if method := options.get("selection"):
        statement += f"; select {'best by=adjr2' if method in ('adjrsq', 'rsquare') else method}"
        statement = statement.replace("select cp", "select best by=cp")
        for option in ("enter", "stay"):
            statement += "".join(
                f" {option}={options[key]}" for key in _OPTIONS[option].split() if key in options
            )
    return _here(statement)


def _on_columns(word: str, columns: list[str]) -> str | None:
    """`summarize a b`, `cor(a, b)` and the like."""
    columns = [column.rpartition("$")[2] for column in columns]
    if len(columns) == 2 and word in ("plot", "scatter"):  # R has x first, and Stata y.
        return _here("plot " + " ~ ".join(columns[:: -1 if word == "plot" else 1]))
    statement = next((start for start, words in _ON_COLUMNS.items() if word in words.split()), None)
    return statement and _here(f"{statement} {', '.join(columns)}")


def _of_a_model(found: re.Match[str]) -> str | None:
    word, name = found.groups()
    if word not in commands() or commands()[word].needs != "model" or commands()[word].takes.usage:
        return None
    hint = f"it works on the current model; for another: use {name}; {word}"
    return f"for a column: describe {name}. Otherwise {hint}" if word == "summary" else hint


def _split(found: re.Match[str]) -> str:
    """Of two shares, the smaller is held out."""
    share = float(found[1]) / (100 if float(found[1]) >= 1 else 1)
    return _here(f"split test={min(share, 1 - share):.4g}")


def _called(found: re.Match[str]) -> str | None:
    """`summary(m)` and the like."""
    word, inside = found["word"], found["inside"].strip()
    if re.fullmatch(r"[\w.$]+(, ?[\w.$]+)*", inside) and (hint := _on_columns(word, re.split(", ?", inside))):
        return hint
    if word in ("anova", "compare") and re.fullmatch(r"[\w.]+(, ?[\w.]+)+", inside):
        return _here(f"compare {inside}")
    special = {"plot": "plot residuals, or plot y ~ x", "predict": 'predict x=1, or predict "new.csv"'}
    if word in special and "~" not in inside:
        return _here(special[word])
    if word in commands():
        command = commands()[word]
        if command.needs == "model" and re.fullmatch(r"[\w.]+", inside):
            return f"commands take no brackets and work on the current model: {word}, or use {inside}; {word}"
        return f"commands take no brackets: {command.usage}"
    if file := re.match(r"\"[^\"]*\"|'[^']*'", inside) if "read" in word else None:
        return _here(f"{'open' if word == 'readRDS' else 'load'} {file[0]}", found)
    return _here(_INSTEAD[word]) if word in _INSTEAD else None


_PATTERNS: list[tuple[str, Callable[[re.Match[str]], str | None]]] = [
    (rf"(summary\()?{_ASSIGNED}{_R_FIT}(?(1)\))", _r_fit),
    (rf"reg(?:ress)? (?P<y>[\w.]+)(?P<inputs>(?: (?!if )[\w.#]+)*){_STATA_TAIL}", _stata_fit),
    (r"(?i:model|fit) (?P<y>[\w.]+) ?= ?(?P<inputs>[\w.*+ ]+)(?:/(?P<rest>.*))?", _sas_model),
    (r"(?i:proc import)\b.*", lambda found: _here('load "file.csv"')),
    (r"(?i:proc) (\w+).*", lambda found: _here(_INSTEAD.get(found[1].lower(), "fit y ~ a + b"))),
    (r"gen(?:erate)? (.+=.+)", lambda found: _here(f"let {found[1]}")),
    (r"keep if (.+)", lambda found: _here(f"filter {found[1]}")),
    (r"drop if (.+)", lambda found: _here(f"filter !({found[1]})")),
    (r"rename (\w+) (?:to |as )?(\w+)", lambda found: _here(f"rename {found[2]} = {found[1]}")),
    (r"(fit .*~.*), ?(?:r|robust|vce\(robust\))", lambda found: _here(f"{found[1]} se=HC1")),
    (r"(?:fit|update) .*(?:\w robust|se ?= ?(?i:robust|white|hc)\b.*)", lambda found: _ROBUST),
    (r"fit [\"']([^\"']*~[^\"']*)[\"']", lambda found: f"a formula takes no quotes: fit {found[1]}"),
    (r"(?:fit|update) .*~.*\w##\w.*", lambda found: _here(_from_stata(found[0]))),
    (r"update (?:\. ?)?([-+] ?[^~]+)", lambda found: _here(f"update . ~ . {found[1]}")),
    (r"([\w.]+) ?(?:<-|=) ?((?:fit|update|select|load|open) [^-+*/^].*)", lambda found: _here(
        f"{found[2]} as {found[1]}"
    )),
    (r"let ([\w.]+) ?<- ?(.+)", lambda found: _here(f"let {found[1]} = {found[2]}")),
    (r"(?:import (?:delimited|excel)|insheet) (?:using )?\"?([^\",]+).*", lambda found: _here(
        f'load "{found[1]}"'
    )),
    (r"split (?:train ?= ?|test ?= ?(?=.*%))?(0?\.\d+|\d\d)(?:%|[/:]\d\d)?", _split),
    (r"(select \w+) (0?\.\d+)", lambda found: _here(f"{found[1]} sl={found[2]}")),
    (r"select ([\w.]+(?:, ?[\w.]+)+)", lambda found: f"to choose columns, write keep {found[1]}"),
    (r"(?:show|head) (\d+)", lambda found: _here(f"show rows={found[1]}")),
    (r"export (\"[^\"]+\")", lambda found: f"say what to write, as in export data {found[1]}"),
    (r"export (\w+)", lambda found: f'name a file too: export {found[1]} "{found[1]}.csv"'),
    (r"(\w+) ([\w.]+(?: [\w.]+)*)(?:, ?\w+)?", lambda found: None if found[1] == "plot" else _on_columns(
        found[1], found[2].split()
    )),
    (r"plot ([\w.]+), ?([\w.]+)", lambda found: _on_columns("plot", list(found.groups()))),
    (r"estat vif", lambda found: _here("vif")),
    (r"\? ?(.*)", lambda found: _here(f"help {found[1]}".strip())),
    (r"(\w+) ([\w.]+)", _of_a_model),
    (r"(?i:(sl(?:stay|s|entry|e)) ?= ?([\d.]+))", lambda found: _here(
        f"select {'backward stay' if found[1][2] in 'sS' else 'forward enter'}={found[2]}"
    )),
    (rf"{_ASSIGNED}(?:\w+::|pd\.)?(?P<word>[\w.]+)\((?P<inside>.*)\)", _called),
    (r"(?:[\w.]+\$)?([\w.]+) ?(?:<-|=(?!=)) ?(.+)", lambda found: _here(
        f"let {found[1]} = " + re.sub(r"[\w.]+\$", "", found[2])
    )),
    (r"[^\s~]+ ?~.*", lambda found: None if found[0].split()[0] in commands() else _here(f"fit {found[0]}")),
    (r"(//|/\*|\* ).*", lambda found: "a comment starts with #"),
    (r"[-+*:|&,].*", lambda found: f"to go on from the line above, end that line with the {found[0][0]}"),
]  # fmt: skip
