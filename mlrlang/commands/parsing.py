"""This module makes checked calls from a script, or from Python values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from mlrlang.commands.declaration import Command, CommandCall, commands
from mlrlang.commands.parameters import Parameters
from mlrlang.commands.shapes import Declarations, NewRows
from mlrlang.errors import MlrError, Source, Span
from mlrlang.syntax.nodes import Clause, Name
from mlrlang.syntax.options import Expression, Path
from mlrlang.syntax.statements import Statement, parse_statement, split_statements
from mlrlang.syntax.tokens import Token, open_brackets, span_of
from mlrlang.syntax.values import spelled, to_node

_WHERE = Expression("where", "a condition on the rows")


def statements(source: Source, start: int = 0) -> Iterator[list[Token]]:
    """Yield the tokens of each statement of a script, from the character `start` on."""
    return split_statements(source, _raw_commands(), start)


@cache
def _raw_commands() -> set[str]:
    return {name for name, found in commands().items() if found.takes.form == "raw"}


def statements_with_recovery(source: Source) -> Iterator[list[Token]]:
    """Yield each statement's tokens, going on after a bracket that is never closed.

    Such a bracket runs only up to the next line that starts with a command.
    """
    rest = statements(source)
    while tokens := next(rest, None):
        opened = open_brackets(tokens)
        for before, token in pairwise(tokens[tokens.index(opened[0]) :] if opened else ()):
            if token.text in commands() and "\n" in source.text[before.end : token.start]:
                tokens, rest = tokens[: tokens.index(token)], statements(source, token.start)
                break
        yield tokens


def declared_by(call: CommandCall, parameters: Parameters) -> Parameters:
    """Return the parameters as they stand after a call, which are the same unless it declares some."""
    if not isinstance(call.command.takes, Declarations):
        return parameters
    try:
        return parameters.declaring(call.argument)
    except MlrError as error:
        error.command = call.command.name
        raise


def parse_call(tokens: Sequence[Token], parameters: Parameters | None = None) -> CommandCall:
    """Make a call from one statement's tokens, with the values of parameters in their places."""
    found = commands().get(tokens[0].text)
    try:
        if found is None:
            from mlrlang.commands.phrasebook.translate import unknown_command

            raise unknown_command(tokens[0].text).at(tokens[0].span)
        if found.takes.form == "formula":
            _refuse_stata_cross(tokens[-1])
        parameters = parameters or Parameters()
        named = [
            parameters.in_text(token) if _takes_parameters(found, tokens, at) else token
            for at, token in enumerate(tokens)
        ]
        filled = parameters.substituted(named, found.takes.form)
        return _bind(
            found, parse_statement(filled, found.takes.form, found.option_by_name, found.takes.words)
        )
    except MlrError as error:
        from mlrlang.commands.phrasebook.translate import translation

        error.command = found.name if found else None
        if not error.code.endswith("parameter"):
            error.hint = (
                translation(span_of(tokens)) or error.hint or (found and f"write {found.usage}") or None
            )
        raise error.at(span_of(tokens)) from None


def _takes_parameters(found: Command, tokens: Sequence[Token], at: int) -> bool:
    """Say whether a token is quoted text in which `$name` counts: a file's name, a title or a note."""
    if tokens[at].type != "STRING":
        return False
    if tokens[at - 1].type == "EQUALS":
        option = tokens[at - 2].text
        return option in found.option_by_name and (
            option == "title" or isinstance(found.option_by_name[option], Path)
        )
    if found.name == "note":
        return True
    return "files" in found.takes.offers and not any(token.type == "EQUALS" for token in tokens[:at])


def _refuse_stata_cross(last: Token) -> None:
    """Refuse Stata's `y ~ a##b`, whose end would otherwise be lost in silence as a comment."""
    after = last.source.text[last.end : last.end + 3]
    if last.type == "NAME" and after.startswith("##") and after[2:].isalpha():
        hint = "cross terms with *, or put a blank before the comment"
        raise MlrError("syntax", "## is not an operator", hint, Span(last.source, last.end, last.end + 2))


def python_call(name: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> CommandCall:
    """Make a call from Python values.

    An option that is None counts as not given. `where` may be among them, and `lambda_` stands for `lambda`.
    """
    found = commands().get(name)
    if found is None:
        from mlrlang.commands.phrasebook.translate import unknown_command

        raise unknown_command(name)
    clauses = [
        Clause("where", Name(key), _WHERE.read(to_node(value)))
        if key == "where" and found.takes.takes_where
        else Clause("option", Name("lambda" if key == "lambda_" else key), to_node(value))
        for key, value in options.items()
        if value is not None
    ]
    nodes = found.takes.from_python([argument for argument in arguments if argument is not None])
    return _bind(found, Statement(tuple(nodes), tuple(clauses), None))


def _bind(found: Command, statement: Statement) -> CommandCall:
    """Check a parsed statement against its command's declaration, and make the call."""
    options = [clause for clause in statement.clauses if clause.kind == "option"]
    # Only the model can tell typed values from options.
    typed = isinstance(found.takes, NewRows) and not statement.arguments
    given = {} if typed else found.read_options(options)
    try:
        argument = found.takes.read(statement.arguments)
    except MlrError as error:
        error.hint = error.hint or f"write {found.usage}"
        raise
    where = _single(statement, "where", found.takes.takes_where, found, "choose the rows first with filter")
    label = _single(statement, "as", bool(found.makes), found, "only a table or a model can be named")
    first, last = (statement.arguments[at].span if statement.arguments else None for at in (0, -1))
    span = Span(first.source, first.start, last.end) if first and last else None
    name = label and spelled(label.value)
    return CommandCall(found, argument, given, where and where.value, name, statement.span, span, options)


def _single(statement: Statement, kind: str, allowed: bool, found: Command, hint: str) -> Any:
    """Return a statement's one `where` or `as` clause, if any, and refuse one that is not `allowed`."""
    clauses = [clause for clause in statement.clauses if clause.kind == kind]
    if clauses and not allowed:
        raise MlrError("bad-argument", f"{found.name} does not take {kind}", hint, clauses[0].span)
    if clauses[1:]:
        hint = "join the conditions with &" if kind == "where" else "remove one of them"
        raise MlrError("bad-argument", f"{kind} is given twice", hint, clauses[1].span)
    return clauses[0] if clauses else None
