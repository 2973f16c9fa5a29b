"""mlrlang is a small language for multiple linear regression.

Each name is imported when first used, so that parsing a formula loads no numeric library.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlrlang.api.design import DesignMatrix as DesignMatrix
    from mlrlang.api.design import DesignSpec as DesignSpec
    from mlrlang.api.design import design_matrix as design_matrix
    from mlrlang.api.interpreter import Interpreter as Interpreter
    from mlrlang.api.model import Model as Model
    from mlrlang.api.model import fit as fit
    from mlrlang.api.model import load_model as load_model
    from mlrlang.api.notebook import load_ipython_extension as load_ipython_extension
    from mlrlang.api.pickles import restore as restore
    from mlrlang.api.result import MlrWarning as MlrWarning
    from mlrlang.api.result import Result as Result
    from mlrlang.errors import MlrError as MlrError
    from mlrlang.formula import Formula as Formula
    from mlrlang.formula import Term as Term
    from mlrlang.formula import parse_formula as parse_formula
    from mlrlang.released_pickles import load_pickle as load_pickle
    from mlrlang.result import Note as Note

__version__ = "0.1.0"

_HOMES = {
    "DesignMatrix": "api.design",
    "DesignSpec": "api.design",
    "design_matrix": "api.design",
    "Interpreter": "api.interpreter",
    "Model": "api.model",
    "fit": "api.model",
    "load_model": "api.model",
    "load_ipython_extension": "api.notebook",
    "load_pickle": "released_pickles",
    "restore": "api.pickles",
    "MlrWarning": "api.result",
    "Result": "api.result",
    "MlrError": "errors",
    "Formula": "formula",
    "Term": "formula",
    "parse_formula": "formula",
    "Note": "result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("mlrlang.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'mlrlang' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(f"mlrlang.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
