"""Every error of a script that shows without fitting or writing.

Tables are really loaded and shaped. A model is only a plan: its formula and its design. Whatever a failed
statement would have made is taken on trust from there on, so that one mistake gives one error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from glob import iglob
from itertools import pairwise, zip_longest
from pathlib import Path

from mlrlang import formula as algebra
from mlrlang.commands import mentions, shapes
from mlrlang.commands.declaration import Call, Command, commands
from mlrlang.commands.interpreter import execute, explained
from mlrlang.commands.parsing import parse_call, statements
from mlrlang.commands.scripts import Script, running
from mlrlang.commands.session import Session, look_up
from mlrlang.design.binding import design_for, resolved
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset
from mlrlang.model.fit import eligible_rows, prepare
from mlrlang.model.model import Options
from mlrlang.syntax.statements import mark
from mlrlang.syntax.tokens import Token

MOST_ERRORS = 100


@dataclass(frozen=True)
class _Table:
    dataset: Dataset | None = None
    """None when nothing is known of it."""
    trusted: frozenset[str] = frozenset()
    """The columns that failed statements would have made."""
    split_failed: bool = False

    @property
    def columns(self) -> list[str] | None:
        return None if self.dataset is None else [*self.dataset.fields, *self.trusted]


@dataclass(frozen=True)
class _Plan:
    formula: algebra.Formula | None = None
    table: _Table = _Table()


def check(scripts: Sequence[Script]) -> list[MlrError]:
    checker = _Checker()
    for script in scripts:
        checker.script(script)
    return checker.errors[:MOST_ERRORS]


class _Checker:
    def __init__(self) -> None:
        self.session = Session()
        self.errors: list[MlrError] = []
        self.table: _Table | None = None
        self.plan: _Plan | None = None
        self.named: dict[str, _Table | _Plan] = {}
        self.written: set[Path] = set()

    def script(self, script: Script) -> None:
        with running(self.session, script.path):
            try:
                for tokens in statements(script.source):
                    if len(self.errors) < MOST_ERRORS:
                        self.statement(tokens)
            except MlrError as error:
                self.errors.append(error)

    def statement(self, tokens: list[Token]) -> None:
        before, call = len(self.errors), None
        try:
            call = parse_call(tokens)
            with explained(call):
                self.errors += self.mistakes(call)
                if len(self.errors) == before:
                    self.act(call)
        except MlrError as error:
            self.errors.append(error)
        if command := commands().get(tokens[0].text):
            for error_found in self.errors[before:]:
                error_found.command = error_found.command or command.name
            if len(self.errors) > before:
                self.trust(command, tokens)
            made = self.table if command.makes == "table" else self.plan
            if command.makes and made and (label := _label(command, tokens)):
                self.named[label] = made

    def trust(self, command: Command, tokens: list[Token]) -> None:
        if command.makes == "model" and (self.plan is None or command.takes.form == "formula"):
            self.plan = _Plan(None, self.table or _Table())
        elif command.makes == "table" and (command.needs is None or self.table is None):
            self.table = _Table()
        elif self.table and command.name == "split":
            self.table = replace(self.table, split_failed=True)
        elif self.table and isinstance(command.takes, shapes.Assignments):
            pairs = pairwise(tokens)
            made = {name.unquoted for name, sign in pairs if sign.type == "EQUALS"}
            self.table = replace(self.table, trusted=self.table.trusted | made)
        elif command.name == "source":
            self.table, self.plan = self.table or _Table(), self.plan or _Plan()

    def mistakes(self, call: Call) -> Iterator[MlrError]:
        """Those of which a statement can have several."""
        columns = self.table.columns if self.table else None
        if columns is not None and call.command.needs != "table" and self.plan:
            fitted = self.plan.table.columns
            columns = None if fitted is None else columns + fitted
        # The columns that predict copies through belong to the new rows.
        unknown = columns is None or isinstance(call.command.takes, shapes.NewRows)
        known = None if unknown else dict.fromkeys(columns or ())
        for node, made in zip_longest(mentions.expressions(call), mentions.new_columns(call)):
            yield from mentions.mistakes(node, known)
            if known is not None and made:
                known[made] = None
        if "models" in call.command.takes.offers and isinstance(call.command.takes, shapes.Names):
            for name in call.argument:
                try:
                    look_up(name.name, self.of_kind(_Plan), "model", name.span)
                except MlrError as error:
                    yield error

    def of_kind(self, kind: type) -> dict[str, _Table | _Plan]:
        return {name: found for name, found in self.named.items() if isinstance(found, kind)}

    def act(self, call: Call) -> None:
        command, session = call.command, self.session
        session.current_table = self.table.dataset if self.table else None
        if command.needs and (self.table if command.needs == "table" else self.plan) is None:
            try:
                getattr(session, command.needs)
            finally:  # Once is enough to say so.
                self.table = self.table or _Table()
                self.plan = self.plan or (_Plan() if command.needs == "model" else None)
        will_exist = self.files(call)
        trusting = self.table is not None and (self.table.dataset is None or self.uses_trusted(call))
        known = self.table if self.table and command.needs else _Table()
        if command.makes == "table" and (will_exist or (command.needs and trusting)):
            self.table = replace(known, trusted=known.trusted.union(mentions.new_columns(call)))
        elif command.makes == "table":
            execute(session, call)
            self.table = replace(known, dataset=session.table)
        elif command.makes == "model" and command.takes.form == "formula":
            self.plan = _Plan(self.planned(call, trusting), self.table or _Table())
        elif command.makes == "model" and not command.needs:
            self.plan = _Plan(None if will_exist else command.body(session, call) and session.model.formula)
            session.current_model = None
        elif command.name == "use":
            found = look_up(call.argument, self.named, "table or model", call.argument_span)
            self.table, self.plan = (found, self.plan) if isinstance(found, _Table) else (self.table, found)
        elif command.name == "source" and not will_exist:
            self.script(command.body(session, call))
        elif command.name == "source":
            self.table, self.plan = _Table(), _Plan()
        elif command.name == "help":
            command.body(session, call)
        elif isinstance(command.takes, shapes.NewRows):
            self.prediction(call)
        if command.check and not (trusting and any(mentions.expressions(call))):
            command.check(session, call)

    def uses_trusted(self, call: Call) -> bool:
        columns = self.table.dataset.fields if self.table and self.table.dataset else {}
        trusted = self.table and self.table.trusted
        return bool(trusted) and any(
            any(mentions.mistakes(node, columns)) for node in mentions.expressions(call)
        )

    def files(self, call: Call) -> bool:
        """Whether the call reads a file that the script writes first."""
        if (name := mentions.file_named(call)) is None:
            return False
        if call.command.writes:
            path = self.session.file(name, "write", call["replace"])
            if not path.parent.is_dir():
                raise MlrError(
                    "cannot-write", f"there is no folder {path.parent}", "make it, or choose another"
                )
            self.written.add(path.resolve())
            return False
        path = self.session.file(name, "read" if isinstance(call.command.takes, shapes.File) else "data")
        if any(other == path.resolve() or other.match(str(path.absolute())) for other in self.written):
            return True
        if isinstance(call.command.takes, shapes.NewRows) and not (path.exists() or any(iglob(str(path)))):  # noqa: PTH207
            raise MlrError(
                "missing-file", f"no file named {name}", "check its name and folder", call.argument_span
            )
        return False

    def planned(self, call: Call, trusting: bool) -> algebra.Formula | None:
        """What `fit` or `update` does, up to the design."""
        tree, dataset = call.argument, self.session.current_table
        former = self.plan and self.plan.formula
        if dataset is None or trusting or (call.command.needs == "model" and not former):
            algebra.expand(tree)
            return None
        if former and call.command.needs == "model":
            tree = algebra.update(former, resolved(tree, {*former.variables, *dataset.fields})).tree
        bound, options = prepare(dataset, tree, Options(call.where, **call.given))
        design, _ = design_for(bound, eligible_rows(dataset, options), options.weights, options.cluster)
        return design.spec.formula

    def prediction(self, call: Call) -> None:
        table = self.plan.table if self.plan else _Table()
        kind, name = call.argument
        if kind == "name":
            look_up(name, self.of_kind(_Table), "table", call.argument_span)
        elif kind in ("test", "validation") and table.dataset:
            if getattr(table.dataset, kind) is None and not table.split_failed:
                hint = f"hold some out before the fit: split {kind}=0.2"
                raise MlrError("no-rows", f"this model is fitted with no {kind} rows held out", hint)
        elif table.dataset and table.columns:
            steps = table.dataset.rows.steps
            columns = [*table.columns, *table.dataset.table.fields, *(step.name for step in steps)]
            formula = None if steps or not self.plan else self.plan.formula
            call.typed_values(formula.variables if formula else list(dict.fromkeys(columns)), columns)


def _label(command: Command, tokens: list[Token]) -> str | None:
    """From the tokens, so that a statement that cannot be parsed still leaves its name."""
    marked = mark(tokens, command.takes.form)
    pairs = pairwise(marked)
    return next((name.unquoted for word, name in pairs if word.type == "AS"), None)
