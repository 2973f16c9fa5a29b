"""This module finds the errors of a script that show without fitting or writing.

It takes each command's step in turn. A rehearsal, which is what --check does, really loads and shapes the
tables. For an editor only the first rows of files are read. Whatever a failed statement would have made is
taken on trust from there on, so one mistake gives one error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from mlrlang.commands import mentions, shapes
from mlrlang.commands.declaration import Command, CommandCall, commands
from mlrlang.commands.interpreter import explained
from mlrlang.commands.outline import ModelOutline, Outline, Purpose, TableOutline
from mlrlang.commands.parsing import declared_by, parse_call, statements_with_recovery
from mlrlang.commands.pipes import PIPE
from mlrlang.commands.scripts import Script, running
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError, closest
from mlrlang.syntax.statements import mark
from mlrlang.syntax.tokens import Token

MOST_ERRORS = 100


def check(scripts: Sequence[Script], session: Session | None = None) -> list[MlrError]:
    """Rehearse the scripts, and return the errors found."""
    checker = Checker(session or Session(), "rehearse")
    for script in scripts:
        checker.script(script)
    try:
        checker.session.parameters.refuse_unknown()
    except MlrError as error:
        checker.errors.append(error)
    return checker.errors[:MOST_ERRORS]


class Checker:
    """A `Checker` follows scripts in outline and gathers their errors, with its session as a scratch pad."""

    def __init__(self, session: Session, purpose: Purpose) -> None:
        self.session, self.outline = session, Outline(session, purpose)
        self.errors: list[MlrError] = []

    def script(self, script: Script) -> None:
        """Follow each statement of a script."""
        with running(self.session, script.path):
            try:
                for tokens in statements_with_recovery(script.source):
                    if len(self.errors) < MOST_ERRORS:
                        self.statement(tokens)
            except MlrError as error:
                self.errors.append(error)

    def statement(self, tokens: list[Token]) -> None:
        """Follow one statement, as far as it can be understood."""
        outline, word = self.outline, tokens[0].text
        command = commands().get(word if word in commands() else closest(word, commands()) or "")
        try:
            call = parse_call(tokens, self.session.parameters)
            self.session.parameters = declared_by(call, self.session.parameters)
            with explained(call):
                errors = list(self._unknown_names(call))
                if not errors:
                    self._follow(call)
        except MlrError as error:
            errors = [error]
        # A parameter that lacks a value is an error once, where it is declared, and to an editor not at all.
        is_told = word == "param" and outline.purpose == "rehearse"
        self.errors += [found for found in errors if found.code != "missing-parameter" or is_told]
        if command is None:
            return
        if word in commands():
            for found in errors:
                found.command = found.command or command.name
        if errors:
            self._trust(command, tokens)
        if outline.to_print is not None:
            outline.to_print |= set(command.prints)
            if command.makes == "table":
                outline.to_print |= {"columns"}
        for keyword, name in pairwise(mark(tokens, command.takes.form)):
            if command.makes and keyword.type == "AS":
                outline.name(command.makes, name.unquoted)

    def _unknown_names(self, call: CommandCall) -> Iterator[MlrError]:
        """Yield every unknown column, function and model of a call, since it may have several."""
        outline, shape = self.outline, call.command.takes
        yield from mentions.mistakes_in(call, outline)
        if not (isinstance(shape, shapes.Names) and "models" in shape.offers):
            return
        for name in call.argument:
            try:
                outline.named_model(name.name, name.span)
            except MlrError as error:
                yield error

    def _follow(self, call: CommandCall) -> None:
        """Take the command's step, and also runs it if that neither fits nor writes."""
        command, outline, session = call.command, self.outline, self.session
        session.current_table = outline.table.dataset if outline.current_table else None
        session.tables = {name: found.dataset for name, found in outline.tables.items() if found.dataset}
        session.current_model = None
        name = mentions.file_named(call)
        if name and command.writes:
            self._note_file(name, call)
        is_at_hand = self._is_at_hand(call)
        for condition in mentions.conditions(call):
            mentions.field_of(condition, outline, outline.table.fields if outline.current_table else None)
        call.take_step(outline)
        if not is_at_hand and command.name == "source":
            self._trust(command, [])
        elif is_at_hand and (command.makes == "table" or command.harmless):
            self._run(call)

    def _is_at_hand(self, call: CommandCall) -> bool:
        """Say whether every table and file that a call would read is really there to be read."""
        command, outline, session = call.command, self.outline, self.session
        name = mentions.file_named(call)
        if name == PIPE and command.harmless:  # `open` and `source` take no pipe, and running them says so.
            return True
        if name and not command.writes and outline.is_to_come(name):
            return False
        if command.needs and outline.purpose == "edit":
            return False
        if command.needs == "table" and session.current_table is None:
            return False
        if "tables" in command.takes.offers and len(session.tables) < len(outline.tables):
            return False
        # The groups or times to hold out may be those of the model, which is not fitted here.
        return not (command.name == "split" and "holdout" in call.given and outline.current_model)

    def _run(self, call: CommandCall) -> None:
        outline, session = self.outline, self.session
        made = call.command.body(session, call)
        if isinstance(made, Script):
            self.script(made)
        elif call.command.makes is None and outline.to_print is not None:
            outline.to_print |= set(made.tables)
        elif call.command.makes == "model":
            outline.model = ModelOutline.of(session.model)
        elif call.command.makes == "table":
            outline_of = TableOutline.of if outline.purpose == "rehearse" else TableOutline.glimpsed
            outline.table = outline_of(session.table)

    def _note_file(self, name: str, call: CommandCall) -> None:
        """Check that a call could write its file, and record that later statements may read it."""
        if name == PIPE and call.command.name == "export":
            return
        path = self.session.file(name, "write", call["replace"])
        if not path.parent.is_dir():
            raise MlrError("cannot-write", f"there is no folder {path.parent}", "make it, or choose another")
        self.outline.to_write |= {path.resolve()}

    def _trust_parameters(self, tokens: list[Token]) -> None:
        """Take the parameters of a failed `param` as declared, though without values."""
        named = [
            token.text for before, token in pairwise(tokens) if before is tokens[0] or before.type == "COMMA"
        ]
        parameters = self.session.parameters
        self.session.parameters = replace(
            parameters, declared={**parameters.declared, **dict.fromkeys(named)}
        )

    def _trust(self, command: Command, tokens: list[Token]) -> None:
        """Take on trust whatever a failed statement would have made.

        This works from the tokens, since the statement may not have parsed.
        """
        outline = self.outline
        if command.name == "source":
            outline.table, outline.model = TableOutline(), ModelOutline()
            outline.to_print = None
        if isinstance(command.takes, shapes.Declarations):
            self._trust_parameters(tokens)
        if outline.current_table is None and command.needs:
            outline.table = TableOutline()
        if command.makes == "model" or (command.needs == "model" and outline.current_model is None):
            outline.model = ModelOutline(None, outline.table if command.needs else TableOutline())
        if command.makes == "table" and not (command.needs and "tables" not in command.takes.offers):
            outline.table = TableOutline()
        elif command.makes == "table" and outline.table.fields is not None:
            made = [name.unquoted for name, sign in pairwise(tokens) if sign.type == "EQUALS"]
            if isinstance(command.takes, shapes.Assignments):
                outline.table = outline.table.with_fields({**outline.table.fields, **dict.fromkeys(made)})
            elif command.name == "split":
                outline.table = replace(outline.table, dataset=None, split_since=True)
