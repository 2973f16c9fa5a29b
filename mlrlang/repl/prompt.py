"""This module runs the interactive prompt."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus, has_selection
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from mlrlang.commands import interpreter
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.render.terminal import shortened, visible
from mlrlang.repl.completion import suggestions
from mlrlang.repl.console import GREETING, STOPPED, Console, width_of
from mlrlang.repl.highlighting import fragments
from mlrlang.repl.place import goes_on
from mlrlang.wording import counted

_STYLES = {
    "command": "bold ansiblue",
    "keyword": "ansiblue",
    "option": "ansicyan",
    "parameter": "ansicyan",
    "function": "ansimagenta",
    "text": "ansigreen",
    "number": "ansiyellow",
    "operator": "bold",
    "comment": "italic ansibrightblack",
    "stray": "ansired",
}
_HEAVY = (
    "expressions.catalog",
    "data.load",
    "model.fit",
    "model.summary",
    "render.text",
    "analysis.selection.select",
)


def interact(session: Session, console: Console) -> None:
    """Read and runs statements until `quit` or Ctrl-D."""
    warming = threading.Thread(target=_warm_up, daemon=True)
    prompt: PromptSession[str] = PromptSession(
        [("class:prompt", "mlr> ")],
        prompt_continuation=lambda width, line, wrapped: [("class:prompt", "" if wrapped else "...  ")],
        multiline=True,
        lexer=_Highlighter(),
        completer=_Completer(session, warming),
        complete_in_thread=True,
        reserve_space_for_menu=6,
        history=_history(),
        auto_suggest=AutoSuggestFromHistory(),
        bottom_toolbar=lambda: toolbar(session, width_of(sys.stderr)),
        key_bindings=_keys(),
        style=Style.from_dict({**_STYLES, "prompt": "bold ansigreen"}),
        include_default_pygments_style=False,
        output=create_output(always_prefer_tty=True),
    )

    def once_drawn(_: object) -> None:
        if warming.ident is None:
            warming.start()

    prompt.app.after_render += once_drawn
    if not session.results:
        print(GREETING, file=sys.stderr)
    while not session.finished:
        if console.begun:
            print(file=sys.stderr)
        console.begun.clear()
        try:
            text = prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            _wait_for(warming)
            with console.showing_progress():
                interpreter.run(session, text, console.show)
        except MlrError as error:
            console.error(error)
        except KeyboardInterrupt:
            print(f"\r{STOPPED}", file=sys.stderr)


def _warm_up() -> None:
    """Import what the first statements will need while they are being typed."""
    for name in ("numpy", *(f"mlrlang.{name}" for name in _HEAVY), "pyarrow.csv", "scipy.special"):
        with suppress(Exception):  # The statement that needs it will report the fault.
            import_module(name)


def _wait_for(warming: threading.Thread) -> None:
    """Wait for the warm-up to end, since two threads that import a package can each see it half made."""
    if warming.is_alive():
        warming.join()


def _history() -> History:
    try:
        path = Path(os.environ.get("MLRLANG_HISTORY") or Path.home() / ".mlrlang_history")
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except (OSError, RuntimeError):
        return InMemoryHistory()
    return _FileHistory(path)


class _FileHistory(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # A full disk must not stop the statement.
            super().store_string(string)


def toolbar(session: Session, width: int) -> str:
    """Write the line at the bottom of the screen, which names the current table and model."""

    def name(named: Mapping[str, object], current: object) -> str:
        return next((f" {key}" for key, found in named.items() if found is current), "")

    table, model = session.current_table, session.current_model
    parts = ["no table"]
    if table:
        split = "" if table.roles is None else ", split"
        parts = [f"table{name(session.tables, table)}: {table.size}{split}"]
    if model:
        parts.append(f"model{name(session.models, model)}: {model.values['formula']}")
        if len("  |  ".join(parts)) >= width - 1 and len(model.formula.terms) > 1:
            terms = counted(len(model.formula.terms), "term")
            parts[-1] = f"model{name(session.models, model)}: {model.formula.response} on {terms}"
    else:
        parts.append("no model")
        if width >= 80:
            parts.append("Tab completes, Ctrl-D leaves")
    return shortened(visible(" " + "  |  ".join(parts)), max(width - 1, 10))


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus("DEFAULT_BUFFER") & ~has_selection)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if goes_on(buffer.text):
            buffer.cursor_position = len(buffer.text)
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter", filter=has_focus("DEFAULT_BUFFER"))
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


class _Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        pieces: StyleAndTextTuples = [
            (role and f"class:{role}", piece) for role, piece in fragments(document.text)
        ]
        lines = list(split_lines(pieces))
        return lambda number: lines[number] if number < len(lines) else []


class _Completer(Completer):
    def __init__(self, session: Session, warming: threading.Thread) -> None:
        self.session, self.warming = session, warming

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        asked = complete_event.completion_requested
        if not asked and not (text[-1:].isalpha() or text.endswith(("=", '"', "`", "/", "_", "$"))):
            return
        _wait_for(self.warming)
        for found in suggestions(Outline(self.session), text):
            if asked or found.text != text[len(text) - found.replaces :]:
                yield Completion(found.text, -found.replaces, visible(found.text), visible(found.meaning))
