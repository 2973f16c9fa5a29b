"""This module fits from Python. Each method runs the command of its name, with the same options."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, overload

from mlrlang import limits
from mlrlang import result as core
from mlrlang.api.result import PlainNote, Result, as_frame, warn_of_lost_rows
from mlrlang.api.tables import as_columns, index_of, use_data
from mlrlang.commands.declaration import Command, commands
from mlrlang.commands.interpreter import call
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.formula import Formula, Tilde
from mlrlang.render import render
from mlrlang.syntax import quote_text
from mlrlang.syntax.values import Held
from mlrlang.wording import quote_name

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


def fit(
    formula: str | Formula | Tilde,
    data: Any,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    **options: Any,
) -> Model:
    """Fit a formula to a pandas, polars, Arrow or Dask table, a dict of columns, or a file.

    The options are those of the command `fit`, and `where`. Expressions go as text, and may call
    `functions`, which get whole NumPy columns and win over the built-in ones.
    """
    session = Session()
    notes = use_data(session, data)
    if functions:
        session.table.rows.require_in_memory("a fit with functions=")
        session.functions = dict(functions)
    return Model(session, _with_notes(call(session, "fit", formula, **options), notes), index_of(data))


def _with_notes(result: core.Result, of_data: Sequence[core.Note]) -> core.Result:
    """Put the notes from reading the data before a fit's own, and warn of those that tell of lost rows."""
    notes = [*of_data, *result.notes]
    warn_of_lost_rows(notes)
    return replace(result, notes=notes)


def load_model(path: FilePath) -> Model:
    """Read a model that `save` wrote. It gives `summary`, `test` and `predict`."""
    session = Session()
    return Model(session, call(session, "open", path))


def _listed(value: Any) -> Any:
    """Make a list of typed values that come as an array, a Series or a range.

    Whole numbers too long for a double go as text, since they are keys.
    """
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1:
        return list(map(_listed, value))
    return str(value) if isinstance(value, Integral) and abs(int(value)) >= 10**15 else value


def _on_models() -> list[str]:
    """List the commands that need a model."""
    return [name for name, command in commands().items() if command.needs == "model"]


