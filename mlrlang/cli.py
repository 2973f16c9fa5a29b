"""This module is the command line.

Everything is imported as late as it can be, since start-up is most of a small script's time.
"""

from __future__ import annotations

import atexit
import gc
import os
import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from mlrlang.parallel import BLAS_THREADS
from mlrlang.stats import special

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Sequence

    from mlrlang.commands.pipes import Pipes
    from mlrlang.commands.scripts import Script
    from mlrlang.commands.session import Session
    from mlrlang.repl.console import Console


def main() -> NoReturn:
    """Run the command line and ends the process."""
    debugging = bool(os.environ.get("MLRLANG_DEBUG"))
    # Imports make a few hundred thousand objects and no garbage: looking through them every 700 is wasted.
    gc.set_threshold(200_000, 5, 5)
    # Statements share the cores out themselves, so BLAS need not start threads.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    special.own_process = True
    if not (debugging or sys.warnoptions):
        warnings.simplefilter("ignore")
    status: int | None = None

    def leave() -> None:
        """End before Python spends tens of milliseconds taking its modules apart. All output is flushed."""
        if status is not None and not (debugging or sys.getprofile() or sys.gettrace()):
            os._exit(status)

    atexit.register(leave)  # It is registered first, and so runs after every other clean-up.
    _cache_the_grammar()
    status = run(sys.argv[1:])
    sys.exit(status)


def _cache_the_grammar() -> None:
    """Let Lark cache its analysis of the grammar, which saves a fifth of a small script's time.

    The cache is a pickle, so it is used only in a folder that the user owns.
    """
    from mlrlang.syntax import grammar

    with suppress(OSError, RuntimeError):  # There may be no home, or none that can be written.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlrlang" / "grammar"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.is_absolute() and (sys.platform == "win32" or folder.stat().st_uid == os.getuid()):
            grammar.cache_folder = folder


def run(arguments: Sequence[str]) -> int:
    """Run the command line and return its status: 0, 1 after an error, 3 after a false assert, or 130.

    The last is for Ctrl-C. Wrong arguments end the process.
    """
    try:
        parser = _parser()
        given = _arguments(parser, arguments)
        if given.lsp or given.install_kernel:
            return _for_an_editor(parser, given)
        from mlrlang.repl.console import Console, prepare_streams

        prepare_streams(given.format)
        return _run(parser, given, Console(given.format, given.quiet))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 0
    except OSError as problem:
        print(f"error: cannot print the results: {problem.strerror}", file=sys.stderr, flush=True)
        return 1


def _parser() -> ArgumentParser:
    import argparse

    from mlrlang import __version__
    from mlrlang.render import FORMATS

    parser = argparse.ArgumentParser(
        prog="mlrlang",
        description="A small language for multiple linear regression. With no script it opens the REPL, or "
        "runs what is piped in.",
        epilog='Try: mlrlang -c "load example deliveries; fit travelTime ~ .; select backward; help"',
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=88),  # Saves importing shutil.
    )
    parser.add_argument("script", nargs="?", metavar="FILE.mlr", help="the script to run; - for piped input")
    parser.add_argument("parameters", nargs="*", metavar="NAME=VALUE", help="values for its parameters")
    parser.add_argument("-c", dest="text", metavar="TEXT", help="run this text")
    parser.add_argument(
        "-d", dest="data", metavar="FILE", help="load this data file first, named data; - for a pipe"
    )
    after = parser.add_mutually_exclusive_group()
    after.add_argument("-i", dest="interactive", action="store_true", help="open the REPL after the script")
    after.add_argument(
        "--check", action="store_true", help="report the script's errors; fit and write nothing"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors and notes")
    parser.add_argument("--format", choices=FORMATS, default="text", help="how results print")
    parser.add_argument(
        "--lsp", action="store_true", help="be a language server, on standard input and output"
    )
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)  # Editors add it unasked.
    parser.add_argument("--install-kernel", action="store_true", help="add a kernel to this user's Jupyter")
    parser.add_argument("--version", action="version", version=f"mlrlang {__version__}")
    return parser


def _for_an_editor(parser: ArgumentParser, given: Namespace) -> int:
    """Start the language server, or install the Jupyter kernel."""
    from importlib.util import find_spec

    flag, extra, library = (
        ("--lsp", "lsp", "pygls") if given.lsp else ("--install-kernel", "jupyter", "ipykernel")
    )
    if given.script or given.text or given.data:
        parser.error(f"{flag} takes no script or data")
    if find_spec(library) is None:
        parser.exit(1, f'error: {flag} needs {library}. Install it with: pip install "mlrlang[{extra}]"\n')
    if given.lsp:
        from mlrlang.editors.server import server

        server.start_io()
    else:
        from mlrlang.editors.kernel import install

        print(f"Installed the kernel mlrlang in {install()}", flush=True)
    return 0


