"""This module holds the one declaration of a command, which all the interfaces read.

Parsing, help, completion, checking and the Python methods know nothing else of a command.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mlrlang.commands.outline import ModelOutline, Outline, TableOutline
from mlrlang.commands.phrasebook.words import option_hint, value_hint
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import NOTHING, Shape
from mlrlang.errors import MlrError, Span, did_you_mean
from mlrlang.syntax.nodes import Clause, Node
from mlrlang.syntax.options import REPLACE, Option
from mlrlang.syntax.statements import mark
from mlrlang.syntax.tokens import Token
from mlrlang.syntax.values import spelled
from mlrlang.wording import listed, quote_name

if TYPE_CHECKING:
    from mlrlang.estimators.methods import Need

Body = Callable[[Session, "CommandCall"], Any]
"""A body runs a call and returns a `Result`.

That of `source` returns a `Script` for the interpreter to run.
"""

GROUPS = ("Data", "Exploring", "Models", "Inference", "Checks", "Prediction", "Output", "Session")
_LEADING_MODULES = ("loading", "shaping", "exploring", "fitting", "inference", "checks", "export", "session")
"""Their commands come first in their groups, as those that a newcomer needs."""


@dataclass(frozen=True, eq=False)
class Command:
    """A `Command` holds all that the language knows of one command."""

    name: str
    body: Body
    summary: str
    """This is one line for lists, in lower case and with no full stop."""
    example: str
    """This is a script that runs as it stands in an empty folder."""
    group: str
    help: str = ""
    """Blank lines part its paragraphs. A paragraph that starts with a space keeps its lines."""
    takes: Shape = NOTHING
    options: Sequence[Option] = ()
    aliases: Sequence[str] = ()
    needs: Literal["table", "model"] | None = None
    requires: Sequence[Need] = ()
    """A model that lacks any of these refuses the command, and says what to type instead."""
    makes: Literal["table", "model"] | None = None
    """This is what the command makes current, which `as NAME` then names."""
    writes: bool = False
    """This says whether the command can write a file. If so, it takes replace=."""
    prints: Sequence[str] = ()
    """These name its result's tables, beyond a new table's `columns` and those of a model's summary."""
    values: str = ""
    """These name its result's values, with blanks between, so that --check knows what `assert` may name.

    A new table's `rows` and `columns`, and the values of a model's summary, go without saying.
    """
    step: Callable[[Outline, CommandCall], object] | None = None
    """This checks a call against names and types alone, and updates the outline.

    See `CommandCall.take_step`.
    """
    harmless: bool = False
    """A command that neither fits nor writes may simply be run by a check, as those that make a table are."""

    @cached_property
    def option_by_name(self) -> dict[str, Option]:
        """Return its options by name, with replace= among them if it writes."""
        return {option.name: option for option in ([*self.options, REPLACE] if self.writes else self.options)}

    @property
    def paragraphs(self) -> list[str]:
        """Return the paragraphs of its help."""
        parts = filter(None, self.help.split("\n\n"))
        return [part if part.startswith(" ") else part.replace("\n", " ") for part in parts]

    @property
    def usage(self) -> str:
        """Return one line that shows how a statement of it is written."""
        return " ".join(filter(None, [self.name, self.takes.usage, "[as NAME]" if self.makes else ""]))

    @property
    def is_analysis(self) -> bool:
        """Say whether its result tells of a table or a model, as those of `export` and `assert` do not."""
        return self.group not in ("Output", "Session") or self.name in ("open", "use")

    def marked(self, tokens: Sequence[Token]) -> list[Token]:
        """Return the tokens of one of its statements, with options and keywords marked as the parser sees."""
        return mark(tokens, self.takes.form, self.option_by_name, self.takes.words)

    def read_options(self, clauses: Sequence[Clause]) -> dict[str, Any]:
        """Read the value of each option that a statement gives."""
        given = {}
        for clause in clauses:
            name = clause.key.name
            if name not in self.option_by_name:
                raise self.unknown_option(clause)
            if name in given:
                raise MlrError("bad-option", f"{name}= is given twice", "remove one of them", clause.span)
            try:
                given[name] = self.option_by_name[name].read(clause.value)
            except MlrError as error:
                error.hint = value_hint(name, spelled(clause.value)) or error.hint
                raise
        return given

    def unknown_option(self, clause: Clause, inputs: Collection[str] = ()) -> MlrError:
        """Make the error for an option that it lacks. Values may also be typed for the `inputs`."""
        name, known = clause.key.name, [*inputs, *self.option_by_name]
        hint = option_hint(self.name, self.option_by_name, name)
        hint = hint or did_you_mean(name, known, quote_name)
        if inputs:
            message = f"{name} is neither a column nor an option of {self.name}"
            return MlrError(
                "unknown-column", message, hint or f"the inputs are {listed(inputs, 12)}", clause.key.span
            )
        hint = hint or (f"its options are {listed(known, 20)}" if known else f"{self.name} takes no options")
        return MlrError("unknown-option", f"{self.name} has no option {name}", hint, clause.key.span)


