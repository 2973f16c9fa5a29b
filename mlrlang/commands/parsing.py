"""From a script, or from Python values, to checked calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mlrlang.commands.declaration import Call, Command, commands
from mlrlang.commands.options import Expression
from mlrlang.commands.shapes import NewRows
from mlrlang.commands.values import spelled, to_node
from mlrlang.errors import MlrError, Source, Span
from mlrlang.syntax.builders import Clause
from mlrlang.syntax.nodes import Name
from mlrlang.syntax.statements import Statement, parse_statement, split_statements
from mlrlang.syntax.tokens import Token, span_of

_WHERE = Expression("where", "a condition on the rows")


def statements(source: Source) -> Iterator[list[Token]]:
    return split_statements(
        source, raw=[name for name, found in commands().items() if found.takes.form == "raw"]
    )


def parse_script(source: Source) -> list[Call]:
    return [parse_call(tokens) for tokens in statements(source)]


def parse_call(tokens: Sequence[Token]) -> Call:
    found = commands().get(tokens[0].text)
    try:
        if found is None:
            from mlrlang.commands.phrasebook import unknown_command

            raise unknown_command(tokens[0].text).at(tokens[0].span)
        return _bind(found, parse_statement(tokens, found.takes.form, found.option_by_name))
    except MlrError as error:
        from mlrlang.commands.phrasebook import translation

        error.command = found.name if found else None
        error.hint = (
            translation(span_of(tokens).text) or error.hint or (found and f"write {found.usage}") or None
        )
        raise error.at(span_of(tokens)) from None


def python_call(name: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> Call:
    """An option that is None counts as not given. `where` may be among the options."""
    found = commands().get(name)
    if found is None:
        from mlrlang.commands.phrasebook import unknown_command

        raise unknown_command(name)
    clauses = [
        Clause("where", Name(key), _WHERE.read(to_node(value)))
        if key == "where" and found.takes.takes_where
        else Clause("option", Name(key), to_node(value))
        for key, value in options.items()
        if value is not None
    ]
    nodes = found.takes.from_python([argument for argument in arguments if argument is not None])
    return _bind(found, Statement(tuple(nodes), tuple(clauses), None))


def _bind(found: Command, statement: Statement) -> Call:
    try:
        argument = found.takes.read(statement.arguments)
    except MlrError as error:
        error.hint = error.hint or f"write {found.usage}"
        raise
    where = _single(statement, "where", found.takes.takes_where, found, "choose the rows first with filter")
    label = _single(statement, "as", bool(found.makes), found, "only a table or a model can be named")
    first, last = (statement.arguments[at].span if statement.arguments else None for at in (0, -1))
    span = Span(first.source, first.start, last.end) if first and last else None
    call = Call(
        found, argument, {}, where and where.value, label and spelled(label.value), statement.span, span
    )
    options = [clause for clause in statement.clauses if clause.kind == "option"]
    if isinstance(found.takes, NewRows) and argument.kind == "fitted":
        return replace(call, clauses=options)  # Only the model can tell typed values from options.
    return call.with_options(options)


def _single(statement: Statement, kind: str, allowed: bool, found: Command, hint: str) -> Any:
    clauses = [clause for clause in statement.clauses if clause.kind == kind]
    if clauses and not allowed:
        raise MlrError("bad-argument", f"{found.name} does not take {kind}", hint, clauses[0].span)
    if clauses[1:]:
        hint = "join the conditions with &" if kind == "where" else "remove one of them"
        raise MlrError("bad-argument", f"{kind} is given twice", hint, clauses[1].span)
    return clauses[0] if clauses else None
