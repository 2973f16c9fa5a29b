"""This package writes results and errors for people and programs. Each format is imported when asked for."""

from __future__ import annotations

from collections.abc import Iterator

from mlrlang.errors import MlrError
from mlrlang.result import Result

FORMATS = ("text", "json", "markdown")
"""The command line offers these formats. `render` also takes "html", for a notebook."""


def render(result: Result, format: str = "text", *, width: int = 80, color: bool = False) -> str:
    """Write a result, with no line end after it. It is empty if there is nothing to say."""
    return "".join(render_pieces(result, format, width=width, color=color))


def render_pieces(
    result: Result, format: str = "text", *, width: int = 80, color: bool = False
) -> Iterator[str]:
    """Yield a result a piece at a time, so that JSON of any length is written in little memory."""
    if format == "json":
        from mlrlang.render.jsonline import result_json

        yield from result_json(result)
    elif format == "text":
        from mlrlang.render.text import result_text

        yield result_text(result, width, color)
    elif format == "markdown":
        from mlrlang.render.markdown import result_markdown

        yield result_markdown(result, width)
    elif format == "html":
        from mlrlang.render.html import result_html

        yield result_html(result)
    else:
        raise ValueError(f"no format named {format!r}")


def render_error(
    error: MlrError,
    format: str = "text",
    *,
    command: str | None = None,
    line: int | None = None,
    width: int = 80,
    color: bool = False,
) -> str:
    """Write an error. `command` and `line` are those of the statement; Markdown gets plain text."""
    if format == "json":
        from mlrlang.render.jsonline import error_json

        return error_json(error, command, line)
    from mlrlang.render.excerpt import error_text

    return error_text(error, width, color)
