"""This module translates R's and Python's calls."""

from __future__ import annotations

import re
from collections.abc import Callable

from mlrlang.commands.phrasebook.reply import Pattern, Reply, as_list, split_outside_brackets
from mlrlang.commands.phrasebook.words import NO_RANDOM_EFFECTS, word_hint

_METHODS = {
    **dict.fromkeys(
        ["fit", "lm", "aov", "ols", "wls", "lm_robust", "feols", "felm", "ivreg", "plm", "glm"], ""
    ),
    "logit": "logistic",
    "poisson": "poisson",
    "rq": "quantile",
    "quantreg": "quantile",
    "lmrob": "robust",
}
_FAMILIES = {"gaussian": "", "binomial": "logistic", "poisson": "poisson", "quasipoisson": "poisson"}
_ERRORS = {"hetero": "HC1", "stata": "HC1", "iid": "classical", "nonrobust": "classical", "hac": "HAC"}
_ERRORS |= {kind.lower(): kind for kind in ("classical", "HC0", "HC1", "HC2", "HC3")}
_LOAD_OPTIONS = {"sep": "sep", "delimiter": "sep", "dec": "decimal", "decimal": "decimal", "skip": "skip"}
_LOAD_OPTIONS |= {"skiprows": "skip", "na.strings": "missing", "encoding": "encoding", "sheet": "sheet"}


class _Arguments:
    """`_Arguments` holds those of a call. Whatever is never taken is what a reply cannot carry."""

    def __init__(self, text: str) -> None:
        self.unnamed: list[str] = []
        self.named: dict[str, str] = {}
        for argument in split_outside_brackets(text, ","):
            if found := re.fullmatch(r"([\w.]+) ?=(?!=) ?(.*)", argument):
                self.named[found[1]] = found[2]
            else:
                self.unnamed.append(argument)

    def take(self, *names: str, or_next: bool = False) -> str:
        """Remove the argument with one of the names, or if asked the next unnamed one. It may be empty."""
        for name in names:
            if name in self.named:
                return self.named.pop(name)
        return self.unnamed.pop(0) if or_next and self.unnamed else ""

    def finish(self, reply: Reply) -> Reply:
        """Return the reply, with every argument that was not taken listed as lost."""
        reply.lost += [*self.unnamed, *(f"{name}={value}" for name, value in self.named.items())]
        return reply


def without_frames(text: str) -> str:
    """Write each `d$x` and `d["x"]` in a text as the bare column."""
    return re.sub(r"[\w.]+\$|\w+\[['\"](\w+)['\"]\]", lambda found: found[1] or "", text)


def _columns(text: str) -> list[str]:
    """List the names in `~a + b`, `c("a", "b")`, `d.a` and the like."""
    return re.findall(r"\w+(?:[:^]\w+)*", re.sub(r"^c\(|^\w+\.(?=\w+$)", "", without_frames(text)))


def _fit(word: str, given: _Arguments) -> Reply | str | None:
    """Translate `lm`, `glm`, `feols`, `smf.ols` and the like."""
    formula = without_frames(given.take("formula", "fml", or_next=True).strip("\"'"))
    if "~" not in formula:
        return None
    family = given.take("family", or_next=True) if word == "glm" else ""
    if formula.startswith("cbind("):
        return "a model has one response; for counts of successes, give a row for each trial"
    data = given.take("data", or_next=True)
    words = re.findall(r"\w+", family.lower()) or ["gaussian"]
    family, *link = (part for part in words if part not in ("sm", "families", "link", "links"))
    usual_link = {"binomial": "logit", "gaussian": "identity"}.get(family, "log")
    if family not in _FAMILIES or link not in ([], [usual_link]):
        kind = " with the link ".join([family, *link[:1]])
        return f"there is no family {kind}; method=logistic has the logit link, and method=poisson the log"
    reply = Reply(f"fit {formula}", without_frames(given.take("subset")))
    if not re.fullmatch(r"[\w.]*", data):
        reply.differences.append("it fits the current table, so choose the rows with where")
    if method := _METHODS[word] or _FAMILIES[family]:
        reply.options["method"] = method
    if refusal := _rewrite_bars(word, reply, given):
        return refusal
    if offset := given.take("offset"):
        terms, bar, rest = reply.start.partition("|")
        reply.start = f"{terms.strip()} + offset({without_frames(offset).lstrip('~')}) {bar}{rest}".strip()
    if weights := given.take("weights"):
        reply.options["weights"] = without_frames(weights).strip("~\"'")
    if tau := given.take("tau", "q"):
        reply.options["tau"] = tau
    if by := given.take("split"):
        reply.options["by"] = ":".join(_columns(by))
    _errors(word, reply, given)
    if family == "quasipoisson":
        reply.differences.append("the errors are robust ones, not scaled by the dispersion")
    elif method == "poisson" and not {"se", "cluster"} & set(reply.options):
        reply.options["se"] = "classical"
    return given.finish(reply)


