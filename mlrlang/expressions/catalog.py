"""This module declares the language's functions, and matches a call's arguments to their parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, TypeVar

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError, did_you_mean
from mlrlang.expressions.elsewhere import function_hint
from mlrlang.syntax import keys
from mlrlang.syntax.nodes import Call, Node
from mlrlang.wording import listed

Body = TypeVar("Body", bound=Callable[..., Any])

WORDS = ("bool", "Word")
"""Parameters with these annotations take a bare word, which is never a column."""
Word = str
Numbers = np.ndarray
Key = Column

_declared: dict[str, Function] = {}
HOSTED: ContextVar[Mapping[str, Function]] = ContextVar("hosted", default=MappingProxyType({}))
"""These are the embedding program's functions, while `host.hosting` lends them. They win over ours."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """A `Parameter` belongs to a function.

    `kind` is its annotation, and one that `gathers` takes any number of arguments.
    """

    name: str
    kind: str
    default: Any
    gathers: bool


@dataclass(frozen=True, eq=False)
class Function:
    """A `Function` is one of the language's. The annotation of each parameter of `body` says what it takes.

    `Numbers` and `Column` are columns; `Key` is the factor of a key's groups; `float`, `int` and `Constants`
    are fixed values; `bool` and `Word` are bare words; `Value` is anything. Two parameters are supplied for
    the caller: `rows`, their positions as loaded, and `learned`, the plain data that `learn` returned.
    `learn` takes a pass over the finite values of the first argument, and then the same arguments as `body`,
    on no rows.
    """

    name: str
    signature: str
    help: str
    example: str
    body: Callable[..., Any]
    learn: Callable[..., Any] | None = None
    learns_from_columns: bool = False
    """The task of `learn`'s pass gets the same arguments as `body`, rather than finite values."""
    spans: bool = False
    """What it learns can change the fit, rather than only the coefficients' scale."""
    reads_text: bool = False
    """It takes a column of numbers with stray text."""
    names_levels: bool = False
    """It learns only which levels there are, which gives away nothing about held-out rows."""
    may_be_missing: bool = False
    """A NaN that it gives is a missing value, rather than an undefined one."""
    along: bool = False
    """It reads other rows, so `body` gets whole columns, and the rows' `order`."""
    typed: bool = True
    """People can type it. Otherwise only a command's own steps call it, and no list shows it."""
    derivative: Callable[..., Any] | None = None
    """It takes the arguments of `body`, and gives the derivative by the first. `slopes` needs it."""
    shape: Literal["line", "log", "steps", "curve"] = "curve"
    """This says how the value follows the first argument. Steps are flat between their jumps."""
    recodes: bool = False
    """It only says how its first argument is coded, so a sentence may name that argument in its place."""
    stands_apart: bool = False
    """Its value is an input of its own: `date + factor(month(date))` means a trend and a season."""
    summarises: bool = False
    """It reduces all the rows to one figure, or with `by=` those of each group."""

    @cached_property
    def accepts(self) -> Mapping[str, inspect.Parameter]:
        """Return the parameters of `body`, including those that the caller does not type."""
        return inspect.signature(self.body).parameters

    @cached_property
    def parameters(self) -> list[Parameter]:
        """List the parameters that a call can give."""
        return [
            Parameter(
                name,
                given.annotation.removesuffix(" | None"),
                given.default,
                given.kind is given.VAR_POSITIONAL,
            )
            for name, given in self.accepts.items()
            if name not in ("rows", "learned", "order")
        ]

    def bind(self, call: Call) -> list[tuple[Parameter, Node]]:
        """Pair each argument with its parameter, by name first and then by position, as in R."""
        named = {parameter.name: parameter for parameter in self.parameters if not parameter.gathers}
        bound = []
        for keyword, node in call.keywords:
            if not (parameter := named.pop(keyword.lower().replace(".", "_"), None)):
                raise self._misuse(f"{self.name}() has no argument {keyword}=, or it is given twice", node)
            bound.append((parameter, node))
        free = [parameter for parameter in self.parameters if parameter.gathers or parameter.name in named]
        for node in call.arguments:
            if not free:
                raise self._misuse(f"too many arguments for {self.name}()", node)
            bound.append((free[0] if free[0].gathers else free.pop(0), node))
        given = {parameter.name for parameter, _ in bound}
        if lacking := [p.name for p in free if p.default is inspect.Parameter.empty and p.name not in given]:
            raise self._misuse(f"{self.name}() needs {listed(lacking)}", call)
        return bound

    def arguments(self, call: Call) -> dict[str, Node]:
        """Return a call's arguments by the names of their parameters."""
        return {parameter.name: argument for parameter, argument in self.bind(call)}

    def evaluated(self, call: Call) -> list[tuple[Parameter, Node]]:
        """Pair the arguments as `bind` does, with each key replaced by the factor of its groups."""
        return [
            (parameter, keys.as_factor(keys.crossed(node)) if parameter.kind == "Key" else node)
            for parameter, node in self.bind(call)
        ]

    def _misuse(self, message: str, node: Node) -> MlrError:
        return MlrError("bad-argument", message, f"it is called as {self.signature}", node.span)


def function(signature: str, help: str, example: str, **traits: Any) -> Callable[[Body], Body]:
    """Declare a function of the language. `example` is a statement on the example table `startups`."""

    def declare(body: Body) -> Body:
        name = signature.partition("(")[0]
        _declared[name] = Function(name, signature, help, f"load example startups\n{example}", body, **traits)
        return body

    return declare


@cache
def _every_function() -> Mapping[str, Function]:
    """Import the modules that declare functions, and return all the functions by name."""
    for path in sorted((Path(__file__).parent / "functions").glob("[a-z]*.py")):
        import_module(f"mlrlang.expressions.functions.{path.stem}")
    return _declared


def functions() -> Mapping[str, Function]:
    """Return the functions that people type, by name."""
    return {name: called for name, called in _every_function().items() if called.typed}


def function_of(node: Node) -> Function | None:
    """Return the function that a node calls, or None if it is no call of a known function."""
    if not isinstance(node, Call):
        return None
    name = node.function
    return HOSTED.get().get(name) or _every_function().get(name)


def look_up(call: Call) -> Function:
    """Return the function that a call names, or raise an error that suggests one."""
    if found := function_of(call):
        return found
    hint = did_you_mean(call.function, functions(), "{}()".format) or "type help functions for the list"
    hint = function_hint(call.function) or hint
    raise MlrError("unknown-function", f"no function named {call.function}", hint, call.span)


def operands(node: Node) -> Sequence[Node]:
    """Return those children of a node that are expressions, unlike the words in `C(city, sum)`."""
    if isinstance(node, Call):
        return [argument for parameter, argument in look_up(node).bind(node) if parameter.kind not in WORDS]
    return node.children


def is_lag(node: Node) -> bool:
    """Say whether a node is a call that reads other rows.

    Elsewhere such a call counts as a column, which is named as the call is written.
    """
    called = function_of(node)
    return called is not None and called.along
