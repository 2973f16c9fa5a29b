"""This module is the Jupyter kernel. `mlrlang --install-kernel` tells Jupyter to start it."""

from __future__ import annotations

import json
import sys
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel
from jupyter_client.kernelspec import KernelSpecManager

from mlrlang import __version__
from mlrlang.commands import interpreter
from mlrlang.commands.session import Session
from mlrlang.editors.document import outline_at
from mlrlang.editors.hover import help_at
from mlrlang.errors import MlrError, Source
from mlrlang.render import render, render_error
from mlrlang.repl.completion import suggestions
from mlrlang.repl.console import GREETING, STOPPED
from mlrlang.repl.place import goes_on
from mlrlang.result import Result

_FORMATS = {"text/plain": "text", "text/html": "html", "text/markdown": "markdown"}


class MlrKernel(Kernel):
    """An `MlrKernel` runs a notebook's cells as statements of one session."""

    implementation = "mlrlang"
    implementation_version = __version__
    banner = GREETING
    language_info = {  # noqa: RUF012
        "name": "mlr",
        "version": __version__,
        "mimetype": "text/x-mlr",
        "file_extension": ".mlr",
        "pygments_lexer": "mlr",
        "codemirror_mode": "r",
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.work = Session()

    async def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> dict[str, Any]:
        """Runs a cell up to its first error, showing each result as it is made."""
        try:
            interpreter.run(self.work, code, (lambda _: None) if silent else self._show)
        except MlrError as error:
            return self._failed(error.code, error.message, render_error(error, width=100, color=True))
        except KeyboardInterrupt:
            return self._failed("interrupted", "stopped", STOPPED)
        return {
            "status": "ok",
            "execution_count": self.execution_count,
            "payload": [],
            "user_expressions": {},
        }

    def _show(self, result: Result) -> None:
        """Display a result.

        Each plot goes as a picture of its own, so that Quarto can number and print it.
        """
        if render(words := replace(result, plots=())):
            self._display({kind: render(words, name, width=100) for kind, name in _FORMATS.items()})
        for plot in result.plots:
            from mlrlang.render.figure import plot_image

            self._display(
                {"image/png": b64encode(plot_image(plot, "png")[0]).decode(), "text/plain": plot.title}
            )

    def _display(self, data: dict[str, str]) -> None:
        self.send_response(self.iopub_socket, "display_data", {"data": data, "metadata": {}})

    def _failed(self, code: str, message: str, shown: str) -> dict[str, Any]:
        error = {"ename": code, "evalue": message, "traceback": shown.split("\n")}
        self.send_response(self.iopub_socket, "error", error)
        return {"status": "error", "execution_count": self.execution_count, **error}

    async def do_complete(self, code: str, cursor_pos: int) -> dict[str, Any]:
        """Offers what the REPL would, knowing also the cell's earlier statements, which have yet to run."""
        outline, start = outline_at(code, cursor_pos, after=self.work)
        found = suggestions(outline, code[start:cursor_pos])
        return {
            "status": "ok",
            "matches": [suggestion.text for suggestion in found],
            "cursor_start": cursor_pos - (found[0].replaces if found else 0),
            "cursor_end": cursor_pos,
            "metadata": {},
        }

    async def do_inspect(self, code: str, cursor_pos: int, *_: Any, **__: Any) -> dict[str, Any]:
        """Gives help on the word under the cursor."""
        outline, start = outline_at(code, cursor_pos, after=self.work)
        found = help_at(outline, Source(code), cursor_pos, start)
        data = {"text/plain": render(found[0])} if found else {}
        return {"status": "ok", "found": bool(found), "data": data, "metadata": {}}

    async def do_is_complete(self, code: str) -> dict[str, Any]:
        """Tells a console whether Enter should run the text or go on to another line."""
        return {"status": "incomplete", "indent": "  "} if goes_on(code) else {"status": "complete"}


def install() -> str:
    """Register the kernel for this user and this Python, and gives the folder where it went."""
    spec = {
        "argv": [sys.executable, "-m", "mlrlang.editors.kernel", "-f", "{connection_file}"],
        "display_name": "mlrlang",
        "language": "mlr",
    }
    with TemporaryDirectory() as folder:
        Path(folder, "kernel.json").write_text(json.dumps(spec, indent=1), encoding="utf-8")
        return KernelSpecManager().install_kernel_spec(folder, "mlrlang", user=True)


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=MlrKernel)
