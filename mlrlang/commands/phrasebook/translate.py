"""This module finds the hint for a statement that failed, as another language's or a slip in our own."""

from __future__ import annotations

import re

from mlrlang.commands.declaration import commands
from mlrlang.commands.phrasebook import calls, sas, stata
from mlrlang.commands.phrasebook.reply import Pattern, Reply
from mlrlang.commands.phrasebook.words import ROBUST, word_hint
from mlrlang.errors import MlrError, Span, closest
from mlrlang.syntax import parse_expression
from mlrlang.syntax.nodes import Call, walk

_LONGEST = 500
"""No longer statement is matched against the patterns, some of which take quadratic time."""
_COLUMN = r"(?:`[^`]+`|[^\W\d][\w.]*)"
_COLUMNS = rf"{_COLUMN}(?:(?: ?[,+] ?| ){_COLUMN})*"


def unknown_command(word: str) -> MlrError:
    """Make the error for a first word that is no command, with what was probably meant."""
    near = closest(word, commands())
    hint = f"did you mean {near}?" if near and abs(len(near) - len(word)) <= 2 else None
    hint = word_hint(word) or hint or "a statement starts with a command, and help lists them"
    shown = word if word.isprintable() and len(word) <= 40 else ascii(word[:40])
    return MlrError("unknown-command", f"there is no command {shown}", hint)


def translation(statement: Span) -> str | None:
    """Return a hint for a statement in another language, with the user's own names in it."""
    rest = statement.source.text[statement.end : statement.end + _LONGEST].partition("\n")[0]
    # In Stata a#b is an interaction, and no comment.
    text = " ".join((statement.text + (rest if rest.startswith("#") else "")).split())
    if len(text) > _LONGEST:
        return None
    for pattern, answer in [*stata.PATTERNS, *sas.PATTERNS, *calls.PATTERNS, *_SLIPS]:
        try:
            if (found := re.fullmatch(pattern, text)) and (reply := answer(found)):
                return str(reply)
        except MlrError:  # An expression in it could not be read, so its meaning is unknown.
            return None
    return None


def _of_a_model(found: re.Match[str]) -> str | None:
    """Answer a model's name after a command that works on the current one, as in `vif m`."""
    word, name = found.groups()
    if word not in commands() or commands()[word].needs != "model" or commands()[word].takes.usage:
        return None
    hint = f"it works on the current model; for another: use {name}; {word}"
    return f"for a column: describe {name}. Otherwise {hint}" if word == "summary" else hint


def _split(found: re.Match[str]) -> Reply:
    """Answer `split 80/20` and the like. The smaller share is held out, unless a word says which is."""
    share = float(found[2]) / (100 if float(found[2]) >= 1 else 1)
    test = {"train": 1 - share, "test": share}.get(found[1], min(share, 1 - share))
    return Reply(f"split test={test:.4g}")


def _with_brackets(found: re.Match[str]) -> Reply | str | None:
    """Answer one of our commands that was written as a call, such as `summary(m)`."""
    word, inside = found["word"], found["inside"].strip()
    if word not in commands():
        return None
    special = {"plot": "plot residuals, or plot y ~ x", "predict": 'predict x=1, or predict "new.csv"'}
    if word in special and "~" not in inside:
        return f"that is done with: {special[word]}"
    if word in ("compare", "table") and re.fullmatch(r"[\w.$]+(, ?[\w.$]+)*", inside):
        return Reply(f"{word} {calls.without_frames(inside)}")
    if commands()[word].needs == "model" and re.fullmatch(r"[\w.]+", inside):
        return f"commands take no brackets and work on the current model: {word}, or use {inside}; {word}"
    return f"commands take no brackets: {commands()[word].usage}"


def _assignment(found: re.Match[str]) -> Reply | str:
    """Answer `d$z <- log(d$x)` and the like, or raise an error for a function that is not ours."""
    value = calls.without_frames(found[2])
    if "[" in value:
        return "rows are chosen with filter, and columns with keep"
    from mlrlang.expressions.catalog import look_up

    for node in walk(parse_expression(value)):
        if isinstance(node, Call):
            look_up(node)
    return Reply(f"let {found[1]} = {value}")


def _several_models(found: re.Match[str]) -> Reply | None:
    """Answer `anova m1, m2` and `esttab m1 m2`. Stata's `anova y a b` names columns, so it is left."""
    names, word = re.findall(r"\w+", found[1]), found[0].split()[0]
    if "using" in names or (word == "anova") != ("," in found[1]):
        return None
    return Reply(f"compare {', '.join(names)}", then=found[2] and f'export estimates "{found[2]}"')


def _bare_formula(found: re.Match[str]) -> Reply | None:
    """Answer a formula without `fit`. A ~ inside brackets belongs to some function's argument."""
    response = found[0].partition("~")[0]
    if found[0].split()[0] in commands() or response.count("(") != response.count(")"):
        return None
    return Reply(f"fit {found[0]}")


