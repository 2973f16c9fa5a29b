"""The %%mlr cell magic, which `%load_ext mlrlang` adds."""

from __future__ import annotations

from typing import Any

from mlrlang.api.interpreter import Interpreter
from mlrlang.errors import MlrError
from mlrlang.render import render_error


def load_ipython_extension(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.display import display

    interpreter = Interpreter()

    def mlr(line: str, cell: str) -> None:
        """Runs the cell as mlrlang. `%%mlr frame` first makes that Python variable the current table."""
        names = line.split()
        if unknown := [name for name in names if name not in shell.user_ns]:
            raise UsageError(f"no Python variable is named {unknown[0]}")
        try:
            for name in names:
                interpreter.use(shell.user_ns[name], name)
            interpreter.run(cell, display)
        except MlrError as error:
            # IPython prints a UsageError without a traceback, and still stops a run of all cells.
            raise UsageError(render_error(error).removeprefix("error: ")) from None

    shell.register_magic_function(mlr, "cell")
