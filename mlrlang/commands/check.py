"""Every error of a script that shows without fitting or writing.

Tables are really loaded and shaped. A model is only a plan: its design is learned, and nothing is solved.
Whatever a failed statement would have made is taken on trust from there on, so one mistake gives one error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from glob import glob
from itertools import pairwise, zip_longest
from pathlib import Path

from mlrlang import formula as algebra
from mlrlang.commands import mentions, shapes
from mlrlang.commands.declaration import Call, Command, commands
from mlrlang.commands.interpreter import execute, explained
from mlrlang.commands.parsing import parse_call, statements_with_recovery
from mlrlang.commands.scripts import Script, running
from mlrlang.commands.session import Session, look_up
from mlrlang.data.load import load
from mlrlang.design.binding import design_for, resolved
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError, closest
from mlrlang.expressions import Dataset
from mlrlang.model.fit import eligible_rows, prepare, recipe_for
from mlrlang.model.model import Options, Recipe
from mlrlang.model.prediction.new_rows import Planned, conformed, typeable, typed_rows
from mlrlang.syntax.statements import mark
from mlrlang.syntax.tokens import Token

MOST_ERRORS = 100


@dataclass(frozen=True)
class _Table:
    dataset: Dataset | None = None
    """None when nothing is known of it."""
    trusted: tuple[str, ...] = ()
    """The columns that failed statements would have made."""
    split_failed: bool = False

    @property
    def columns(self) -> list[str] | None:
        return None if self.dataset is None else [*self.dataset.fields, *self.trusted]

    def dataset_for(self, call: Call) -> Dataset | None:
        """None unless it really has every column that the call mentions."""
        fields = self.dataset.fields if self.dataset and self.trusted else None
        lacking = (error for node in mentions.expressions(call) for error in mentions.mistakes(node, fields))
        return None if fields and any(lacking) else self.dataset


@dataclass(frozen=True)
class _Plan:
    formula: algebra.Formula | None = None
    table: _Table = _Table()
    reader: Planned | None = None
    """None unless its inputs are certain, which after a search they are not."""
    searched: bool = False


@dataclass(frozen=True)
class _Unsolved:
    spec: Spec
    options: Options
    recipe: Recipe


def check(scripts: Sequence[Script]) -> list[MlrError]:
    checker = _Checker()
    for script in scripts:
        checker.script(script)
    return checker.errors[:MOST_ERRORS]


class _Checker:
    def __init__(self) -> None:
        self.session = Session()
        self.errors: list[MlrError] = []
        self.table = _Table()
        self.plan = _Plan()
        self.made: set[str | None] = {None}
        """Which of a table and a model there are by now."""
        self.named: dict[str, _Table | _Plan] = {}
        self.written: set[Path] = set()

    def script(self, script: Script) -> None:
        with running(self.session, script.path):
            try:
                for tokens in statements_with_recovery(script.source):
                    if len(self.errors) < MOST_ERRORS:
                        self.statement(tokens)
            except MlrError as error:
                self.errors.append(error)

    def statement(self, tokens: list[Token]) -> None:
        word = tokens[0].text
        command = commands().get(word if word in commands() else closest(word, commands()) or "")
        try:
            call = parse_call(tokens)
            with explained(call):
                errors = list(self.unknown_names(call))
                if not errors:
                    self.follow(call)
        except MlrError as error:
            errors = [error]
        self.errors += errors
        if command is None:
            return
        for error_found in errors if word in commands() else ():
            error_found.command = error_found.command or command.name
        if errors:
            self.trust(command, tokens)
        self.made |= {command.needs, command.makes}
        for keyword, name in pairwise(mark(tokens, command.takes.form)) if command.makes else ():
            if keyword.type == "AS":
                self.named[name.unquoted] = self.table if command.makes == "table" else self.plan

    def trust(self, command: Command, tokens: list[Token]) -> None:
        """It works from tokens, since the statement may not have parsed."""
        if command.name == "source" or (command.makes == "table" and not command.needs):
            self.table = _Table()
        if command.name == "source":
            self.plan, self.made = _Plan(), {None, "table", "model"}
        elif command.name == "split":
            self.table = replace(self.table, split_failed=True)
        elif command.makes == "model":
            self.plan = _Plan(None, self.table if command.needs else _Table())
        elif isinstance(command.takes, shapes.Assignments):
            made = (name.unquoted for name, sign in pairwise(tokens) if sign.type == "EQUALS")
            self.table = replace(self.table, trusted=(*self.table.trusted, *made))

    def unknown_names(self, call: Call) -> Iterator[MlrError]:
        """The mistakes of which one statement can have several."""
        shape, columns = call.command.takes, self.table.columns
        if columns is not None and call.command.needs != "table" and "model" in self.made:
            fitted = self.plan.table.columns
            columns = None if fitted is None else columns + fitted
        # The columns that predict copies through belong to the new rows.
        known = None if columns is None or isinstance(shape, shapes.NewRows) else dict.fromkeys(columns)
        for node, made in zip_longest(mentions.expressions(call), mentions.new_columns(call)):
            yield from mentions.mistakes(node, known)
            if known is not None and made:
                known[made] = None
        for name in call.argument if isinstance(shape, shapes.Names) and "models" in shape.offers else ():
            try:
                look_up(name.name, self.of_kind(_Plan), "model", name.span)
            except MlrError as error:
                yield error

    def of_kind(self, kind: type) -> dict[str, _Table | _Plan]:
        return {name: found for name, found in self.named.items() if isinstance(found, kind)}

    def follow(self, call: Call) -> None:
        """Does as much of the statement as neither fits nor writes."""
        command, session = call.command, self.session
        session.current_table, session.current_model = self.table.dataset, None
        if command.needs and command.needs not in self.made:
            getattr(session, command.needs)
        to_come = self.reads_a_file_to_come(call)
        dataset = self.table.dataset_for(call)
        if command.check and (dataset or command.needs != "table"):
            command.check(session, call)
        if command.makes == "table":
            self.table = self.shaped(call, runs=bool(dataset) if command.needs else not to_come)
        elif command.makes == "model" and command.takes.form == "formula":
            self.plan = self.planned(call, dataset)
        elif command.makes == "model" and not command.needs:
            if not to_come:
                execute(session, call)
            self.plan = _Plan() if to_come else _Plan(session.model.formula, reader=session.model)
        elif command.name == "select":
            self.plan = replace(self.plan, reader=None, searched=True)
        elif isinstance(command.takes, shapes.NewRows) and not to_come:
            self.prediction(call)
        elif command.name == "use":
            found = look_up(call.argument, self.named, "table or model", call.argument_span)
            self.table, self.plan = (found, self.plan) if isinstance(found, _Table) else (self.table, found)
        elif command.name == "source" and to_come:
            self.trust(command, [])
        elif command.name == "source":
            self.script(command.body(session, call))
        elif command.name == "help":
            execute(session, call)

    def reads_a_file_to_come(self, call: Call) -> bool:
        """Whether the script itself writes the call's file first. Notes the files that it writes."""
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
        is_there = path.exists() or glob(str(path), recursive=True)  # noqa: PTH207
        if isinstance(call.command.takes, shapes.NewRows) and not is_there:
            raise MlrError(
                "missing-file", f"no file named {name}", "check its name and folder", call.argument_span
            )
        return False

    def shaped(self, call: Call, runs: bool) -> _Table:
        former = self.table if call.command.needs else _Table()
        if not runs:
            return replace(former, trusted=(*former.trusted, *mentions.new_columns(call)))
        execute(self.session, call)
        return replace(former, dataset=self.session.table)

    def planned(self, call: Call, dataset: Dataset | None) -> _Plan:
        """What `fit` or `update` does, up to the design."""
        tree, former, updates = call.argument, self.plan.formula, call.command.needs == "model"
        if dataset is None or (updates and not former):
            algebra.expand(tree)
            return _Plan(None, self.table)
        if updates and former:
            tree = algebra.update(former, resolved(tree, {*former.variables, *dataset.fields})).tree
        bound, options = prepare(dataset, tree, Options(call.where, **call.given))
        design, _ = design_for(bound, eligible_rows(dataset, options), options.weights, options.cluster)
        if self.table.trusted and algebra.has_dot(tree):
            return _Plan(None, self.table)
        searched = updates and self.plan.searched
        reader = _Unsolved(design.spec, options, recipe_for(dataset, design))
        return _Plan(design.spec.formula, self.table, None if searched else reader, searched)

    def prediction(self, call: Call) -> None:
        (kind, name), table, reader = call.argument, self.plan.table, self.plan.reader
        if kind == "name":
            found = look_up(name, self.of_kind(_Table), "table", call.argument_span)
            if reader and isinstance(found, _Table) and found.dataset and not found.trusted:
                conformed(reader, found.dataset.rows, [column.name for column in call["id"]])
        elif kind == "file" and reader:
            loaded = load(self.session.file(name, "data"), like=reader.recipe.reading)[0]
            conformed(reader, Dataset(loaded).rows, [column.name for column in call["id"]])
        elif kind == "fitted" and reader and not table.trusted:
            if values := call.typed_values(typeable(reader), reader.recipe.columns)[0]:
                conformed(reader, typed_rows(reader, values))
        elif table.dataset is None:
            return
        elif kind in ("test", "validation") and not (getattr(table.dataset, kind) or table.split_failed):
            hint = f"hold some out before the fit: split {kind}=0.2"
            raise MlrError("no-rows", f"this model is fitted with no {kind} rows held out", hint)
        elif kind == "fitted":
            # Values may be typed for a column at any stage of its derivation.
            steps = [step.name for step in table.dataset.rows.steps]
            columns = list(dict.fromkeys([*(table.columns or ()), *table.dataset.table.fields, *steps]))
            formula = None if steps else self.plan.formula
            call.typed_values(formula.variables if formula else columns, columns)
