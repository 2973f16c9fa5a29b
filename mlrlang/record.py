"""Immutable records that are cheap to define and to make."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(cls: Class) -> Class:
    """A dataclass that compares by identity, and that mypy keeps frozen.

    Python compiles each method of a dataclass as its module is imported, and all six came to a sixth of a
    small script's time. This has one. What compares by value, or is handed to users, is a frozen dataclass.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Else dataclass would work one out from the signature.
    cls.__repr__ = _repr  # type: ignore[method-assign, assignment]
    dataclass(cls, eq=False, repr=False)
    return cls


def _repr(self: Any) -> str:
    parts = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(parts)})"
