"""The command line."""

import argparse
import sys
from pathlib import Path


def main() -> None:
    from mlrlang.commands.interpreter import run
    from mlrlang.commands.scripts import read_script
    from mlrlang.commands.session import Session
    from mlrlang.errors import MlrError
    from mlrlang.render import render, render_error

    parser = argparse.ArgumentParser()
    parser.add_argument("file", nargs="?")
    parser.add_argument("-c")
    parser.add_argument("--format", default="text")
    given = parser.parse_args()
    gap = "" if given.format == "json" else "\n"
    try:
        script = read_script(Path(given.file)) if given.file else given.c or sys.stdin.read()
        run(Session(), script, lambda result: print(render(result, given.format, width=100) + gap))
    except MlrError as error:
        if error.code == "internal":
            raise
        text = render_error(error, given.format, command=error.command, line=error.line)
        print(text, file=sys.stderr if gap else sys.stdout)
        sys.exit(1)
