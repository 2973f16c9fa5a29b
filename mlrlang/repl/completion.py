"""This module finds what could be typed next, from the command's declaration and the session's outline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mlrlang.commands import shapes
from mlrlang.commands.assertions import known_values
from mlrlang.commands.declaration import Command, commands
from mlrlang.commands.outline import ModelOutline, Outline
from mlrlang.commands.topics import topics
from mlrlang.errors import MlrError
from mlrlang.repl.place import Place, place_at_end
from mlrlang.syntax import options, quote_text
from mlrlang.syntax.tokens import OPERAND_ENDS
from mlrlang.wording import quote_name

_MOST_SUGGESTIONS = 300
_MOST_LEVELS = 20_000


class Suggestion(NamedTuple):
    """A `Suggestion` is something that could be typed at the cursor, with a few words on what it is."""

    text: str
    meaning: str = ""
    replaces: int = 0
    """It takes the place of so many characters before the cursor."""


def suggestions(outline: Outline, text: str) -> list[Suggestion]:
    """Suggest what may follow a text: whatever starts with the word being typed, or else holds it."""
    try:
        place = place_at_end(text)
        if place is None:
            return []
        offered = list(dict.fromkeys(_offered(outline, place)))
    except MlrError:
        return []
    typed = place.typed
    if place.command and "coefficients" in place.command.takes.offers and place.previous.type != "EQUALS":
        typed = _begun_coefficient(text, [found.text for found in offered]) or typed
    word = typed[len(place.quote) :].casefold() if typed == place.typed else typed.casefold()
    fitting = [found for found in offered if found.text.lstrip("`\"'").casefold().startswith(word)]
    if not fitting and len(word) > 1 and place.before:
        fitting = [found for found in offered if word in found.text.casefold()]
    return [found._replace(replaces=len(typed)) for found in fitting[:_MOST_SUGGESTIONS]]


def _begun_coefficient(text: str, names: Sequence[str]) -> str:
    """Return the longest end of the text that starts a name, as one may span several tokens."""
    ends = (text[at:] for at in range(max(len(text) - 80, 1), len(text)) if text[at - 1] in " ,=+-*(")
    return next((end for end in ends if any(name.startswith(end) for name in names)), "")


def _offered(outline: Outline, place: Place) -> Iterator[Suggestion]:
    """Yield all that could stand at a place, whatever has been typed of the word so far."""
    found = place.command
    if not place.before:
        yield from (Suggestion(name, other.summary) for name, other in commands().items())
    elif found is None or place.previous.type == "AS":
        return
    elif found.takes.form == "raw":
        from mlrlang.commands.manual import topic_names

        yield from (Suggestion(name) for name in topic_names() if name[0].isalpha() and not place.before[1:])
    elif place.typed.startswith("$"):
        yield from (Suggestion(f"${name}", "parameter") for name in outline.session.parameters.declared)
    elif levels := _levels(outline, place):
        yield from levels
    elif place.previous.type in OPERAND_ENDS and not place.call and not _opens_with_where(place, found):
        yield from _after_a_value(outline, place, found)
    elif option := place.option:
        yield from _values(outline, place, option)
    elif (place.clause and place.clause.type == "WHERE") or _opens_with_where(place, found):
        yield from _operands(outline, place)
    elif not place.clause:
        yield from _arguments(outline, place, found)
    elif place.previous.type == "COMMA" and not place.call:
        yield from _after_a_value(outline, place, found)


def _opens_with_where(place: Place, found: Command) -> bool:
    """Say whether only `where` follows the command, which the parser still takes for a column."""
    return found.takes.takes_where and [token.text for token in place.before[1:]] == ["where"]


def _arguments(outline: Outline, place: Place, found: Command) -> Iterator[Suggestion]:
    """Yield what could start or continue a command's arguments."""
    shape, first = found.takes, len(place.before) == 1
    if first and not place.quote:
        yield from map(Suggestion, shape.choices)
    if (
        "files" in shape.offers
        and not isinstance(shape, shapes.WordAndFile)
        and (place.typed or not shape.choices)
    ):
        yield from _files(outline, place)
    if place.quote in ("", "`"):
        if "tables" in shape.offers:
            yield from (Suggestion(quote_name(name), "table") for name in outline.tables)
        if "models" in shape.offers:
            yield from (
                Suggestion(quote_name(name), str(model.formula or "model"))
                for name, model in outline.models.items()
            )
        if "values" in shape.offers:
            yield from _figures(outline)
        if "printed" in shape.offers:
            yield from (Suggestion(name, "table printed") for name in outline.printed)
        if "coefficients" in shape.offers:
            yield from (Suggestion(name, "coefficient") for name in _model(outline).coefficients)
        if "columns" in shape.offers and found.needs == "model" and isinstance(shape, shapes.Names):
            yield from (Suggestion(quote_name(name), "input") for name in _model(outline).inputs)
        elif "columns" in shape.offers:
            yield from _columns(outline) if isinstance(shape, shapes.Names) else _operands(outline, place)
    if first and shape.takes_where and shape.form == "list" and not place.quote:
        yield Suggestion("where ", "use only some rows")
    if shape.form in ("words", "list") or place.previous.type == "WORD":
        needs_word = first and shape.usage and not shape.usage.startswith("[")
        if not needs_word and place.previous.type != "COMMA":
            yield from _options(outline, place, found)