@dataclass(frozen=True, eq=False)
class CommandCall:
    """A `CommandCall` is a statement that has been checked against its command's declaration.

    `call["sl"]` gives an option's value, or else its default.
    """

    command: Command
    argument: Any
    """This is what the command's shape made of the arguments."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """These are the options that the statement gave, without the defaults."""
    where: Node | None = None
    label: str | None = None
    span: Span | None = None
    """This covers the whole statement. A call from Python has none."""
    argument_span: Span | None = None
    clauses: Sequence[Clause] = ()
    """These hold each name=value as it was written."""
    following: Sequence[CommandCall] = ()
    """These are the next two statements to run, or as many as are left."""

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name, self.command.option_by_name[name].default)

    def span_of(self, option: str) -> Span | None:
        """Return the place where an option was given, or else that of the whole statement."""
        return next((clause.span for clause in self.clauses if clause.key.name == option), self.span)

    def take_step(self, outline: Outline) -> None:
        """Check this call against names and types alone, and record in the outline what it would change.

        This happens before the command runs, and in its place under --check and in an editor. A command that
        declares no `step` leaves the columns and the formula alone. Unknown columns and functions need no
        step, since `mentions` finds those from the declaration.
        """
        command = self.command
        if command.needs:
            getattr(outline, command.needs)  # This raises if there is no such table or model.
        if (model := outline.current_model) and model.method:
            model.method.require(command.name, command.requires, has_rows=not model.opened)
        if command.step:
            command.step(outline, self)
        elif command.makes == "table" and command.needs:
            outline.table = outline.table.with_fields(outline.table.fields)
        elif command.makes == "table":
            outline.table = TableOutline()
        elif command.makes == "model" and not command.needs:
            outline.model = ModelOutline()

    def typed_values(
        self, inputs: Collection[str], columns: Collection[str] = ()
    ) -> tuple[dict[str, Node], CommandCall]:
        """Part the values typed for a model's `inputs`, as in `predict x=1`, from the options.

        Return those values, and this call with the rest read as options. An input wins over an option of its
        name the first time that it is given. Other `columns` are ignored.
        """
        if self.argument.kind != "fitted":
            return {}, self
        values: dict[str, Node] = {}
        rest, ignored = [], []
        for clause in self.clauses:
            name = clause.key.name
            is_option = name in self.command.option_by_name
            spellings = [other for other in inputs if other.casefold() == name.casefold()]
            if name not in inputs and name not in columns and not is_option and len(spellings) == 1:
                name = spellings[0]
            if name in inputs and name not in values:
                values[name] = clause.value
            elif is_option:
                rest.append(clause)
            elif name in inputs:
                raise MlrError("bad-argument", f"{name} is given twice", "remove one of them", clause.span)
            elif name.casefold() in map(str.casefold, columns):
                ignored.append(clause)
            else:
                raise self.command.unknown_option(clause, inputs)
        if ignored and inputs and not values:
            message = "no value is given for any of the model's inputs"
            raise MlrError("missing-input", message, f"they are {listed(inputs, 12)}", ignored[0].span)
        return values, replace(self, given=self.command.read_options(rest), clauses=rest)


_declared: dict[str, Command] = {}


def command(name: str, **declaration: Any) -> Callable[[Body], Body]:
    """Declare the decorated function as a command. The keywords are the fields of Command."""

    def declare(body: Body) -> Body:
        _declared[name] = Command(name, body, **declaration)
        return body

    return declare


def _place(found: Command) -> tuple[int, bool, str]:
    """Return the key by which commands are sorted for help."""
    module = found.body.__module__.rpartition(".")[2]
    return GROUPS.index(found.group), module not in _LEADING_MODULES, module


@cache
def commands() -> Mapping[str, Command]:
    """Return every command by its name and aliases, in the order of `GROUPS`."""
    for path in sorted((Path(__file__).parent / "builtin").glob("[a-z]*.py")):
        import_module(f"mlrlang.commands.builtin.{path.stem}")
    ordered = sorted(_declared.values(), key=_place)
    return {name: found for found in ordered for name in (found.name, *found.aliases)}