def _rewrite_bars(word: str, reply: Reply, given: _Arguments) -> str | None:
    """Rewrite what each package means by the parts after a bar, or says why that cannot be done."""
    first, *parts = split_outside_brackets(reply.start, "|")
    if word == "ivreg" and len(parts) == 1:
        head, _, right = first.partition("~")
        terms, instruments = split_outside_brackets(right, "+"), split_outside_brackets(parts[0], "+")
        if "." in "".join(term[0] for term in instruments):
            return "name the endogenous terms and their instruments: fit y ~ x | d ~ z1 + z2"
        exogenous = " + ".join(term for term in terms if term in instruments) or "1"
        endogenous = " + ".join(term for term in terms if term not in instruments)
        excluded = " + ".join(term for term in instruments if term not in terms)
        reply.start = f"{head}~ {exogenous} | {endogenous} ~ {excluded}"
    elif word == "ivreg" and len(parts) == 2:
        reply.start = f"{first} | {parts[0]} ~ {parts[1]}"
    elif word == "felm":
        fixed, stage, cluster = (*parts, "0", "0", "0")[:3]
        stage = stage.removeprefix("(").removesuffix(")").replace("|", "+")
        reply.start = " | ".join(part for part in (first, fixed, stage) if part != "0")
        if cluster != "0":
            reply.options["cluster"] = cluster
    elif word == "plm":
        model, effect = (given.take(name).strip("\"'") for name in ("model", "effect"))
        if model not in ("", "within") or parts:
            return NO_RANDOM_EFFECTS
        group, time = (*_columns(given.take("index")), "ID", "TIME")[:2]
        reply.start += " | " + {"twoways": f"{group} + {time}", "time": time}.get(effect, group)
    elif parts and word not in ("feols", "fit"):
        return "that bar is a logical or, which is I(a | b); here fixed effects follow one: y ~ x | firm"
    return None


def _errors(word: str, reply: Reply, given: _Arguments) -> None:
    """Add to a reply the options that give the standard errors that a call asks for."""
    kind = given.take("vcov", "se", "se_type", "cov_type")
    details = given.take("cov_kwds")
    keys = given.take("cluster", "clusters") or (kind if kind.startswith("~") else "")
    if found := re.search(r"(?:groups|CRV1)['\"] ?: ?(.+?) ?}", details + kind):
        keys = found[1]
    name = kind.strip("\"'").lower()
    if keys:
        reply.options["cluster"] = " + ".join(_columns(keys))
        if word == "lm_robust" and name != "stata":
            reply.differences.append("the errors are Stata's clustered ones, not CR2")
    elif name in _ERRORS:
        reply.options["se"] = _ERRORS[name]
        if lags := re.search(r"maxlags['\"] ?: ?(\d+)", details):
            reply.options["lags"] = lags[1]
            reply.differences.append("the variances have the correction n / (n - k)")
    elif kind:
        reply.lost.append(f"the errors {kind}")
    elif word == "lm_robust":
        reply.options["se"] = "HC2"


def _coeftest(word: str, given: _Arguments) -> Reply | None:
    """Translate a request for other standard errors into an `update`."""
    text = ", ".join([word, *given.unnamed, *map("=".join, given.named.items())])
    reply = Reply("update . ~ .")
    if found := re.search(r"cluster ?= ?([^,)]+)", text):
        reply.options["cluster"] = " + ".join(_columns(found[1]))
    elif "NeweyWest" in text:
        reply.options["se"] = "HAC"
        if found := re.search(r"lag ?= ?(\d+)", text):
            reply.options["lags"] = found[1]
        reply.differences.append("the errors are those of prewhite=FALSE, adjust=TRUE")
    elif "vcovHC" in text and (
        found := re.search(r"type ?= ?.(HC[0-3])\b", text if "type" in text else "type='HC3")
    ):
        reply.options["se"] = found[1]
    return reply if reply.options else None


def _load(word: str, given: _Arguments) -> Reply | None:
    file = given.take("file", "path", or_next=True)
    reply = Reply(f"{'open' if word == 'readRDS' else 'load'} {file}")
    for theirs, ours in _LOAD_OPTIONS.items():
        if value := given.take(theirs):
            reply.options[ours] = "tab" if value[1:-1] == r"\t" else value
    if header := given.take("header"):
        reply.options["header"] = "no" if header in ("F", "FALSE", "None") else "yes"
    given.take("stringsAsFactors")
    return given.finish(reply) if file[:1] in ("'", '"') else None


def _step(word: str, given: _Arguments) -> Reply | None:
    given.take("object", or_next=True)
    given.take("trace")
    direction, penalty = given.take("direction").strip("\"'"), given.take("k") or "2"
    if direction == "forward" or not (penalty == "2" or penalty.startswith("log(")):
        return None
    by = "aic" if penalty == "2" else "bic"
    start = f"select stepwise by={by} start=full" if direction == "both" else f"select backward by={by}"
    return given.finish(Reply(start))


def _anova(word: str, given: _Arguments) -> Reply | None:
    if word == "anova" and len(given.unnamed) > 1:
        return Reply(f"compare {', '.join(given.unnamed)}")
    model = given.take("mod", or_next=True)
    kind = given.take("type", "typ").strip("\"'") or ("2" if word == "Anova" else "1")
    kind = {"II": "2", "III": "3"}.get(kind, kind)
    reply = Reply(f"use {model}; anova type={kind}")
    if kind == "3":
        reply.differences.append("factors are tested as if coded to sum to zero")
    return given.finish(reply) if model.isidentifier() else None


