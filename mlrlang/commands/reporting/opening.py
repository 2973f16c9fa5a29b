"""This module writes a report's first page, for a reader who will see no statement and no coefficient."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from mlrlang.commands.reporting.inquiry import Inquiry
from mlrlang.commands.reporting.trial import TEST_ROWS, Trial, trial_of
from mlrlang.digits import percent, percent_as_typed, significant
from mlrlang.expressions.steps import plan
from mlrlang.model.model import Model
from mlrlang.model.prediction.units import response_transform
from mlrlang.render.labels import Labels
from mlrlang.result import Note, Result
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Name, walk
from mlrlang.wording import counted, listed

MAIN_EFFECTS = 4
FORECAST_ROWS = 31
_WEAK_INSTRUMENTS = 10
"""By the usual rule of thumb, a first-stage F below this is weak."""
_NEGLIGIBLE_R2 = 0.1
"""By chance alone, a fit to noise can score a little above 0 on a few dozen rows."""
_SAID_ELSEWHERE = frozenset(["back-transformed", "outside-where", "untestable", "many-levels", "unit-weight"])


def subject_of(model: Model, labels: Labels) -> str:
    """Name what a model is about: its response, without any logarithm or power."""
    transform = response_transform(model)
    return labels.term(label_of(transform.inner) if transform else model.outcome)


def opening(inquiry: Inquiry, plots: bool) -> list[Result]:
    """Say what was modelled, how well it predicts new rows, what it found, and what to be careful of."""
    labels = Labels(inquiry.labels)
    trial, explained = trial_of(inquiry), inquiry.answer(f"explain top={MAIN_EFFECTS}")
    parts = [Result(title="What was modelled", text=[" ".join(_what_was_modelled(inquiry.model, labels))])]
    if trial:
        pictures = [replace(labels.plot(plot), compact=True) for plot in trial.plots()] if plots else []
        text = [" ".join(trial.sentences()), *_earlier_test(inquiry, trial)]
        parts.append(Result(title="How well it predicts", text=text, plots=pictures))
    if explained:
        # Its first paragraph is on the fitted rows' R², and any last one on what else to type.
        points = _with_terms_labelled(explained.text[1 : 1 + MAIN_EFFECTS], inquiry.model, labels)
        parts.append(Result(title="What matters most", points=points))
    elif summary := inquiry.answer("summary"):
        parts.append(replace(summary, title="The estimates", notes=()))
    cautions = _with_terms_labelled(
        dict.fromkeys(_cautions(inquiry, trial, explained)), inquiry.model, labels
    )
    parts.append(Result(title="What to be careful of", points=cautions))
    forecasts = [result for result in inquiry.asked("predict") if "steps" in result.values]
    return [*parts, *(_forecast(result, inquiry.labels) for result in forecasts[-1:])]


def _earlier_test(inquiry: Inquiry, trial: Trial) -> Iterator[str]:
    """Recall the test that the user ran before fitting to every row, which the folds have replaced."""
    tested = inquiry.earlier_test()
    if tested and trial.description != TEST_ROWS and tested.values["n"]:
        rmse, naive = (significant(tested.values[name]) for name in ("rmse", "naive_rmse"))
        # A test in time has its verdict as text, and any other of a transformed response in its closing.
        verdict = tested.text or tested.closing or [f"RMSE is {rmse}, against a naive {naive}."]
        if trial.outer_quantile:
            verdict = [f"Its predictions lay above {percent(tested.values['share_below'], 0)} of them."]
        recalled = "Before that, the same formula was fitted without the test rows, and tried on them."
        yield " ".join([recalled, *verdict])


def _failed_groups(inquiry: Inquiry) -> Iterator[str]:
    """Name the groups whose own fits predict nothing, which the score of all rows together would hide."""
    validated = inquiry.latest("validate")
    if validated and "scores" in validated.tables and validated.values["r2"] >= _NEGLIGIBLE_R2:
        scores = validated.tables["scores"].columns
        failed = [
            group for group, r2 in zip(scores["group"], scores["r2"], strict=True) if r2 < _NEGLIGIBLE_R2
        ]
        if failed:
            yield (
                f"For {listed(failed, 10)}, it predicts next to nothing: R² on new rows is under "
                f"{_NEGLIGIBLE_R2}. The overall score hides that."
            )


def _forecast(result: Result, labels: Mapping[str, str]) -> Result:
    """Cut the user's forecast down to the columns and notes that a reader needs."""
    grid = result.tables["predictions"]
    for_one_row = "lower" not in grid.hidden
    footer = grid.footer or ""
    if for_one_row:
        level = percent_as_typed(result.facts["level"])
        footer = (
            f"If the model holds, each actual value has a {level} chance of lying between Lower and Upper."
        )
    if "mean" in grid.columns:
        footer += " It is as likely to be above Forecast as below; for totals, add up Mean."
    grid = replace(
        grid,
        hidden=[*grid.hidden, "row", "status", *(("mean_lower", "mean_upper") if for_one_row else ())],
        headings={
            **grid.headings,
            **{name: labels[name] for name in grid.styles if name in labels},
            "fit": "Forecast",
        },
        most_rows=FORECAST_ROWS,
        footer=footer,
    )
    notes = [replace(note, hint=None) for note in result.notes if note.code not in _SAID_ELSEWHERE]
    return Result(tables={"predictions": grid}, notes=notes, title="What it forecasts")