def _response_alone(found: re.Match[str]) -> str:
    """Answer a formula that is only its response, as in `screen price`."""
    start, clauses = f"{found[1]} {found[2]}", found[3] or ""
    return f"name the inputs after a ~, or take all other columns with a dot: {start} ~ .{clauses}"


def _index_by_position(found: re.Match[str]) -> str | None:
    """Answer `index a, b`, which does not say what is a group and what is a time."""
    columns = re.findall(_COLUMN, found[1] or found[2])
    if {"none", "as", "where"} & set(columns):
        return None
    *groups, last = columns
    together = f"index group={':'.join(columns)}"
    if found[3]:
        return f"write {together}{found[3]}"
    if groups:
        return f"write {together}, or if {last} is the time: index group={':'.join(groups)} time={last}"
    return f"write {together}, or index time={last}; index none undoes an index"


_SLIPS: list[Pattern] = [
    (rf"(fit|screen) ({_COLUMN}|\w+\([^()~]+\))( where [^~]+| \w+=[^~]+)?", _response_alone),
    (rf"index (?:group=(?=\S+,))?(?:c\(({_COLUMNS})\)|({_COLUMNS}))( time=\S+)?", _index_by_position),
    (r"(?:fit|update) .*\w robust", lambda found: ROBUST),
    (r"(?:fit|update) .*\w (?:nocons|noconstant|noint)", lambda found: "to remove the intercept, add - 1"),
    (r"fit [\"']([^\"']*~[^\"']*)[\"']", lambda found: f"a formula takes no quotes: fit {found[1]}"),
    (r"fit ([\w.]+) ?= ?([\w.]+(?:(?: ?[-+*:] ?| )[\w.]+)*)", lambda found: Reply(
        f"fit {found[1]} ~ " + re.sub(r"(?<=\w) (?=\w)", " + ", found[2])
    ) if " where " not in found[2] and " as " not in found[2] else None),
    (r"update (?:\. ?)?([-+] ?[^~]+)", lambda found: Reply(f"update . ~ . {found[1]}")),
    (r"([\w.]+) ?(?:<-|=) ?((?:fit|update|select|load|open) [^-+*/^].*)", lambda found: Reply(
        found[2], name=found[1]
    )),
    (r"let ([\w.]+) ?<- ?(.+)", lambda found: Reply(f"let {found[1]} = {found[2]}")),
    (r"rename (\w+) (?:to |as )?(\w+)", lambda found: Reply(f"rename {found[2]} = {found[1]}")),
    (r"split (?:(train|test(?=.*%)) ?= ?)?(0?\.\d+|\d\d)(?:%|[/:]\d\d)?", _split),
    (r"(select \w+) (0?\.\d+)", lambda found: Reply(f"{found[1]} sl={found[2]}")),
    (r"select ([\w.]+(?:, ?[\w.]+)+)", lambda found: f"to choose columns, write keep {found[1]}"),
    (r"(?:show|head) (\d+)", lambda found: Reply(f"show rows={found[1]}")),
    (r"export (\"[^\"]+\")", lambda found: f"say what to write, as in export data {found[1]}"),
    (r"export (\w+)", lambda found: f'name a file too: export {found[1]} "{found[1]}.csv"'),
    (r"(?:twoway )?scatter ([\w.]+) ([\w.]+)", lambda found: Reply(f"plot {found[1]} ~ {found[2]}")),
    (r"hist(?:ogram)? ([\w.]+)", lambda found: Reply(f"plot histogram {found[1]}")),
    (r"plot ([\w.]+), ?([\w.]+)", lambda found: Reply(f"plot {found[2]} ~ {found[1]}")),
    (r"(?:anova|compare|esttab) (\w+(?:,? \w+)+?)(?: using (\S+?\.(?:tex|html)))?", _several_models),
    (r"label (\w+\(.+?\)) ?= ?(\".*\")", lambda found: (
        f"a term takes its column's label; for one of its own: let z = {found[1]}; label z = {found[2]}"
    )),
    (r"\? ?(.*)", lambda found: Reply(f"help {found[1]}".strip())),
    (r"(\w+) ([\w.]+)", _of_a_model),
    (calls.CALL, _with_brackets),
    (r"(?:[\w.]+\$|\w+\[['\"])?([\w.]+)(?:['\"]\])? ?(?:<-|=(?!=)) ?(.+)", _assignment),
    (r"[^\s~]+ ?~.*", _bare_formula),
    (r"(//|/\*|\* ).*", lambda found: "a comment starts with #"),
    (r"[-+*:|&,].*", lambda found: f"to go on from the line above, end that line with the {found[0][0]}"),
]  # fmt: skip