def _merge(word: str, given: _Arguments) -> Reply | None:
    left, right = given.take("x", "left", or_next=True), given.take("y", "right", or_next=True)
    keys = given.take("by", "on")
    if not (keys and left.isidentifier() and right.isidentifier()) or "=" in keys:
        return None
    reply = Reply(f"use {left}; join {right} on={as_list(_columns(keys.removeprefix('join_by')))}")
    if word != "left_join" and given.take("all.x", "how").strip("\"'") not in ("TRUE", "T", "left"):
        reply.differences.append(f"every row of {left} is kept, with gaps where {right} has no match")
    return given.finish(reply)


def _means(word: str, given: _Arguments) -> Reply | None:
    given.take("object", or_next=True)
    factors, _, by = given.take("specs", or_next=True).rpartition("~")[2].partition("|")
    reply = Reply(f"means {', '.join(_columns(factors.replace(':', ' ')))}")
    if by := by or given.take("by"):
        reply.options["by"] = ":".join(_columns(by))
    return given.finish(reply) if factors else None


def _on_columns(word: str, given: _Arguments) -> Reply | None:
    """Translate a function of bare columns, such as `cor(d$a, d$b)`."""
    columns = [without_frames(column) for column in given.unnamed]
    if not all(re.fullmatch(r"[\w.]+", column) for column in columns):
        return None
    given.unnamed.clear()
    given.take("na.rm")
    if word == "plot":
        return given.finish(Reply(f"plot {columns[1]} ~ {columns[0]}")) if len(columns) == 2 else None
    start = {"cor": "correlate", "cor.test": "correlate", "hist": "plot histogram"}.get(word, "describe")
    reply = Reply(f"{start} {', '.join(columns)}")
    if start == "correlate" and "spearman" in given.named.get("method", ""):
        reply.options["method"] = given.take("method").strip("\"'")
    return given.finish(reply)


_FUNCTIONS: dict[str, Callable[[str, _Arguments], Reply | str | None]] = {
    **dict.fromkeys(_METHODS, _fit),
    **dict.fromkeys(["coeftest", "vcovHC", "vcovCL", "NeweyWest"], _coeftest),
    **dict.fromkeys(["step", "stepAIC"], _step),
    **dict.fromkeys(["anova", "Anova", "anova_lm"], _anova),
    **dict.fromkeys(["merge", "left_join", "inner_join"], _merge),
    **dict.fromkeys(["emmeans", "lsmeans"], _means),
    **dict.fromkeys(["cor", "cor.test", "hist", "plot", "mean", "sd", "median"], _on_columns),
}


def _call(found: re.Match[str]) -> Reply | str | None:
    """Translate any call, by the name of its function."""
    word, inside = found["word"], found["inside"]
    if word == "summary" and (inner := re.fullmatch(CALL, inside)):
        return _call(inner)
    inside = re.sub(r"\)\.fit\(", ", ", inside.removesuffix(").summary("))
    if found["frame"] and word == "merge" and found["frame"] != "pd":
        inside = f"{found['frame']}, {inside}"
    translate = _FUNCTIONS.get(word) or (_load if "read" in word else None)
    reply = translate(word, _Arguments(inside)) if translate else None
    if isinstance(reply, Reply) and reply.start.startswith(("fit", "load", "open", "select")):
        reply.name = found["name"]
    return reply or word_hint(word)


def _grouped(found: re.Match[str]) -> Reply | None:
    """Translate dplyr's `group_by(g) %>% summarise(...)`."""
    made = re.sub(r", ?na\.rm ?= ?T(RUE)?|, ?\.groups ?= ?\"\w+\"", "", found["made"])
    made = re.sub(r"\bn\(\)", "count()", made)
    if "%>%" in made or "|>" in made:
        return None
    reply = Reply(f"summarise {made}", options={"by": as_list(_columns(found["by"]))})
    reply.name = found["name"]
    return reply


_ASSIGNED = r"(?:(?P<name>[\w.]+) ?(?:<-|=) ?)?"
_THEN = r" ?(?:%>%|\|>) ?"
CALL = (
    rf"{_ASSIGNED}(?:\w+::|(?:(?P<frame>\w+)\.(?=merge\()|smf\.|sm\.stats\.|pf\.|pd\.))?"
    r"(?P<word>[\w.]+)\((?P<inside>.*)\)"
)
PATTERNS: list[Pattern] = [
    (rf"{_ASSIGNED}[\w.]+{_THEN}group_by\((?P<by>[\w, ]+)\){_THEN}summari[sz]e\((?P<made>.*)\)", _grouped),
    (r".*\b(group_by|groupby)\(.*", lambda found: word_hint(found[1])),
    (CALL, _call),
    (rf"{_ASSIGNED}[\w.]+?(?:{_THEN}|\.|\[.*\]\.)(?P<word>\w+)\(.*", lambda found: word_hint(found["word"])),
]
