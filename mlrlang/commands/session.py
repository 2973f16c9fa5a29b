"""This module holds all that statements share: tables, models, past results and access to files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mlrlang.commands.parameters import Parameters
from mlrlang.commands.pipes import PIPE, Pipes
from mlrlang.commands.transcript import Transcript
from mlrlang.commands.workspace import Workspace
from mlrlang.errors import MlrError
from mlrlang.result import Result

if TYPE_CHECKING:
    from mlrlang.data.load import Loaded
    from mlrlang.expressions import Dataset, Rows
    from mlrlang.model.model import Model
    from mlrlang.model.prediction.forecast import Forecast


class Session(Workspace["Dataset", "Model"]):
    """A `Session` holds the state that commands read and change.

    A command assigns to `table` or `model`. The interpreter undoes that if the command then fails.
    """

    def __init__(self, table: Dataset | None = None, model: Model | None = None, files: bool = True) -> None:
        super().__init__(table, model)
        self.files = files
        self.functions: Mapping[str, Callable[..., Any]] = {}
        """Expressions may call these functions of the embedding program."""
        self.parameters = Parameters()
        self.pipes = Pipes()
        self.scripts: tuple[Path, ...] = ()
        """These scripts are now running, outermost first."""
        self.loaded: tuple[Path, ...] = ()
        self.transcript = Transcript()
        self.predicted: tuple[Model, Forecast | tuple[Rows, Result] | str] | None = None
        """For its plot, this holds the last `predict`'s model, and its output or which rows it scored."""
        self.history: list[str] = []
        self.finished = False

    def hosting(self) -> AbstractContextManager[None]:
        """Return a context in which expressions can call `functions`."""
        if not self.functions:
            return nullcontext()
        from mlrlang.expressions.host import hosting

        return hosting(self.functions)

    def label(self, labels: Mapping[str, str]) -> None:
        """Label columns of the current table, and of the models that were fitted to the same loaded rows."""
        table = self.current_table = self.current_table and self.current_table.labelled(labels)
        changed = {}
        for model in filter(None, {self.current_model, *self.models.values()}):
            if model.training is None or (table and model.training.lineage.dataset.table is table.table):
                merged = {name: label for name, label in {**model.recipe.labels, **labels}.items() if label}
                changed[model] = replace(model, recipe=replace(model.recipe, labels=merged))
                self.transcript.same_model(model, changed[model])
        self.models = {name: changed.get(model, model) for name, model in self.models.items()}
        self.current_model = self.current_model and changed.get(self.current_model, self.current_model)

    def column_labels(self, of_model: bool = True) -> dict[str, str]:
        """Return the current table's labels, overridden by the current model's if `of_model` is true."""
        table, model = self.current_table, self.current_model if of_model else None
        labels = {**(table.labels if table else {}), **(model.recipe.labels if model else {})}
        if not labels:
            return {}
        # So that a label for `age` is not put into `age group`.
        names = [*(table.fields if table else ()), *(model.recipe.known if model else ())]
        return {name: name for name in names if not name.isidentifier()} | labels

    @property
    def results(self) -> list[Result]:
        """Return the results so far, with their long tables cut short."""
        return [entry.result for entry in self.transcript.entries]

    def printed(self) -> dict[str, Result]:
        """Find the last result with each table that `export` can write. Other models' do not count."""
        return self.transcript.tables_for(self.current_model)

    def file(self, name: str, use: Literal["read", "data", "write"] = "read", replace: bool = False) -> Path:
        """Return the path for a file's name. No command may reach a file in any other way.

        A file (or pattern of files) read as `data` is remembered, and like a running script is only written
        over with `replace`.
        """
        if not self.files:
            raise MlrError("files-off", "files cannot be read or written here", "work with the tables given")
        if name == PIPE:
            message = "- stands for a pipe, which only load, predict and export take"
            raise MlrError("no-pipe", message, 'name a file, or write "./-" for one that is so called')
        if "\0" in name:
            raise MlrError("bad-path", "a file's name cannot hold a null character", "type the name again")
        # Path.expanduser raises for a name such as "~lock.csv", which is no user's home.
        path = Path(os.path.expanduser(name))  # noqa: PTH111
        if self.scripts:
            path = self.scripts[-1].parent / path
        if use == "data" and path.absolute() not in self.loaded:
            self.loaded += (path.absolute(),)
        if use == "write" and not replace:
            for paths, what in ((self.scripts, "the running script"), (self.loaded, "loaded as data")):
                if any(_covers(guarded, path) for guarded in paths):
                    hint = "choose another name, or add replace=yes to write over it"
                    raise MlrError("would-replace", f"{name} is {what}", hint)
        return path

    def read_table(self, name: str, like: Mapping[str, Any] | None = None, **options: Any) -> Loaded:
        """Load the file of this name, or standard input for "-". `like` is how an earlier table was read."""
        from mlrlang.data.load import load, load_stream

        if "query" in options:
            options["bindings"] = self.parameters.scalars()
        if name == PIPE:
            return load_stream(self.pipes.take_input(), like=like, **options)
        path = self.file(name, "data")
        return load(path.absolute() if str(path) == PIPE else path, like, **options)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Put the session back as it was if anything within this context fails."""
        before = dict(vars(self))
        entries, history = len(self.transcript.entries), len(self.history)
        exportable = self.transcript.exportable
        try:
            yield
        except BaseException:
            vars(self).update(before)
            del self.transcript.entries[entries:], self.history[history:]
            self.transcript.exportable = exportable
            raise


def same_file(first: Path, second: Path) -> bool:
    """Say whether both paths lead to one file that exists."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _covers(pattern: Path, path: Path) -> bool:
    """Say whether a path is the file that a pattern names, or one of those that it matches."""
    from glob import iglob

    matches = map(Path, iglob(str(pattern), recursive=True))  # noqa: PTH207
    return same_file(pattern, path) or any(same_file(match, path) for match in matches)
