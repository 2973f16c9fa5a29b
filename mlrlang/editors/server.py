"""This module is the language server, which `mlrlang --lsp` starts on standard input and output."""

from __future__ import annotations

from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import ServerTextPosition, TextDocument

from mlrlang import __version__
from mlrlang.editors.document import errors_in, outline_at
from mlrlang.editors.hover import help_at
from mlrlang.errors import MlrError, Source, Span
from mlrlang.render import render
from mlrlang.repl.completion import suggestions

server = LanguageServer("mlrlang", __version__)


def _path(document: TextDocument) -> Path | None:
    """Return a script's file, or None if it is unsaved and so finds its files in the working directory."""
    return Path(document.path) if document.uri.startswith("file:") else None


def _range(document: TextDocument, start: int, end: int) -> types.Range:
    """Convert two offsets to a range. pygls's own way puts the text's end on a line that does not exist."""
    source = Source(document.source)
    spans = (Span(source, offset, offset) for offset in (start, end))
    positions = (ServerTextPosition(span.line - 1, span.column - 1) for span in spans)
    return types.Range(*map(document.position_to_client_units, positions))


def _diagnostic(document: TextDocument, error: MlrError) -> types.Diagnostic:
    assert error.span
    return types.Diagnostic(
        _range(document, error.span.start, error.span.end),
        f"{error.message}\n{error.hint}" if error.hint else error.message,
        types.DiagnosticSeverity.Error,
        error.code,
        source="mlrlang",
    )


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def publish_errors(
    params: types.DidOpenTextDocumentParams
    | types.DidChangeTextDocumentParams
    | types.DidSaveTextDocumentParams,
) -> None:
    """Check the script as it now stands."""
    document = server.workspace.get_text_document(params.text_document.uri)
    found = [_diagnostic(document, error) for error in errors_in(document.source, _path(document))]
    server.text_document_publish_diagnostics(
        types.PublishDiagnosticsParams(document.uri, found, document.version)
    )


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def clear_errors(params: types.DidCloseTextDocumentParams) -> None:
    """Take back the errors of a script that is no longer open."""
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=list('="`/$')))
def complete(params: types.CompletionParams) -> types.CompletionList:
    """Offer what the REPL would, given the statements before the cursor."""
    document = server.workspace.get_text_document(params.text_document.uri)
    text, offset = document.source, document.offset_at_position(params.position)
    outline, start = outline_at(text, offset, _path(document))
    items = []
    for rank, found in enumerate(suggestions(outline, text[start:offset])):
        typed = text[offset - found.replaces : offset]
        # Editors close a quote as it is opened, and the suggestion brings its own.
        closed = (
            typed[:1] in ('"', "'", "`")
            and found.text.endswith(typed[0])
            and text.startswith(typed[0], offset)
        )
        replaced = _range(document, offset - found.replaces, offset + 1 if closed else offset)
        items.append(
            types.CompletionItem(
                found.text,
                detail=found.meaning or None,
                sort_text=f"{rank:04}",
                filter_text=typed + found.text,
                text_edit=types.TextEdit(replaced, found.text),
            )
        )
    return types.CompletionList(items=items, is_incomplete=True)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    """Give help on the command, option, function, operator or column under the cursor."""
    document = server.workspace.get_text_document(params.text_document.uri)
    text, offset = document.source, document.offset_at_position(params.position)
    outline, start = outline_at(text, offset, _path(document))
    if (found := help_at(outline, Source(text), offset, start)) is None:
        return None
    page, word = found
    content = types.MarkupContent(types.MarkupKind.Markdown, render(page, "markdown"))
    return types.Hover(content, _range(document, word.start, word.end))