def _with_terms_labelled(sentences: Iterable[str], model: Model, labels: Labels) -> list[str]:
    """Relabel terms such as log(x). A bare name is left alone, since it may be an ordinary word."""
    nodes = (node for variable in model.spec.variables for node in walk(variable))
    names = {*map(label_of, nodes), *model.spec.inputs}
    calls = sorted((name for name in names if name.endswith(")")), key=len, reverse=True)
    if not calls:
        return list(sentences)
    pattern = re.compile(rf"(?<![\w(])(?:{'|'.join(map(re.escape, calls))})")
    return [pattern.sub(lambda found: labels.term(found[0]), sentence) for sentence in sentences]


def _known_only_later(model: Model) -> list[str]:
    """List the inputs that follow neither from the time and the group nor from earlier rows."""
    rows = model.trained("report").design.rows
    keys = filter(None, [rows.index.time, rows.index.group] if rows.index else [])
    known = [part.name for key in keys for part in walk(key) if isinstance(part, Name)]
    known += [
        *plan(rows.steps, known)[1],
        *(name for name, kind in model.recipe.kinds.items() if kind == "date"),
    ]
    plans = {name: plan(rows.steps, [name]) for name in model.spec.inputs}
    return [
        name
        for name, (steps, sources) in plans.items()
        if not any(step.is_lag for step in steps) and not set(sources) <= set(known)
    ]


def _what_was_modelled(model: Model, labels: Labels) -> Iterator[str]:
    """Yield sentences on the model's response, inputs, rows and method."""
    formula, options = model.formula, model.options
    spec = model.spec
    terms = [
        term
        for term, columns in zip(spec.terms, spec.slices, strict=True)
        if model.fit.coefficients[columns].any()
    ]
    inputs = dict.fromkeys(
        name for term in terms for each in term.variables for name in spec.reads[each.node]
    )
    names = listed((labels.term(name) for name in inputs), 10) or "a constant alone"
    yield f"The model predicts {subject_of(model, labels)} from {names}."
    if model.modelled != model.outcome or response_transform(model):
        article = "" if model.modelled == model.outcome else "the "
        yield f"Its equation gives {article}{labels.text(model.modelled)}."
    if formula.fixed:
        keys = listed(labels.term(str(key)) for key in formula.fixed)
        yield f"Each {keys} has a baseline of its own, so only differences within them count."
    if formula.instruments:
        endogenous, instruments = (
            listed(labels.term(str(term)) for term in terms)
            for terms in (formula.endogenous, formula.instruments)
        )
        yield f"It uses only the variation in {endogenous} that comes with {instruments}."
    method = model.method.title
    if not method.startswith("Poisson"):
        method = method[0].lower() + method[1:]
    where = f" where {labels.text(unparse(options.where))}" if options.where else ""
    weighted = f", weighted by {labels.text(label_of(options.weights))}" if options.weights else ""
    yield f"It was fitted to {counted(model.n, 'row')}{where}{weighted}. The method is {method}."


def _cautions(inquiry: Inquiry, trial: Trial | None, explained: Result | None) -> Iterator[str]:
    """Yield a sentence for each reason to doubt the model, from its trial, its checks and its notes."""
    model = inquiry.model
    if trial:
        yield from trial.cautions()
        if model.options.by:
            yield from _failed_groups(inquiry)
        if trial.holdout == "time" and (later := _known_only_later(model)):
            names = listed((inquiry.labels.get(name, name) for name in later), 6)
            yield f"The trial was given the actual {names}. Guessing any input will add error."
    else:
        yield "The model has not been tried on new rows here, so its figures may flatter it."
    first_stage = model.fit.tables.get("first_stage")
    if first_stage and min(first_stage.columns["f"]) < _WEAK_INSTRUMENTS:
        yield "The instruments are weak, so the estimates are unreliable."
    if checked := inquiry.latest("diagnose"):
        yield from checked.facts["failures"]
    notes: Sequence[Note] = [
        *model.notes,
        *(note for result in inquiry.asked("validate")[-1:] for note in result.notes),
        *(explained.notes if explained else ()),
    ]
    yield from {note.code: note.message for note in notes if note.code not in _SAID_ELSEWHERE}.values()
    if not model.formula.instruments:
        yield "These are associations. They do not show that changing an input would change the outcome."
