"""What to tell people who type R, Stata or SAS."""

from __future__ import annotations

import re

from mlrlang.commands.declaration import Command, commands
from mlrlang.errors import MlrError, closest


def unknown_command(word: str) -> MlrError:
    near = closest(word, commands())
    hint = f"did you mean {near}?" if near else "help lists the commands"
    return MlrError("unknown-command", f"there is no command {word}", hint)


def option_hint(command: Command, name: str) -> str | None:
    return None


def translation(statement: str) -> str | None:
    return None
