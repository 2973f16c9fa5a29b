"""This module runs calls against a session. A call that fails or is interrupted changes nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mlrlang.commands.declaration import CommandCall
from mlrlang.commands.mentions import file_named
from mlrlang.commands.outline import Outline
from mlrlang.commands.parameters import Parameters
from mlrlang.commands.parsing import declared_by, parse_call, python_call, statements
from mlrlang.commands.pipes import PIPE
from mlrlang.commands.scripts import Script, read_script, running
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError, Source, cause_of
from mlrlang.parallel import single_threaded_blas
from mlrlang.result import Result
from mlrlang.wording import counted

if TYPE_CHECKING:
    from mlrlang.model.model import Model

Listener = Callable[[Result], object]


class Parsed(NamedTuple):
    """A `Parsed` holds what is known of a script before any of it runs."""

    calls: list[CommandCall]
    parameters: Parameters
    """These are as they stand at the script's end."""
    exports_to_pipe: bool


def parse_script(session: Session, source: Source, parameters: Parameters | None = None) -> Parsed:
    """Parse a whole script, and look into those that it sources for their parameters and pipes."""
    calls, parameters, piped = [], parameters or session.parameters, False
    for tokens in statements(source):
        call = parse_call(tokens, parameters)
        calls.append(call)
        parameters = declared_by(call, parameters)
        if call.command.writes and file_named(call) == PIPE:
            piped = True
        if call.command.name == "source" and (inner := _parse_sourced(session, call, parameters)):
            parameters, piped = inner.parameters, piped or inner.exports_to_pipe
    return Parsed(calls, parameters, piped)


def _parse_sourced(session: Session, call: CommandCall, parameters: Parameters) -> Parsed | None:
    """Parse the script that a `source` names, and raise only for a mistake in its parameters.

    Its other mistakes wait until it runs, since an earlier statement may yet write the file.
    """
    try:
        path = session.file(call.argument)
        if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises for a name too long.
            return None
        with running(session, path):
            return parse_script(session, read_script(path).source, parameters)
    except MlrError as error:
        if error.code in ("missing-parameter", "bad-parameter"):
            raise
        return None


def run(session: Session, script: str | Source | Script, show: Listener | None = None) -> list[Result]:
    """Parse the whole script, and then run it up to the first error.

    `show` gets each result as it is made. Without it they are returned, and so all held at once.
    """
    if not isinstance(script, Script):
        script = Script(Source(script) if isinstance(script, str) else script)
    results: list[Result] = []
    session.finished = False
    with running(session, script.path):
        run_calls(session, parse_script(session, script.source).calls, show or results.append)
    return results


def run_calls(
    session: Session,
    calls: list[CommandCall],
    show: Listener | None = None,
    after: Sequence[CommandCall] = (),
) -> None:
    """Run calls in turn, up to the first error or `quit`. Those `after` come next in an outer script."""
    for at, call in enumerate(calls):
        if session.finished:
            return
        following = [*calls[at + 1 : at + 3], *after][:2]
        result = execute(session, replace(call, following=following), show)
        if show:
            with explained(call):  # A long table is computed as it prints.
                show(result)


def call(session: Session, name: str, /, *arguments: Any, **options: Any) -> Result:
    """Run one command with Python values: `call(session, "select", "backward", sl=0.05, keep="a + b")`."""
    return execute(session, python_call(name, arguments, options))


def execute(session: Session, call: CommandCall, show: Listener | None = None) -> Result:
    """Run one call and record its result. `show` gets only the results of a script that it sources."""
    command = call.command
    with session.all_or_nothing(), explained(call), session.hosting():
        call.take_step(Outline(session))
        former = session.current_model
        result = command.body(session, call)
        if isinstance(result, Script):
            result = _run_sourced(session, result, show, call.following)
        if call.label is not None and command.makes:
            session.name(command.makes, call.label)
        text = call.span.text if call.span else ""
        line = call.span and call.span.line
        result = replace(result, command=command.name, statement=text, line=line, name=call.label)
        if command.group != "Session":
            labels = session.column_labels(of_model=command.needs != "table" and command.makes != "table")
            result = replace(result, column_labels={**labels, **result.column_labels})
        _record(session, call, result, former)
        if text and command.name not in ("help", "history", "quit"):
            session.history.append(text)
    return result


def _record(session: Session, call: CommandCall, result: Result, former: Model | None) -> None:
    """Add a result to the transcript. `former` is the model that was current before the call."""
    transcript, model, command = session.transcript, session.current_model, call.command
    if command.needs == "model":
        transcript.ancestry(model, made_from=former)
    transcript.add(result, model, "model" in (command.needs, command.makes), call.label)
    transcript.keep_only([model, *session.models.values()])


def _run_sourced(
    session: Session, script: Script, show: Listener | None, after: Sequence[CommandCall]
) -> Result:
    """Run the script that a `source` statement has read.

    The history keeps only the `source` statement, since paths inside the script are relative to it.
    """
    history = len(session.history)
    with running(session, script.path):
        try:
            calls = parse_script(session, script.source).calls
        except MlrError as error:
            error.command = error.command or "source"  # So that it keeps its place in that script.
            raise
        run_calls(session, calls, show, after)
    del session.history[history:]
    name = Path(script.source.name or "").name
    return Result(
        {"statements": len(calls)}, text=[f"Ran {counted(len(calls), 'statement')} of {name}."], figures=()
    )


@contextmanager
def explained(call: CommandCall) -> Iterator[None]:
    """Turn whatever goes wrong within this context into an `MlrError` that points at the statement."""
    try:
        if call.command.group == "Session":
            yield
        else:
            import numpy as np

            with np.errstate(all="ignore"), single_threaded_blas():
                yield
    except BrokenPipeError:
        raise
    except Exception as problem:
        error = problem if isinstance(problem, MlrError) else _unexpected(problem, call.command.name)
        if error.span is None or (call.span and not _is_within(error, call)):
            error.span = call.span
        error.command = error.command or call.command.name
        if error.message.startswith("this needs "):  # A model that refuses does not know who asked.
            error.message = error.command + error.message.removeprefix("this")
        if error is problem:
            raise
        raise error from problem


def _is_within(error: MlrError, call: CommandCall) -> bool:
    """Say whether an error may keep its place.

    It may not if it points at a node that an earlier statement left in a table or a model.
    """
    if error.command or not error.span or not call.span:
        return True
    return error.span.source is call.span.source and call.span.start <= error.span.start <= call.span.end


def _unexpected(problem: Exception, command: str) -> MlrError:
    """Make an error for users from an exception that no code foresaw."""
    if isinstance(problem, MemoryError):
        hint = 'use fewer terms or rows, or read the data in blocks: load "file" memory="500MB"'
        return MlrError("out-of-memory", f"there is not enough memory for this {command}", hint)
    if isinstance(problem, OSError):
        place = f" ({problem.filename})" if problem.filename else ""
        message = f"{command} failed: {cause_of(problem)}{place}"
        return MlrError("system", message, "see that the file or disk is there and can be used")
    message = f"{command} met a fault in mlrlang itself: {type(problem).__name__}: {problem}"
    return MlrError(
        "internal", message, "nothing was changed; run with MLRLANG_DEBUG=1 for details to report"
    )
