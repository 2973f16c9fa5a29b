"""This module holds the %%mlr cell magic, which `%load_ext mlrlang` adds."""

from __future__ import annotations

from typing import Any

from mlrlang.api.interpreter import Interpreter
from mlrlang.api.result import Result
from mlrlang.errors import MlrError, Source
from mlrlang.render import render_error
from mlrlang.syntax.grammar import scan


def load_ipython_extension(shell: Any) -> None:
    """Add the magic to an IPython shell. All its cells share one interpreter."""
    from IPython.core.error import UsageError
    from IPython.display import display

    interpreter, variables = Interpreter(), shell.user_ns

    def show(result: Result) -> None:
        display(result)
        if result.name is not None and result.name.isidentifier():
            try:
                variables[result.name] = interpreter[result.name]
            except MlrError as error:  # A table that is read in blocks would not fit.
                print(f"The variable {result.name} is not set: {error.message}.")

    def mlr(line: str, cell: str) -> None:
        """Run the cell as mlrlang, where `$name` reads a Python variable and `as NAME` sets one.

        `%%mlr frame` first makes that variable the current table.
        """
        names = line.split()
        if unknown := [name for name in names if name not in variables]:
            raise UsageError(f"no Python variable is named {unknown[0]}")
        try:
            for name in names:
                interpreter.use(variables[name], name)
            read = {token.text[1:] for token in scan(Source(cell)) if token.type == "PARAMETER"}
            interpreter.run(cell, show, {name: variables[name] for name in read if name in variables})
        except MlrError as error:
            # IPython prints a UsageError without a traceback, and still stops a run of all cells.
            raise UsageError(render_error(error).removeprefix("error: ")) from None

    shell.register_magic_function(mlr, "cell")
