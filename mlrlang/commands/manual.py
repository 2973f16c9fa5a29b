"""This module writes what `help` prints, all of it from the declarations and the topics."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from math import log
from typing import TYPE_CHECKING

from mlrlang.commands.declaration import Command, commands
from mlrlang.commands.phrasebook.words import word_hint
from mlrlang.commands.topics import Topic, topics
from mlrlang.errors import MlrError, closest
from mlrlang.result import Grid, Result
from mlrlang.syntax.options import Option
from mlrlang.wording import listed

if TYPE_CHECKING:
    from mlrlang.model.model import Model

SECTIONS = ("commands", "functions", "operators", "statistics", "guides", "examples")


def distinct_commands() -> list[Command]:
    """List each command once, however many names it has."""
    return list(dict.fromkeys(commands().values()))


def topic_names() -> list[str]:
    """List every word that help has a page for."""
    names = (name for section in topics().values() for topic in section for name in topic.names)
    return list(dict.fromkeys([*commands(), *SECTIONS, *names]))


def help_on(asked: str, model: Model | None = None) -> Result:
    """Return the page for what follows `help`. After least squares, that of `aic` gives its figures too."""
    word = asked.strip("\"'`() ") or asked
    if asked.endswith("=") and (page := _option_page(word[:-1])):
        return page
    if asked.endswith("()") and (called := [topic for topic in topics()["functions"] if word in topic.names]):
        return _topic_page(called)
    for spelling in dict.fromkeys([word, word.lower(), word.lower().partition(" ")[0]]):
        if page := _page(spelling, model):
            return page
    from mlrlang.expressions.elsewhere import from_stata, function_hint

    near = closest(word, topic_names())
    ours = from_stata(word)
    elsewhere = word_hint(word) or function_hint(word) or (f"here that is {ours}" if ours != word else None)
    hint = f"try help {near}" if near else "help alone lists the commands and other topics"
    raise MlrError("unknown-topic", f"there is no help on {asked}", elsewhere or hint)


def _page(word: str, model: Model | None) -> Result | None:
    if word in ("", "commands"):
        return _overview()
    if word in commands():
        return _command_page(commands()[word])
    if word in SECTIONS:
        return _index(word)
    found = [topic for section in topics().values() for topic in section if word in topic.names]
    if not found:
        return _option_page(word)
    page = _topic_page(found)
    if model and model.method.is_least_squares and "aic" in found[0].names:
        return replace(page, tables={"conventions": conventions(model)})
    return page


def _overview() -> Result:
    groups: dict[str, list[Command]] = {}
    for found in distinct_commands():
        groups.setdefault(found.group, []).append(found)
    width = max(map(len, commands()))
    lists = [
        "\n".join([group, *(f"  {found.name:{width}}  {found.summary}" for found in members)])
        for group, members in groups.items()
    ]
    start = "load example deliveries\nfit travelTime ~ miles + deliveries + gas\nselect backward"
    more = f"help fit explains a command. There are also help formulas, {listed(SECTIONS[1:], 9)}."
    return Result({"commands": list(commands())}, text=[*lists, more, _example(start)], figures=())


def _command_page(found: Command) -> Result:
    also = [f"Also typed as {listed(found.aliases)}."] if found.aliases else []
    options = [(option.name + "=", described(option)) for option in found.option_by_name.values()]
    return Result(
        {"topic": found.name, "example": found.example},
        title=found.usage,
        text=[sentence(found.summary), *found.paragraphs, *also],
        tables={"options": _two_columns("option", options)} if options else {},
        closing=[_example(found.example)],
        figures=(),
    )


def described(option: Option) -> str:
    """Say what an option means and takes, with its default."""
    default = f"; {option.shown(option.default)} by default" if option.default not in (None, ()) else ""
    return f"{option.help} ({option.takes()}{default})"


def _option_page(name: str) -> Result | None:
    users = [found for found in distinct_commands() if name in found.option_by_name]
    rows = [(found.name, described(found.option_by_name[name])) for found in users]
    if not rows:
        return None
    closing = [f"help {users[0].name} has an example."]
    return Result(
        title=f"The option {name}=", tables={"commands": _two_columns("command", rows)}, closing=closing
    )


def _topic_page(found: list[Topic]) -> Result:
    first, *others = found
    text = [sentence(first.summary), *filter(None, first.help.split("\n\n"))]
    text += [f"See also {other.title}. {sentence(other.summary)}" for other in others]
    values = {"topic": first.names[0], "example": first.example}
    return Result(values, title=first.title, text=text, closing=[_example(first.example)], figures=())


def _index(section: str) -> Result:
    if section == "examples":
        from mlrlang.data.load import EXAMPLES

        closing = "load example NAME loads one."
        return Result(tables={section: _two_columns("example", EXAMPLES.items())}, closing=[closing])
    rows = [(topic.title, topic.summary.partition(". ")[0].rstrip(".")) for topic in topics()[section]]
    closing = f"help {topics()[section][0].names[0]} explains one, with an example."
    return Result(tables={section: _two_columns(section.removesuffix("s"), rows)}, closing=[closing])


def conventions(model: Model) -> Grid:
    """Tabulate a least-squares model's AIC and BIC as each package prints them."""
    n, k, values = model.n, model.rank, model.values
    deviance = -2 * values["loglik"]
    spread = n * log(model.sse / n) if model.sse > 0 and model.testable else None

    def row(package: str, base: float | None, size: int, extra: float = 0) -> dict[str, object]:
        scores = {} if base is None else {"aic": base + 2 * size + extra, "bic": base + log(n) * size}
        return {"package": package, **scores}

    rows = [
        row("mlrlang, R's AIC()", deviance, k + 1),
        row("statsmodels", deviance, k),
        # Stata first rescales the weights to sum to n, and a model does not keep their sum.
        row("Stata's estat ic", None if model.options.weights else deviance, k),
        row("R's step()", spread, k),
        row("SAS PROC REG", spread, k),
        row("SAS PROC GLMSELECT", spread, k, n + 2),
    ]
    footer = "SAS prints this BIC as SBC; what it calls BIC is Sawa's."
    return Grid.of_rows(["package", "aic", "bic"], rows, f"For {model.formula}", footer=footer)


def _two_columns(heading: str, rows: Iterable[tuple[str, str]]) -> Grid:
    cells = [{heading: name, "meaning": meaning} for name, meaning in rows]
    return Grid.of_rows([heading, "meaning"], cells, most_rows=len(cells))


def sentence(text: str) -> str:
    """Give a summary a capital and a full stop.

    One that already ends in a full stop is left alone, since it may start with an argument's name.
    """
    return text if text.endswith(".") else f"{text[0].upper()}{text[1:]}."


def _example(script: str) -> str:
    return "\n".join(["Example", *(f"  {line}" for line in script.splitlines())])
