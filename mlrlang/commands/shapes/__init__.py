"""This package holds the shapes that a command's arguments can take.

Each shape checks a statement's nodes and makes the `argument` of a call.
"""

from mlrlang.commands.shapes.base import NOTHING, OptionalWhere, Shape, wrong
from mlrlang.commands.shapes.equations import Assignments, Condition, Declarations, Restrictions
from mlrlang.commands.shapes.lists import Expressions, ModelFormula, Names, PlotKind
from mlrlang.commands.shapes.words import (
    File,
    FileOrExample,
    NewRows,
    Quoted,
    RawText,
    RowSource,
    Word,
    WordAndFile,
)

__all__ = [
    "NOTHING",
    "Assignments",
    "Condition",
    "Declarations",
    "Expressions",
    "File",
    "FileOrExample",
    "ModelFormula",
    "Names",
    "NewRows",
    "OptionalWhere",
    "PlotKind",
    "Quoted",
    "RawText",
    "Restrictions",
    "RowSource",
    "Shape",
    "Word",
    "WordAndFile",
    "wrong",
]
