"""This module holds the shapes that are made of words, texts and names of files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlrlang.commands.shapes.base import Shape, as_file, as_word, wrong
from mlrlang.syntax import quote_text
from mlrlang.syntax.nodes import Name, Node, Text
from mlrlang.syntax.values import Held, spelled


class Word(Shape):
    """A `Word` takes one word, which must be among the `choices` if there are any."""

    def __init__(
        self,
        label: str,
        choices: Sequence[str] = (),
        aliases: Mapping[str, str] | None = None,
        optional: bool = False,
        offers: Sequence[str] = (),
    ) -> None:
        self.label, self.choices, self.aliases = label, choices, aliases or {}
        self.optional, self.offers = optional, offers
        self.usage = "|".join(choices) or label
        self.usage = f"[{self.usage}]" if optional else self.usage

    def read(self, arguments: Sequence[Node]) -> str | None:
        """Give the word, or None if it is optional and left out."""
        if not arguments and not self.optional:
            raise wrong(f"a {self.label.lower()} is missing")
        self.count(arguments, 0, 1)
        return as_word(arguments[0], self.label, self.choices, self.aliases) if arguments else None


class Quoted(Shape):
    """`Quoted` takes one text in quotes."""

    usage = '"text"'

    def read(self, arguments: Sequence[Node]) -> str:
        """Give the text without its quotes."""
        match arguments:
            case [Text(value)]:
                return value
            case [Text(), extra, *_]:
                raise wrong("one text is expected", extra, 'a quote inside the text is doubled: ""')
        words = " ".join(map(spelled, arguments)) or "text"
        raise wrong("the text goes in quotes", hint=f"write {quote_text(words)}")


class File(Shape):
    """A `File` takes a file's name, and gives it as text for `Session.file`."""

    offers = ("files",)

    def __init__(self, sample: str, optional: bool = False) -> None:
        self.optional = optional
        self.usage = f'["{sample}"]' if optional else f'"{sample}"'

    def read(self, arguments: Sequence[Node]) -> str | None:
        """Give the file's name, or None if it is optional and left out."""
        if not arguments and not self.optional:
            raise wrong("a file's name is missing")
        self.count(arguments, 0, 1)
        return as_file(arguments[0]) if arguments else None


class WordAndFile(Shape):
    """A `WordAndFile` takes a word and then a file's name, and gives the pair."""

    usage = 'WHAT "file"'
    offers = ("printed", "files")

    def __init__(self, suggestions: Sequence[str]) -> None:
        self.choices = suggestions

    def read(self, arguments: Sequence[Node]) -> tuple[str, str]:
        """Give the word and the file's name."""
        self.count(arguments, 2, 2)
        return as_word(arguments[0], "name", (), {}), as_file(arguments[1])


class FileOrExample(Shape):
    """A `FileOrExample` takes either, and gives ("file", its name) or ("example", its name)."""

    usage = '"file" | example NAME'
    choices = ("example",)
    offers = ("files", "examples")

    def read(self, arguments: Sequence[Node]) -> tuple[str, str]:
        """Say which of the two was typed, and give its name."""
        match arguments:
            case [Name("example")]:
                raise wrong("the example's name is missing", arguments[0], "try: load example deliveries")
            case [Name("example"), name, *_]:
                self.count(arguments, 2, 2)
                return "example", as_word(name, "name", (), {})
            case [Name(name), *_] if "." not in name:
                hint = f"write load {quote_text(name + '.csv')}, or for a shipped table load example {name}"
                raise wrong("a file's name goes in quotes", arguments[0], hint)
        self.count(arguments, 1, 1)
        return "file", as_file(arguments[0])


class RowSource(NamedTuple):
    """A `RowSource` says where the rows to predict for come from."""

    kind: str
    """This is fitted (also when values were typed), test, validation, name, file, or object (from Python)."""
    value: Any = None


class NewRows(Shape):
    """`NewRows` takes the rows to predict for. Typed values are left to `CommandCall.typed_values`."""

    usage = '[x=VALUE, ... | "file" | test | validation | TABLE]'
    choices = ("test", "validation")
    offers = ("files", "tables")

    def read(self, arguments: Sequence[Node]) -> RowSource:
        """Say where the rows come from."""
        self.count(arguments, 0, 1)
        match arguments:
            case []:
                return RowSource("fitted")
            case [Name(name)]:
                return RowSource(name) if name in self.choices else RowSource("name", name)
            case [Held(value)]:
                return RowSource("object", value)
        return RowSource("file", as_file(arguments[0]))


class RawText(Shape):
    """`RawText` takes the rest of the line, as it was typed."""

    form = "raw"

    def __init__(self, label: str) -> None:
        self.usage = f"[{label}]"

    def read(self, arguments: Sequence[Node]) -> str:
        """Give the words as they were typed."""
        return " ".join(map(spelled, arguments))