def _after_a_value(outline: Outline, place: Place, found: Command) -> Iterator[Suggestion]:
    """Yield what could follow a whole argument or option: mostly options, `where` and `as`."""
    shape, second = found.takes, len(place.before) == 2
    if second and "examples" in shape.offers and place.previous.text == "example":
        from mlrlang.data.load import EXAMPLES

        yield from (Suggestion(name, about) for name, about in EXAMPLES.items())
    elif second and isinstance(shape, shapes.WordAndFile):
        yield from _files(outline, place)
    elif shape.form == "formula" and all(token.type != "TILDE" for token in place.before):
        yield Suggestion("~ ", "the inputs follow")
    else:
        if "coefficients" in shape.offers and place.typed:
            yield from (
                Suggestion(name, "coefficient") for name in _model(outline).coefficients if " " in name
            )
        yield from _options(outline, place, found)
        if shape.takes_where and all(token.type != "WHERE" for token in place.before):
            yield Suggestion("where ", "use only some rows")
        if found.makes and all(token.type != "AS" for token in place.before):
            yield Suggestion("as ", f"name the {found.makes}")


def _options(outline: Outline, place: Place, found: Command) -> Iterator[Suggestion]:
    given = {token.unquoted for token in place.before if token.type == "OPTION"}
    meanings = {name: option.help for name, option in found.option_by_name.items()}
    typing_values = len(place.before) == 1 or place.before[1].type == "OPTION"
    if isinstance(found.takes, shapes.NewRows) and typing_values:
        from mlrlang.model.prediction.typed import typeable

        model = _model(outline)
        inputs = dict.fromkeys(typeable(model.plan) if model.plan else model.inputs, "input")
        meanings = inputs | {name: about for name, about in meanings.items() if name not in inputs}
    if place.quote in ("", "`"):
        yield from (
            Suggestion(f"{quote_name(name)}=", about) for name, about in meanings.items() if name not in given
        )


def _values(outline: Outline, place: Place, option: options.Option) -> Iterator[Suggestion]:
    """Yield what could be an option's value."""
    for choice in ("yes", "no") if isinstance(option, options.Switch) else option.choices:
        plain = isinstance(option, options.Choice) or choice.isalnum()
        yield Suggestion(choice if plain and not place.quote else quote_text(choice))
    if isinstance(option, options.Path):
        yield from _files(outline, place)
    elif isinstance(option, options.Terms) and (
        formula := _model(outline).candidates or _model(outline).formula
    ):
        yield from (Suggestion(str(term), "term") for term in formula.terms)
    elif isinstance(option, options.Columns):
        yield from _columns(outline)
    elif isinstance(option, options.Expression) and type(option) is not options.Value:
        yield from _operands(outline, place)


def _columns(outline: Outline) -> Iterator[Suggestion]:
    fields = (outline.current_table and outline.table.fields) or {}
    return (Suggestion(quote_name(name), field.kind if field else "column") for name, field in fields.items())


def _figures(outline: Outline) -> Iterator[Suggestion]:
    """Yield the values that `assert` can name, or in an editor every statistic that help knows."""
    meanings = {name: topic.summary for topic in topics()["statistics"] for name in topic.names}
    names = known_values(outline.session) if outline.purpose == "run" else filter(str.isidentifier, meanings)
    return (Suggestion(name, meanings.get(name, "")) for name in names)


def _model(outline: Outline) -> ModelOutline:
    return outline.current_model or ModelOutline()


def _operands(outline: Outline, place: Place) -> Iterator[Suggestion]:
    if place.quote in ("", "`"):
        yield from _columns(outline)
    if place.typed and not place.quote:
        from mlrlang.expressions.catalog import functions

        yield from (Suggestion(f"{name}(", called.signature) for name, called in functions().items())


def _levels(outline: Outline, place: Place) -> list[Suggestion]:
    """List a factor's levels after `city ==`, `city %in% c(`, `relevel(city, ref=` or predict's `city=`."""
    before, call = place.before, place.call
    if call and call[0].text == "c" and place.previous.type in ("OPEN", "COMMA"):
        before = before[: -len(call)]
    elif call[2:] and call[0].text == "relevel" and place.previous.type in ("EQUALS", "COMMA"):
        before = [call[2], place.previous._replace(text="==")]
    predicting = place.command and isinstance(place.command.takes, shapes.NewRows)
    if len(before) < 2 or before[-1].text not in (("=",) if predicting else ("==", "!=", "%in%")):
        return []
    name, table = before[-2].unquoted, outline.current_table and outline.table.origin
    levels: Iterable[str] = ()
    if predicting and (plan := _model(outline).plan):
        variables = plan.spec.used
        levels = next((v.levels for v in variables if v.levels and getattr(v.node, "name", None) == name), ())
    if not levels and table and name in table.fields and table.fields[name].kind == "factor":
        levels = table.levels(name)
    return [Suggestion(quote_text(level), "level") for level in islice(levels, _MOST_LEVELS)]


def _files(outline: Outline, place: Place) -> Iterator[Suggestion]:
    typed, quote = place.typed[len(place.quote) :], place.quote or '"'
    cut = max(typed.rfind("/"), typed.rfind("\\")) + 1
    try:
        for path in sorted(outline.file(typed[:cut] or ".").iterdir()):
            if not path.name.startswith(".") or typed[cut:].startswith("."):
                name = path.name.replace(quote, quote * 2)
                yield Suggestion(f"{quote}{typed[:cut]}{name}{'/' if path.is_dir() else quote}")
    except OSError:
        return
