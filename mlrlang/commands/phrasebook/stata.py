"""This module translates Stata's statements."""

from __future__ import annotations

import re

from mlrlang.commands.phrasebook import stata_syntax as stata
from mlrlang.commands.phrasebook.reply import Pattern, Reply, as_list, split_outside_brackets
from mlrlang.commands.phrasebook.stata_syntax import Parts
from mlrlang.commands.phrasebook.words import NO_RANDOM_EFFECTS
from mlrlang.syntax import quote_text, unparse
from mlrlang.syntax.nodes import Dot, Name, rewrite

_METHODS = {
    **dict.fromkeys(["reg", "regr", "regre", "regres", "regress", "areg", "reghdfe", "xtreg", "newey"]),
    **dict.fromkeys(["ivregress", "ivreg", "ivreg2", "ivreghdfe"]),
    "logit": "logistic",
    "logistic": "logistic",
    "poisson": "poisson",
    "qreg": "quantile",
    "glm": None,
}
_SUMMARIES = {"mean": "mean", "sum": "sum", "total": "sum", "sd": "sd", "median": "median", "p50": "median"}
_SUMMARIES |= {name: name for name in ("min", "max", "count")}
_TYPE = r"(?:(?:byte|int|long|float|double) )?"
_DESCRIBES = "su|sum|summari[sz]e|tab|tabulate|corr?|pwcorr"
_BY = r"(?:(?:qui|quietly):? )?(?:(?:by|bys|bysort) (?P<by>[\w ]+?)(?:, ?sort)? ?: ?)?"
_FIT = rf"{_BY}(?P<command>{'|'.join(_METHODS)}) (?P<rest>.+)"


def _terms(words: str) -> str:
    return " + ".join(map(stata.term, split_outside_brackets(words, " ")))


def _fit(found: re.Match[str]) -> Reply | str | None:
    """Translate `regress` and the other commands that fit."""
    command, parts = found["command"], Parts.of(found["rest"])
    words = split_outside_brackets(parts.arguments, " ")
    if command == "ivregress" and words and (estimator := words.pop(0)) != "2sls":
        return f"there is no {estimator}; two-stage least squares is fit y ~ x | d ~ z"
    stage = next((word for word in words if re.fullmatch(r"\(.+=.+\)", word)), None)
    words = [word for word in words if word != stage]
    if not words or "~" in parts.arguments:
        return None
    if not all(re.fullmatch(r"[\w.#]+|[LFlf]\(\d\d?/\d\d?\)\.\w+", word) for word in words):
        return (
            "name each term, with no ranges or wildcards: fit y ~ a + b; a dot stands for all other columns"
        )
    right = _terms(" ".join(words[1:])) or "1"
    if (exposure := parts.take("exposure", 1)) is not None:
        right += f" + offset(log({exposure}))"
    if (offset := parts.take("offset", 3)) is not None:
        right += f" + offset({offset})"
    if parts.take("noconstant", 3) is not None:
        right += " - 1"
    if absorbed := parts.take("absorb", 1):
        if not re.fullmatch(r"[\w#. ]+", absorbed) or "c." in absorbed:
            return (
                "only intercepts are absorbed, as in fit y ~ x | firm + firm:year; a slope by firm is firm:x"
            )
        right += " | " + " + ".join(
            re.sub(r"\bi\.", "", absorbed).replace("##", "#").replace("#", ":").split()
        )
    if command == "xtreg":
        if parts.take("fe", 2) is None:
            return NO_RANDOM_EFFECTS
        right += " | ID"
    if stage:
        right += " | " + " ~ ".join(map(_terms, stage[1:-1].split("=", 1)))
    present = [re.sub(r"^[ic]\.", "", part) for word in words for part in word.split("#")]
    reply = parts.reply(f"fit {stata.term(words[0])} ~ {right}", present)
    if command == "xtreg":
        reply.differences.append("for ID, write the group that xtset named")
    if stage and parts.take("small", 5) is None and command in ("ivregress", "ivreg2"):
        reply.differences.append("the errors are those of the option small")
    if (method := _method(command, parts)) not in (None, "logistic", "poisson", "quantile"):
        return f"there is no {method}; method=logistic has the logit link, and method=poisson the log"
    if method:
        reply.options["method"] = method
    _fit_options(reply, parts, command)
    if found["by"]:
        reply.options["by"] = ":".join(found["by"].split())
    return parts.finish(reply, weighted=True)


