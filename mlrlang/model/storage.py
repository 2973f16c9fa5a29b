"""This module saves and opens a model as plain, versioned JSON. docs/model-file.md gives the schema."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from mlrlang.data.atomic import atomic
from mlrlang.errors import MlrError, cause_of
from mlrlang.expressions.catalog import HOSTED
from mlrlang.model.model import Model
from mlrlang.model.plain import from_plain, to_plain
from mlrlang.model.prediction.ending import ending
from mlrlang.model.prediction.future import Future
from mlrlang.model.prediction.predict import predict
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.model.prediction.typed import typed_rows
from mlrlang.model.summary import summary
from mlrlang.model.upgrade import from_version_1
from mlrlang.syntax.nodes import Call, Name, Node, walk

FORMAT = "mlrlang model"
VERSION = 2

_HEAD = ("format", "version", "checksum")


def save(model: Model, path: Path) -> None:
    """Write a model file, whole or not at all."""
    calls = (node.function for node in walk(model.formula.tree) if isinstance(node, Call))
    if hosted := next((name for name in calls if name in HOSTED.get()), None):
        message = f"a model file holds no code, and this model calls the Python function {hosted}()"
        raise MlrError("cannot-write", message, "pickle the model, or compute that column beforehand")
    body = _plain(to_plain(model))
    sections = ",\n".join(f' "{name}": {json.dumps(part, allow_nan=False)}' for name, part in body.items())
    head = zip(_HEAD, (FORMAT, VERSION, _checksum(f"{{{sections}}}")), strict=True)
    lines = "".join(f' "{name}": {json.dumps(value)},\n' for name, value in head)
    text = f"{{\n{lines}{sections}\n}}\n"
    with atomic(path) as file:
        file.write(text.encode("ascii"))


def load(path: Path) -> Model:
    """Read a model file of any version. A damaged one is an MlrError."""
    try:
        content = path.read_bytes()
    except (OSError, ValueError) as problem:
        cause = "it is a folder" if path.is_dir() else cause_of(problem)
        raise MlrError("cannot-read", f"cannot read {path}: {cause}", "check the path") from None
    try:
        saved = json.loads(content, object_hook=_restored)
    except (ValueError, RecursionError):
        if FORMAT.encode() in content[:100]:
            raise _damaged(path, "it is cut short, or is no longer valid JSON") from None
        saved = None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise MlrError(
            "not-a-model", f"{path} is not a saved model", "open reads what save wrote; for data, use load"
        )
    version, checksum = saved.get("version"), saved.get("checksum")
    if isinstance(version, int) and version > VERSION:
        message = (
            f"{path} is in version {version} of the model format, newer than this mlrlang's version {VERSION}"
        )
        raise MlrError("newer-model", message, "upgrade mlrlang to open it")
    try:
        if version not in (1, VERSION) or checksum != _checksum(content):
            raise ValueError("its contents do not match its checksum")
        model = from_plain(from_version_1(saved) if version == 1 else saved)
        _try_out(model)
    except (MlrError, ValueError) as problem:
        raise _damaged(path, problem.message if isinstance(problem, MlrError) else str(problem)) from None
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError):
        raise _damaged(path, "a part is missing or of the wrong kind") from None
    return model


def _try_out(model: Model) -> None:
    """Summarise a model, step past its end and score a row of gaps, so that whatever is amiss shows now."""
    gaps: dict[str, Node] = dict.fromkeys(model.recipe.kinds, Name("NA"))
    for table in summary(model).tables.values():
        if len(set(map(len, table.columns.values()))) > 1:
            raise ValueError("its estimates do not fit its levels")
    if end := ending(model):
        with suppress(MlrError):  # It has too many groups to forecast.
            future = Future.after(end, 1)
            sizes = {name: column.values.shape for name, column in future.index.items()}
            if sizes != dict.fromkeys(end["names"], (len(future),)):
                raise ValueError("the end of its table does not fit its index")
    predict(model, typed_rows(model, gaps), PredictionRequest(numbered=True))


def _damaged(path: Path, cause: str) -> MlrError:
    return MlrError(
        "damaged-model", f"{path} is damaged: {cause}", "restore it from a copy, or fit and save it again"
    )


def _checksum(text: str | bytes) -> str:
    """Hash the values in some JSON and not their spelling, so that a file may be reformatted."""
    values = {name: part for name, part in json.loads(text, parse_int=float).items() if name not in _HEAD}
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Turn arrays into lists.

    JSON has no infinity and no NaN, so those become {"float": "inf"} and the like.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return {"float": repr(value)} if isinstance(value, float) and not isfinite(value) else value


def _restored(value: dict[str, Any]) -> Any:
    """Read back an infinity or a NaN that `_plain` wrote. Any other object stays as it is."""
    if len(value) == 1 and value.get("float") in ("inf", "-inf", "nan"):
        return float(value["float"])
    return value