class Model:
    """A `Model` is a fitted model, which never changes.

    Every value of `fit` is an attribute, and every command that needs a model is a method.
    """

    formula: str
    equation: str
    terms: list[str]
    n: int
    omitted: int
    df_residual: int
    sse: float
    sigma: float
    rmse: float
    r2: float
    adj_r2: float
    f: float
    f_p: float
    loglik: float
    aic: float
    bic: float
    cp: float
    """This, `cv_r2` and `cv_rmse` are there only after `select`."""
    cv_r2: float
    cv_rmse: float

    def __init__(self, session: Session, result: core.Result, index: Any = None) -> None:
        self._model, self._table, self._index = session.model, session.current_table, index
        self._files, self._loaded, self._functions = session.files, session.loaded, session.functions
        self._paragraphs = [each for each in session.results if each.command == "note"]
        self.result = Result(result)
        """This is the result of the statement that made this model."""

    def __getattr__(self, name: str) -> Any:
        if "result" in vars(self) and name in self.result.values:
            return self.result.values[name]
        if name in _on_models():
            return self._method_for(commands()[name])
        raise AttributeError(f"a Model has no attribute {name!r}")

    def __deepcopy__(self, _: Any) -> Model:
        return self

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *self.result.values, *_on_models()})

    @property
    def values(self) -> dict[str, Any]:
        """Return the figures of its summary by name, such as `r2` and `n`."""
        return self.result.values

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Return the tables of its summary: `coefficients`, and after `select` its `steps` or `subsets`."""
        return self.result.tables

    @property
    def notes(self) -> list[core.Note]:
        """Return the warnings and remarks that came with the fit."""
        return self.result.notes

    @property
    def coefficients(self) -> pd.DataFrame:
        """Return a frame of `estimate se t p lower upper`, indexed by the coefficients' names."""
        import numpy as np
        import pandas as pd

        columns = dict(self._model.coefficients)
        names = pd.Index(columns.pop("name"), dtype=object, name="name")
        return pd.DataFrame(
            np.array(list(columns.values())).T, names, pd.Index(list(columns), dtype=object), copy=False
        )

    @property
    def vcov(self) -> pd.DataFrame:
        """Return the coefficients' covariance under the model's kind of errors. Aliased ones are NaN."""
        import numpy as np
        import pandas as pd

        model, names = self._model, self._model.spec.names
        model.require("vcov", "covariance")
        if len(names) > limits.DENSE_COLUMNS:
            message = f"the covariance of {len(names):,} coefficients is too large to write out"
            raise MlrError("limit", message, "write the large factor after a |, or use test and means")
        matrix, unknown = model.covariance.of(np.eye(len(names))), np.isnan(model.coefficients["se"])
        matrix[unknown], matrix[:, unknown] = np.nan, np.nan
        return pd.DataFrame(matrix, names, names, copy=False)

    @property
    def fitted(self) -> pd.Series:
        """Return each used row's fitted mean, as R's `fitted` does: for `log(y) ~ x`, that of log(y)."""
        return self._on_fitted_rows("fit").rename("fitted")

    @property
    def residuals(self) -> pd.Series:
        """Return the response less `fitted`, unweighted."""
        return self._on_fitted_rows("error").rename("residual")

    def _on_fitted_rows(self, field: str) -> pd.Series:
        is_linear = self._model.family.link == "identity"
        values = self.predict(scale="model" if is_linear else "response")[field]
        values.attrs = {}
        return values

    def predict(self, data: Any = None, /, **options: Any) -> pd.DataFrame:
        """Predict a table, a file, a record or a list of records, typed values, or else the rows fitted.

        The frame's `attrs` hold the `notes`, and the `scores` if the response was there.
        """
        options = {name: _listed(value) for name, value in options.items()}
        data = as_columns(data)
        result = call(self._session(), "predict", Held(data) if isinstance(data, list) else data, **options)
        warn_of_lost_rows(result.notes)
        frame = as_frame(result.tables["predictions"])
        is_fitted = data is None and not set(options) - {"level", "id", "strict", "scale", "unseen"}
        index, positions = self._index if is_fitted else index_of(data), frame.pop("row").to_numpy() - 1
        if "next" in options:  # Its rows are the steps, whatever rows gave their inputs.
            index = None
        if index is None:
            frame.index = positions
        else:
            frame.index = index if len(index) == len(frame) else index[positions]
        frame.attrs = {
            "notes": [PlainNote(asdict(note)) for note in result.notes],
            "scores": dict(result.values),
        }
        return frame

    def select(self, method: str, **options: Any) -> Model:
        """Return the model that `backward`, `forward`, `stepwise`, `best` or `lasso` chooses."""
        return self._made("select", method, **options)

    def update(self, formula: str, data: Any = None, **options: Any) -> Model:
        """Fit again with the formula edited, as in `". ~ . - gas"`, on the same table or on `data`."""
        session = self._session()
        notes = [] if data is None else use_data(session, data)
        result = _with_notes(call(session, "update", formula, **options), notes)
        return Model(session, result, self._index if data is None else index_of(data))

    @overload
    def outliers(self, action: None = None, **options: Any) -> Result: ...
    @overload
    def outliers(self, action: Literal["remove"], **options: Any) -> Model: ...
    def outliers(self, action: str | None = None, **options: Any) -> Result | Model:
        """List the influential rows, numbered from 1, or with "remove" fit the model without them."""
        return self._made("outliers", action, **options) if action else self._asked("outliers", **options)

    def summary(self, **options: Any) -> Result:
        """Give the table of coefficients and the figures of the fit."""
        return self._asked("summary", **options)

    def design(self, **options: Any) -> Result:
        """Give the first rows of the design matrix, and how factors are coded."""
        return self._asked("design", **options)

    def explain(self, *inputs: str, **options: Any) -> Result:
        """Say in sentences what each input does to the response, or only the inputs named."""
        return self._asked("explain", *inputs, **options)

    def means(self, *factors: str, **options: Any) -> Result:
        """Give adjusted means and their differences, as in `means("city", by="size")`."""
        return self._asked("means", *factors, **options)

    def slopes(self, number: str, **options: Any) -> Result:
        """Give average slopes, as in `slopes("price", by="city")`."""
        return self._asked("slopes", number, **options)

    def anova(self, **options: Any) -> Result:
        """Test each term as a whole."""
        return self._asked("anova", **options)

    def test(self, *restrictions: str | Sequence[str], **options: Any) -> Result:
        """Test linear restrictions jointly, as in `test("gas = 0", "miles = 2 * deliveries")`."""
        return self._asked("test", *restrictions, **options)

    def label(self, labels: Mapping[str, str]) -> Model:
        """Return this model with the names that readers see for some columns, in plots and documents."""
        session = self._session()
        call(
            session, "label", *(f"{quote_name(name)} = {quote_text(words)}" for name, words in labels.items())
        )
        result = replace(self.result._result, column_labels=session.column_labels())
        return Model(session, result, self._index)

    def note(self, text: str) -> Model:
        """Return this model with a paragraph of your own for the first page of its report."""
        session = self._session()
        call(session, "note", text)
        return Model(session, self.result._result, self._index)

    def compare(self, *others: Model, **options: Any) -> Result:
        """Set this model and the others side by side, named m1, m2 and so on."""
        session = self._session()
        session.models = {f"m{at}": model._model for at, model in enumerate((self, *others), 1)}
        return Result(call(session, "compare", *session.models, **options))

    def boxcox(self, **options: Any) -> Result:
        """Find the power of the response that suits the model best."""
        return self._asked("boxcox", **options)

    def vif(self, **options: Any) -> Result:
        """Give each term's variance inflation factor."""
        return self._asked("vif", **options)

    def diagnose(self, **options: Any) -> Result:
        """Check the model's assumptions, and say what to do about those that fail."""
        return self._asked("diagnose", **options)

    def validate(self, **options: Any) -> Result:
        """Score the model on rows that it was not fitted to."""
        result = self._asked("validate", **options)
        warn_of_lost_rows(result.notes)
        return result

    def stability(self, **options: Any) -> Result:
        """Repeat the search on resamples, and say how often each term is chosen."""
        return self._asked("stability", **options)

    def plot(self, kind: str, *columns: str, **options: Any) -> Result:
        """Draw a plot, which shows as a picture in Jupyter and prints as text. `to=` writes a file."""
        return self._asked("plot", kind, *columns, **options)

    def export(self, what: str, path: FilePath, **options: Any) -> Result:
        """Write a table, or the model as SQL, to a file, as the `export` command does."""
        return self._asked("export", what, path, **options)

    def report(self, path: FilePath, **options: Any) -> Result:
        """Write a report on the model to a file."""
        return self._asked("report", path, **options)

    def save(self, path: FilePath, **options: Any) -> None:
        """Store the model as JSON, which `load_model` reads."""
        self._asked("save", path, **options)

    def __repr__(self) -> str:
        return repr(self.result)

    def _repr_html_(self) -> str:
        return self.result.render("html")

    def _session(self) -> Session:
        """Make a new session around this model, so that threads share nothing that changes."""
        session = Session(self._table, self._model, self._files)
        session.loaded, session.functions = self._loaded, self._functions
        session.transcript.add(self.result._result, self._model, of_model=True)
        for paragraph in self._paragraphs:
            session.transcript.add(paragraph, self._model, of_model=False)
        return session

    def _method_for(self, command: Command) -> Callable[..., Result | Model]:
        """Make the method of a command that has none written out. Its docstring is the command's help."""
        from mlrlang.commands.manual import help_on

        def method(*arguments: Any, **options: Any) -> Result | Model:
            run = self._made if command.makes == "model" else self._asked
            return run(command.name, *arguments, **options)

        method.__name__, method.__doc__ = command.name, render(help_on(command.name))
        return method

    def _asked(self, command: str, /, *arguments: Any, **options: Any) -> Result:
        """Run a command on this model, and return its result."""
        return Result(call(self._session(), command, *arguments, **options))

    def _made(self, command: str, /, *arguments: Any, **options: Any) -> Model:
        """Run a command on this model, and return the model that it makes."""
        session = self._session()
        return Model(session, call(session, command, *arguments, **options), self._index)