def _method(command: str, parts: Parts) -> str | None:
    """Return our method for a command, None for least squares, or else words for a family that we lack."""
    if command != "glm":
        return _METHODS[command]
    family, link = parts.take("family", 1) or "gaussian", parts.take("link", 1)
    for name, usual, method in (
        ("binomial", "logit", "logistic"),
        ("poisson", "log", "poisson"),
        ("gaussian", "identity", None),
    ):
        if name.startswith(family) and link in (None, usual):
            return method
    return f"{family} family" + (f" with the {link} link" if link else "")


def _fit_options(reply: Reply, parts: Parts, command: str) -> None:
    """Add to a reply our options for Stata's weights, standard errors, quantile and level."""
    options, method = reply.options, reply.options.get("method")
    kind, *keys = (parts.take("vce", 3) or "").split() or [""]
    keys = (parts.take("cluster", 2) or "").split() or keys
    robust = parts.take("robust", 1) is not None or (kind and "robust".startswith(kind))
    kind = next((name for name in ("hc2", "hc3") if parts.take(name, 3) is not None), kind)
    if parts.weights:
        options["weights"] = parts.weights[1]
        robust = robust or parts.weights[0].startswith("p")
        if parts.weights[0][0] in "fi":
            reply.differences.append("weights do not count as more rows, so the errors and n will differ")
    if method == "quantile":
        if (tau := parts.take("quantile", 1)) and re.fullmatch(r"\d*\.?\d+", tau):
            options["tau"] = f"{float(tau) / 100 if float(tau) >= 1 else float(tau):g}"
        reply.differences.append("the errors are those of R's se=nid")
    elif keys and (not kind or "cluster".startswith(kind)):
        options["cluster"] = " + ".join(key.replace("#", ":") for key in keys)
    elif kind in ("hc2", "hc3") and not keys:
        options["se"] = kind.upper()
    elif robust and command == "xtreg":
        options["cluster"] = "ID"
    elif robust and method:
        options["se"] = "HC0"
        reply.differences.append("Stata multiplies these variances by n / (n - 1)")
    elif robust:
        options["se"] = "HC1"
    elif command == "newey":
        options |= {"se": "HAC", **({"lags": lags} if (lags := parts.take("lag", 3)) else {})}
    elif kind not in ("", "ols", "oim", "unadjusted", "conventional"):
        reply.lost.append(f"vce({' '.join([kind, *keys])})")
    elif method == "poisson" or command == "xtreg":  # Their errors here would be robust, or follow the index.
        options["se"] = "classical"
    if (level := parts.take("level", 1)) and re.fullmatch(r"\d\d(\.\d+)?", level):
        options["level"] = f"{float(level) / 100:g}"


def _stepwise(found: re.Match[str]) -> Reply | str | None:
    parts, fit = Parts.of(f", {found['options']}"), re.fullmatch(_FIT, found["fit"])
    if not isinstance(reply := fit and _fit(fit), Reply):
        return None
    stay, enter = parts.take("pr", 2), parts.take("pe", 2)
    if stay and enter:
        start = "none" if parts.take("forward", 4) is not None else "full"
        reply.then = f"select stepwise enter={enter} stay={stay} start={start}"
    elif stay or enter:
        reply.then = f"select backward stay={stay}" if stay else f"select forward enter={enter}"
    return parts.finish(reply) if reply.then else None


def _generate(found: re.Match[str]) -> Reply | str:
    name, parts = found["name"], Parts.of(found["rest"])
    tree = rewrite(stata.expression(parts.arguments), lambda leaf: Name("NA") if leaf == Dot() else leaf)
    value, differences = unparse(tree), []
    if re.search(r"[<>]|[=!~]=", parts.arguments):
        differences.append(stata.MISSING_IS_LARGE)
    if re.search(r"\b(sum|min|max)\(", parts.arguments):
        differences.append("Stata's function passes over missing values")
    if found["by"] and re.search(r"\b_[nN]\b(?! ?[-+] ?\d+\])", found["rest"]):
        return "count(by=g) is the size of a group; after index group=g, cumsum(1) numbers its rows"
    if found["by"]:
        differences.append(f"lags and running sums keep to groups only after index group={found['by']}")
    tests = [parts.condition and stata.condition(parts.condition, never_missing=True), parts.rows]
    if any(tests):
        test = " & ".join(f"({test})" if all(tests) else test for test in tests if test)
        value = f"ifelse({test}, {value}, {name if found['command'] == 'replace' else 'NA'})"
    return parts.finish(Reply(f"let {name} = {value}", differences=differences))


