"""This module gives help on the word under the cursor."""

from __future__ import annotations

from mlrlang.commands.declaration import Command, commands
from mlrlang.commands.manual import described, help_on, sentence
from mlrlang.commands.outline import Outline
from mlrlang.commands.parsing import statements
from mlrlang.errors import MlrError, Source, Span
from mlrlang.expressions.names import matching
from mlrlang.result import Result
from mlrlang.syntax.tokens import OPERATORS, Token
from mlrlang.wording import listed, quote_name


def help_at(outline: Outline, source: Source, offset: int, start: int = 0) -> tuple[Result, Span] | None:
    """Return a page of help and the word that it is about, reading from the character `start` on."""
    try:
        tokens = next((found for found in statements(source, start) if found[-1].end >= offset), None)
        if tokens is None or (command := commands().get(tokens[0].text)) is None:
            return None
        if command.takes.form != "raw":
            tokens = command.marked(tokens)
        at = max((at for at, token in enumerate(tokens) if token.start <= offset <= token.end), default=None)
        if at is None:
            return None
        if at and tokens[at].type in ("OPEN", "CLOSE", "EQUALS", "COMMA") and tokens[at - 1].end == offset:
            at -= 1
        page = _page(outline, command, tokens, at)
    except MlrError:
        return None
    return (page, tokens[at].span) if page else None


def _page(outline: Outline, command: Command, tokens: list[Token], at: int) -> Result | None:
    token = tokens[at]
    if token.type == "OPTION" and (option := command.option_by_name.get(token.unquoted)):
        return Result(title=f"{option.name}=", text=[sentence(described(option))])
    is_call = token.type == "NAME" and [other.text for other in tokens[at + 1 : at + 2]] == ["("]
    if at == 0 or is_call or token.type in (*OPERATORS - {"COMMA", "EQUALS"}, "WHERE", "AS", "DOT"):
        return help_on(token.text + ("()" if is_call else ""))
    if token.type == "PARAMETER" and (value := outline.session.parameters.declared.get(token.text[1:])):
        return Result(title=token.text, text=[f"A parameter, here {value[-1]}."])
    if "values" in command.takes.offers or command.takes.form == "raw":
        return help_on(token.text)
    return _column(outline, token.unquoted) if token.type in ("NAME", "OPTION") else None


def _column(outline: Outline, name: str) -> Result | None:
    table = outline.current_table
    if table is None or table.fields is None or len(found := matching(name, table.fields)) != 1:
        return None
    name, field = found[0], table.fields[found[0]]
    text = [f"A column of type {field.kind}." if field else "A column."]
    if field and field.label:
        text.append(field.label)
    if field and field.kind == "factor" and table.origin and table.origin.fields.get(name) is field:
        text.append(f"Its levels include {listed(table.origin.levels(name)[:8], 8)}.")
    return Result(title=quote_name(name), text=text)
