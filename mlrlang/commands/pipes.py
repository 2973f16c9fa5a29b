"""This module holds standard input and output, which a script names as the file "-"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import BinaryIO

from mlrlang.errors import MlrError

PIPE = "-"


@dataclass
class Pipes:
    """`Pipes` holds the streams that a session may use. Only the command line gives it any."""

    input: BinaryIO | None = None
    output: BinaryIO | None = None
    no_input: str = "only the mlrlang command reads standard input"
    """This says why there is no input, if there is none."""
    passed_on: int | None = None
    """This counts the predictions written as their rows came, ahead of the `export` that asks for them."""

    def take_input(self) -> BinaryIO:
        """Hand over standard input, which can be read only once."""
        if self.input is None:
            hint = "name a file, or pipe data to a script: cat new.csv | mlrlang job.mlr"
            raise MlrError("no-pipe", self.no_input, hint)
        stream, self.input = self.input, None
        self.no_input = 'standard input has been read already; to keep its table, write load "-" as NAME'
        return stream

    def take_output(self) -> BinaryIO:
        """Give standard output, or refuse where the session has none."""
        if self.output is None:
            raise MlrError("no-pipe", "only the mlrlang command writes to standard output", "name a file")
        return self.output