def _egen(found: re.Match[str]) -> Reply | None:
    parts = Parts.of(found["rest"])
    call = re.fullmatch(r"(\w+)\((.*)\)", parts.arguments)
    if not call or call[1] not in _SUMMARIES or parts.condition or parts.rows:
        return None
    by = ":".join((parts.take("by", 2) or found["by"] or "").split())
    inside = unparse(stata.expression(call[2])) + (f", by={by}" if by else "")
    return parts.finish(Reply(f"let {found['name']} = {_SUMMARIES[call[1]]}({inside})"))


def _collapse(found: re.Match[str]) -> Reply | None:
    parts, function, made = Parts.of(found[1]), "mean", []
    for word in re.sub(r" ?= ?", "=", parts.arguments).replace(")", ") ").split():
        if word.startswith("("):
            function = word.strip("()")
            continue
        if function not in _SUMMARIES or not re.fullmatch(r"\w+(=\w+)?", word):
            return None
        made.append(f"{word.partition('=')[0]} = {_SUMMARIES[function]}({word.rpartition('=')[2]})")
    chosen = parts.reply("").where
    reply = Reply((f"filter {chosen}; " if chosen else "") + f"summarise {', '.join(made)}")
    if by := parts.take("by", 2):
        reply.options["by"] = as_list(by.split())
    return parts.finish(reply) if made else None


def _merge(found: re.Match[str]) -> Reply | str:
    if found["kind"].endswith("m"):
        return (
            "join takes one row for each key, so make the table with many the current one: join NAME on=key"
        )
    parts = Parts.of(found["rest"])
    file = parts.arguments.strip('"')
    file += "" if re.search(r"\.\w+$", file) else ".dta"
    reply = Reply(
        f"load {quote_text(file)} as other; use NAME; join other on={as_list(found['keys'].split())}"
    )
    reply.differences.append("NAME is what as called the first table, and only its rows are kept")
    parts.take("nogenerate", 5)
    return parts.finish(reply)


def _describe(found: re.Match[str]) -> Reply | None:
    parts = Parts.of(found["rest"] or "")
    if not re.fullmatch(r"[\w. ]*", parts.arguments):
        return None
    word = found["command"]
    start = "correlate" if "cor" in word else "describe"
    if word.startswith("tab"):
        start = "table"
    reply = parts.reply(f"{start} {', '.join(map(stata.term, parts.arguments.split()))}".strip())
    if found["by"]:
        reply.options["by"] = ":".join(found["by"].split())
    if word.startswith("cor") and len(parts.arguments.split()) != 2:
        reply.differences.append("each pair uses all its rows, as in pwcorr")
    parts.take("sig", 3)
    return parts.finish(reply) if start == "describe" or not found["by"] else None


def _index(found: re.Match[str]) -> Reply:
    parts = Parts.of(found[2])
    words = parts.arguments.split()[:2]
    roles = ["time"] if found[1] == "tsset" and len(words) == 1 else ["group", "time"]
    reply = Reply("index", options=dict(zip(roles, words, strict=False)))
    if "group" in reply.options:
        reply.differences.append("errors are then clustered by the group, unless a fit has se=")
    return parts.finish(reply)


def _margins(found: re.Match[str]) -> Reply | None:
    parts = Parts.of(found[1])
    if slope := parts.take("dydx", 4):
        reply = Reply(f"slopes {slope}", options={"by": parts.arguments} if parts.arguments else {})
    else:
        reply = Reply(f"means {parts.arguments.replace('#', ', ')}", options={"average": "rows"})
    is_plain = re.fullmatch(r"\w+(#\w+)?", slope or parts.arguments) and not parts.condition
    return parts.finish(reply) if is_plain else None