def _arguments(parser: ArgumentParser, arguments: Sequence[str]) -> Namespace:
    """Parse the arguments, with the script's `parameters` as a dictionary."""
    from mlrlang.commands.parameters import NAME

    given = parser.parse_intermixed_args(arguments)
    pairs, values = given.parameters, dict[str, str]()
    if given.script and re.match(f"{NAME}=", given.script) and not os.path.exists(given.script):  # noqa: PTH110
        given.script, pairs = None, [given.script, *pairs]
    if given.script is not None and given.text is not None:
        parser.error("give either a script or -c")
    for pair in pairs:
        name, sign, value = pair.partition("=")
        if not (sign and re.fullmatch(NAME, name)):
            parser.error(f"{pair} is not expected here: after the script come its parameters, as NAME=VALUE")
        if name in values:
            parser.error(f"the parameter {name} is given twice")
        values[name] = value
    given.parameters = values
    return given


def _run(parser: ArgumentParser, given: Namespace, console: Console) -> int:
    """Run or check the scripts, open the REPL if it is wanted, and return the exit status."""
    from mlrlang.commands.parameters import Parameters
    from mlrlang.commands.session import Session
    from mlrlang.errors import MlrError

    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    bare = given.script is None and given.text is None
    if bare and at_terminal and given.check:
        parser.error("--check needs a script")
    script_is_piped = given.script == "-" or (not at_terminal and (bare or given.interactive))
    if script_is_piped and given.data == "-":
        parser.error("standard input cannot hold both the data and the script: give a script's file, or -c")
    session, status = Session(), 0
    session.parameters, session.pipes = Parameters(given.parameters), _pipes(at_terminal, script_is_piped)
    try:
        scripts = _scripts(parser, given, script_is_piped)
        with console.showing_progress():
            if given.check:
                return _check(session, scripts, console)
            _run_scripts(session, scripts, console)
    except MlrError as error:
        console.error(error)
        status = 3 if error.code == "assertion-failed" else 1
    except KeyboardInterrupt:
        if not (at_terminal and given.interactive):
            raise
    if at_terminal and (bare or given.interactive) and not session.finished:
        from mlrlang.repl.prompt import interact

        console.quiet = console.aside = False
        interact(session, console)
        return 0
    return status


def _pipes(at_terminal: bool, script_is_piped: bool) -> Pipes:
    from mlrlang.commands.pipes import Pipes

    output = getattr(sys.stdout, "buffer", None)
    if script_is_piped:
        return Pipes(None, output, "standard input holds the script, so it cannot hold data too")
    return Pipes(None if at_terminal else getattr(sys.stdin, "buffer", None), output, "nothing is piped in")


def _run_scripts(session: Session, scripts: Sequence[Script], console: Console) -> None:
    """Parse all the scripts and check their parameters, and only then run them."""
    from mlrlang.commands import interpreter
    from mlrlang.commands.scripts import running

    parsed, parameters = [], session.parameters
    for script in scripts:
        with running(session, script.path):
            calls, parameters, exports_to_pipe = interpreter.parse_script(session, script.source, parameters)
        parsed.append(calls)
        console.aside = console.aside or exports_to_pipe
    parameters.refuse_unknown()
    for script, calls in zip(scripts, parsed, strict=True):
        with running(session, script.path):
            interpreter.run_calls(session, calls, console.show)


def _scripts(parser: ArgumentParser, given: Namespace, piped: bool) -> list[Script]:
    """List the scripts to run, in order: that of -d, that of -c or the file, and what is piped in."""
    from mlrlang.commands.scripts import Script, read_script, read_source
    from mlrlang.data.formats import DATA_ENDINGS
    from mlrlang.errors import MlrError, Source
    from mlrlang.syntax import quote_text

    scripts = []
    if given.data is not None:
        scripts.append(Script(Source(f"load {quote_text(given.data)} as data", "-d")))
    if given.text is not None:
        scripts.append(Script(Source(given.text)))
    if given.script not in (None, "-"):
        if given.script.lower().endswith(DATA_ENDINGS):
            parser.error(f"{given.script} looks like data, not a script: load it with -d {given.script}")
        try:
            scripts.append(read_script(Path(given.script)))
        except MlrError as error:
            if error.code == "cannot-read":
                parser.error(error.message)
            raise
    if piped and sys.stdin is not None:
        scripts.append(Script(read_source(sys.stdin.buffer, None)))
    return scripts


def _check(session: Session, scripts: Sequence[Script], console: Console) -> int:
    from mlrlang.commands.check import check
    from mlrlang.result import Result
    from mlrlang.wording import counted

    errors = check(scripts, session)
    for error in errors:
        console.error(error)
    if not errors:
        console.show(Result({"errors": 0}, text=["No errors found."], figures=(), command="check"))
    elif console.format != "json":
        print(f"\n{counted(len(errors), 'error')} found.", file=sys.stderr, flush=True)
    return 1 if errors else 0
