"""This module pickles models and design specs, as versioned plain data and the name of `mlrlang.restore`.

The caller's own objects, which are a pandas index and any functions, are pickled as they are. Every use of
the interface imports this module, so what only pickling needs is imported where it is used.
"""

from __future__ import annotations

import copyreg
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlrlang.api.design import DesignSpec
from mlrlang.api.model import Model
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.expressions.host import hosting
from mlrlang.model.fit import with_rows

VERSION = 1


def restore(saved: Mapping[str, Any]) -> Any:
    """Rebuild a model or a design spec from the plain data in its pickle. `pickle` calls this by itself."""
    from mlrlang.api.snapshot import decoded
    from mlrlang.model import plain, storage

    if saved["version"] > VERSION or saved["model_version"] > storage.VERSION:
        raise MlrError("newer-model", "this pickle is from a newer mlrlang", "upgrade mlrlang to open it")
    parts = decoded(saved["parts"])
    if saved["kind"] == "spec":
        spec = plain.read_spec(parts["formula"], parts["design"])
        return DesignSpec(spec, parts["reading"], saved["sparse"], saved["functions"])
    session = Session(parts["table"], plain.from_plain(parts["model"]), saved["files"])
    session.loaded, session.functions = tuple(map(Path, saved["loaded"])), saved["functions"]
    if parts["lineage"]:
        try:
            with session.hosting():
                session.model = with_rows(session.model, parts["lineage"], parts["candidates"])
        except MlrError as error:
            if error.code != "bad-response":  # A fit that is no longer allowed keeps its stored estimates.
                raise
    return Model(session, parts["result"], saved["index"])


def _plain_model(public: Model) -> dict[str, Any]:
    """Describe a model as plain data. A table that is read in blocks stays behind, as in a model file."""
    from mlrlang.api.snapshot import encoded
    from mlrlang.model import plain

    session, index = public._session(), public._index
    model, table, pandas = session.model, session.current_table, sys.modules.get("pandas")
    training = model.training if model.training and model.training.design.rows.table.in_memory else None
    with session.hosting():
        described = plain.to_plain(model)
    parts = {
        "model": described,
        "lineage": training and training.lineage,
        "candidates": training and training.candidates.formula,
        "table": table if table and table.table.in_memory else None,
        "result": public.result._result,
    }
    is_default = (
        pandas and isinstance(index, pandas.RangeIndex) and index.equals(pandas.RangeIndex(len(index)))
    )
    return {
        **_head("model"),
        "parts": encoded(parts),
        "files": session.files,
        "loaded": [str(path) for path in session.loaded],
        "index": None if is_default and index.name is None else index,
        "functions": dict(session.functions),
    }


def _plain_spec(public: DesignSpec) -> dict[str, Any]:
    """Describe a design spec as plain data."""
    from mlrlang.api.snapshot import encoded
    from mlrlang.model import plain

    spec, functions = public._spec, dict(public._functions)
    with hosting(functions):
        parts = {"formula": str(spec.formula), "design": plain.plain_design(spec), "reading": public._reading}
    return {**_head("spec"), "parts": encoded(parts), "sparse": public._sparse, "functions": functions}


def _head(kind: str) -> dict[str, Any]:
    from mlrlang.model import storage

    return {"version": VERSION, "model_version": storage.VERSION, "kind": kind}


restore.__module__ = "mlrlang"  # So that pickles name it by its public place, wherever it is defined.
copyreg.pickle(Model, lambda model: (restore, (_plain_model(model),)))
copyreg.pickle(DesignSpec, lambda spec: (restore, (_plain_spec(spec),)))