def _load(found: re.Match[str]) -> Reply:
    parts = Parts.of(found[1])
    parts.take("firstrow", 5)
    file = parts.arguments.strip('"')
    reply = Reply(f"load {quote_text(file)}")
    if sheet := parts.take("sheet", 2):
        reply.options["sheet"] = quote_text(sheet.strip('"'))
    return parts.finish(reply)


def _with_stata_options(statement: str, *options: str) -> Reply | None:
    """Translate Stata's options where they follow our own `fit`."""
    if len(options) != 1 or "=" in statement or "=" in options[0]:
        return None
    parts = Parts.of(f", {options[0]}")
    terms, bar, rest = (*re.split(r"( \| | where | as )", statement, maxsplit=1), "", "")[:3]
    if parts.take("noconstant", 3) is not None:
        terms += " - 1"
    if bar != " | " and (absorbed := parts.take("absorb", 1)):
        terms += " | " + " + ".join(absorbed.replace("#", ":").split())
    reply = Reply(terms + bar + rest)
    _fit_options(reply, parts, "regress")
    return parts.finish(reply) if reply.options or reply.start != statement else None


PATTERNS: list[Pattern] = [
    (_FIT, _fit),
    (r"(?:stepwise|sw) ?,(?P<options>[^:]+): ?(?P<fit>.+)", _stepwise),
    (r"fit (\w+(?: [\w.#]+)+ ?,[^~]+)", lambda found: (
        (fit := re.fullmatch(_FIT, f"reg {found[1]}")) and _fit(fit)
    )),
    (rf"{_BY}(?P<command>g|gen|generate|replace) {_TYPE}(?P<name>\w+) ?= ?(?P<rest>.+)", _generate),
    (rf"{_BY}egen (?P<name>\w+) ?= ?(?P<rest>.+)", _egen),
    (rf"{_BY}(?P<command>{_DESCRIBES})(?P<rest>[ ,][^=]*(?: if .*)?)?", _describe),
    (r"(keep|drop) if (.+)", lambda found: Reply(f"filter {stata.condition(found[2], found[1] == 'drop')}")),
    (r"(keep|drop) in (\d+)/(\d+)", lambda found: Reply(
        f"filter row() {'>=' if found[1] == 'keep' else '<'} {found[2]} "
        f"{'& row() <=' if found[1] == 'keep' else '| row() >'} {found[3]}",
        differences=["rows keep the numbers that they had as loaded"],
    )),
    (r"predict \w+, ?\w+", lambda found: (
        'residuals and the like are columns of export observations "file.csv"'
    )),
    (r"collapse (.+)", _collapse),
    (r"merge (?P<kind>[1m]:[1m]) (?P<keys>[\w ]+?) using (?P<rest>.+)", _merge),
    (r"(xtset|tsset) (\w.*)", _index),
    (r"margins([ ,].*)", _margins),
    (r"gsort ([-+\w ]+)", lambda found: Reply(f"sort {', '.join(found[1].replace('+', '').split())}")),
    (r"la(?:bel)? var(?:iable)? (\w+) (\".*\")", lambda found: Reply(f"label {found[1]} = {found[2]}")),
    (r"(?:import (?:delimited|excel)|insheet) (?:using )?(.+)", _load),
    (r"estat vif", lambda found: Reply("vif")),
    (r"(?:estat )?hettest.*", lambda found: "diagnose has the test of estat hettest, rhs iid"),
    (r"(?:estat )?ovtest.*", lambda found: "diagnose has RESET, with the square and cube but no 4th power"),
    (r"(?:fit|update) .*~.*,.+", lambda found: _with_stata_options(*split_outside_brackets(found[0], ","))),
    (r"((?:fit|update) .*~.*[\w)]) ((?:vce|cluster|absorb)\(.*\))", lambda found: (
        _with_stata_options(*found.groups())
    )),
    (r"(?:fit|update) .*~.*\[[apfi]w\w* ?=.*", lambda found: (
        "[aw=w] is weights=w, and [pw=w] is weights=w se=HC1"
    )),
    (r"(?:fit|update) .*~[^(]*\|\|.*", lambda found: NO_RANDOM_EFFECTS),
    (r"((?:fit|update) .*~)(.*\w##\w.*)", lambda found: Reply(
        found[1] + re.sub(r"[\w.]+(##?[\w.]+)+", lambda crossed: stata.term(crossed[0]), found[2])
    )),
]  # fmt: skip
