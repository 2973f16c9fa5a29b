"""The language server under pygls's client, the kernel under a notebook run, and the lexer."""

import asyncio
import os
import sys
import tomllib
from base64 import b64decode
from pathlib import Path

import pytest

from mlrlang import Interpreter, cli
from mlrlang.editors.document import errors_in, outline_at
from mlrlang.editors.hover import help_at
from mlrlang.errors import MlrError, Source
from mlrlang.render import render
from mlrlang.repl.completion import suggestions

DATA = "price,lot area,city\n1,10,Izmir\n2,30,Hatay\n4,20,Izmir\n"


def marked(text, path=None):
    return [(error.span.text, error.code) for error in errors_in(text, path)]


def test_a_real_client_gets_errors_completions_and_help():
    from lsprotocol import types
    from pygls.lsp.client import LanguageClient

    Path("job").mkdir()
    Path("job/d.csv").write_text(DATA)
    name = types.TextDocumentIdentifier(Path("job/s.mlr").absolute().as_uri())
    text = (
        'load "d.csv"\r\nnote "😀"; fit price ~ log(prise)\r\nexport data "out.csv"\r\nshow where city == ""'
    )

    async def converse():
        client, published = LanguageClient("test", "1"), asyncio.Queue()
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
        await client.start_io(sys.executable, "-m", "mlrlang", "--lsp")
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())
        client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(name.uri, "mlr", 1, text))
        )
        (error,) = (await published.get()).diagnostics
        # The protocol counts UTF-16 units, of which the face is two.
        assert error.range == types.Range(types.Position(1, 27), types.Position(1, 32))
        assert error.message == "no column named prise\ndid you mean price?"

        edit = types.TextDocumentContentChangePartial(error.range, "`lot area`")
        version = types.VersionedTextDocumentIdentifier(uri=name.uri, version=2)
        client.text_document_did_change(types.DidChangeTextDocumentParams(version, [edit]))
        assert not (await published.get()).diagnostics

        offered = await client.text_document_completion_async(
            types.CompletionParams(name, types.Position(3, 20))
        )
        assert [item.label for item in offered.items] == ['"Hatay"', '"Izmir"']
        assert offered.items[0].text_edit.range == types.Range(types.Position(3, 19), types.Position(3, 21))
        shown = await client.text_document_hover_async(types.HoverParams(name, types.Position(1, 24)))
        assert "logarithm" in shown.contents.value

        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()

    asyncio.run(asyncio.wait_for(converse(), 120))
    assert os.listdir("job") == ["d.csv"]  # noqa: PTH208


def test_only_the_first_rows_are_read_and_a_changed_file_is_read_again():
    Path("d.csv").write_text("y,x,late\n" + "1,2,\n" * 2_000_000 + "a row,that,does,not,fit\n")
    script = 'load "d.csv"; filter x > 5 & late == "a"; fit y ~ x + z'
    assert marked(script) == [("z", "unknown-column")]
    Path("d.csv").write_text("y,x,z,late\n1,2,3,a\n")
    assert marked(script) == []


def test_types_are_followed_without_rows():
    Path("d.csv").write_text(DATA)
    script = 'load "d.csv"; let town = lower(city); let z = log(town); fit town ~ price; filter city * 2 > 1'
    assert [code for _, code in marked(script)] == ["wrong-type", "text-response", "wrong-type"]


def test_a_parameter_needs_no_value_while_editing():
    assert marked("param file, y; load $file; fit $y ~ x; select sideways; fit $z ~ x") == [
        ("sideways", "bad-argument"),
        ("$z", "unknown-parameter"),
    ]


def test_an_error_in_a_sourced_script_marks_the_statement_that_sources_it():
    Path("a.mlr").write_text("load example cement\nfit y ~ x9")
    (error,) = errors_in('list\nsource "a.mlr"')
    assert (error.span.text, error.message) == ('source "a.mlr"', "in line 2 of a.mlr: no column named x9")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("let half = price / 2\nfit ha", "half"),
        ("fit price ~ log(price\nshow `lo", "`lot area`"),
        ("summarise total = sum(price) by=city\nfit tot", "total"),
        ("fit price ~ city as small\ncompare sm", "small"),
        ("param least = 3\nfilter price > $", "$least"),
        ("fit price ~ city\nassert adj", "adj_r2"),
    ],
)
def test_completion_knows_the_statements_before(typed, expected):
    Path("d.csv").write_text(DATA)
    text = f'load "d.csv"\n{typed}'
    outline, start = outline_at(text + "\ndrop price", len(text))
    assert suggestions(outline, text[start:])[0].text == expected


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("fit", "FORMULA"),
        ("se=", "standard errors"),
        ("city", "Hatay and Izmir"),
        ("*", "interaction"),
        ("mean(", "The mean"),
    ],
)
def test_help_at_the_cursor(word, said):
    Path("d.csv").write_text(DATA)
    text = 'load "d.csv"\nfit price ~ city * I(mean(price)) se=HC3'
    outline, start = outline_at(text, offset := text.index(word))
    assert said in render(help_at(outline, Source(text), offset, start)[0], width=200)


def test_a_notebook_runs_on_the_installed_kernel(monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("JUPYTER_DATA_DIR", str(Path("jupyter").absolute()))
    assert cli.run(["--install-kernel"]) == 0
    cells = ["load example cement", "fit y ~ x1 + x2\nplot qq", "fit y ~ x9"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(notebook, kernel_name="mlrlang", timeout=120, allow_errors=True)
    with client.setup_kernel():
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        typed = "let heat = y; fit hea"
        assert client.wait_for_reply(client.kc.complete(typed))["content"]["matches"] == ["heat"]
        assert client.wait_for_reply(client.kc.inspect("fit y ~ x1", 1))["content"]["found"]
    table, *_, picture = notebook.cells[1].outputs
    assert "<table" in table["data"]["text/html"] and "1.468" in table["data"]["text/plain"]
    assert b64decode(picture["data"]["image/png"]).startswith(b"\x89PNG")
    assert notebook.cells[2].outputs[0]["evalue"] == "no column named x9"


def test_the_lexer_that_the_entry_point_names():
    from importlib.metadata import EntryPoint

    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))[
        "project"
    ]
    lexer = EntryPoint("mlr", project["entry-points"]["pygments.lexers"]["mlr"], "pygments.lexers").load()()
    text = 'fit fit ~ log(x) where g == "a;#" se=$kind # why\n'
    tokens = list(lexer.get_tokens(text))
    assert "".join(piece for _, piece in tokens) == text
    assert [(str(kind)[6:], piece) for kind, piece in tokens if str(kind) != "Token.Text"] == [
        ("Keyword", "fit"),
        ("Operator", "~"),
        ("Name.Function", "log"),
        ("Keyword.Pseudo", "where"),
        ("Operator", "=="),
        ("Literal.String", '"a;#"'),
        ("Name.Attribute", "se"),
        ("Name.Variable", "$kind"),
        ("Comment.Single", "# why"),
    ]


@pytest.mark.parametrize(
    ("statement", "hint"),
    [
        ("rename rd = city", "drop it first"),
        ("keep rd; drop rd", "to start again"),
        ("fit profit ~ rd; test 2 rd", "multiply with a star"),
        ("fit profit ~ rd + marketing; test rd marketing", "put commas between them"),
    ],
)
def test_an_editor_gives_the_error_that_running_would(statement, hint):
    script = f"load example startups; {statement}"
    (error,) = errors_in(script, None)
    with pytest.raises(MlrError) as raised:
        Interpreter().run(script)
    assert hint in error.hint and (error.code, error.hint) == (raised.value.code, raised.value.hint)
