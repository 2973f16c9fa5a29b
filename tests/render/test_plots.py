from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

from mlrlang.analysis.plots.marks import Bars, Density, Intervals, Line, Points
from mlrlang.commands.interpreter import run
from mlrlang.errors import MlrError
from mlrlang.render import render
from mlrlang.render.axes import limits
from mlrlang.render.figure import plot_image
from mlrlang.render.terminal import cells

from support.oracle import close, oracle
from support.sessions import session_in_blocks_of, session_on

R = oracle("plots")
FIT = "fit y ~ x + I(x^2) + z * g weights=w"
KINDS = [
    "y ~ x * g",
    "pairs",
    "histogram x, g",
    "residuals",
    "residuals x, g",
    "qq",
    "influence",
    "effects",
    "coefficients",
    "selection",
]


def session_of(data, script=""):
    session = session_on(data)
    run(session, script)
    return session


def drawn(statement, session=None):
    return run(session or session_of(R["data"], FIT), f"plot {statement}")[0].plots[0]


def marks(plot, kind, panel=0):
    return [mark for mark in plot.panels[panel].marks if isinstance(mark, kind)]


def largest_rows(values):
    return [str(row + 1) for row in np.argsort(-np.abs(values))[:3]]


def test_residuals_are_those_of_r():
    points, named = marks(drawn("residuals"), Points)
    close([points.x, points.y], [R["fitted"], R["weighted_residual"]])
    assert named.labels == largest_rows(R["weighted_residual"])


def test_normal_quantiles_are_those_of_r():
    plot = drawn("qq")
    points, named = marks(plot, Points)
    close([points.x, points.y], [R["normal"], sorted(R["standardized"])])
    close(marks(plot, Line)[0].y, R["qq_line"])
    assert named.labels == largest_rows(R["standardized"])


def test_influence_is_that_of_r():
    plot = drawn("influence")
    (left, named), (right, _) = marks(plot, Points), marks(plot, Points, 1)
    close([left.x, left.y, right.y], [R["leverage"], R["standardized"], R["cooks"]])
    assert named.labels == largest_rows(R["cooks"])
    bound = marks(plot, Line)[0]
    close(bound.y**2 * bound.x / (1 - bound.x) / 8, np.full(len(bound.x), 3 * np.mean(R["cooks"])))


def test_effects_are_the_predictions_of_r():
    plot = drawn("effects x, z")
    (curve,) = marks(plot, Line)
    close(np.array([curve.y, curve.lower, curve.upper])[:, [0, -1]], R["effect_of_x"])
    # A level's line covers its own rows only, and R gives that straight line at the ends of all the rows.
    lines = {line.series: line for line in marks(plot, Line, 1)}
    ends = min(line.x[0] for line in lines.values()), max(line.x[-1] for line in lines.values())
    close(lines["g = b"].y, np.interp(lines["g = b"].x, ends, R["effect_of_z_in_b"]))


def test_coefficients_lines_and_means_are_those_of_r():
    (ranges,) = marks(drawn("coefficients"), Intervals)
    close([ranges.lower, ranges.upper], R["intervals"])
    plot = drawn("y ~ x + g")
    (line,), (means,) = marks(plot, Line), marks(plot, Intervals, 1)
    close(line.y, R["line"][0] + R["line"][1] * line.x)
    assert plot.panels[0].title == f"r = {R['r']:.2f}"
    close([means.x, means.upper - means.x], [R["means"], R["sds"]])


def test_a_bar_holds_its_left_edge():
    (bars,) = marks(drawn("histogram x", session_of({"x": np.arange(11) / 10})), Bars)
    assert (bars.x.tolist(), bars.y.tolist()) == ([0, 0.2, 0.4, 0.6, 0.8, 1], [2, 2, 2, 2, 3])


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    x = random.normal(size=140_000)
    y = x + x**2 / 2 + random.normal(size=len(x))
    y[77_777] = -40
    return x, y, session_of({"x": x, "y": y}, "fit y ~ x")


def test_many_points_become_a_density_that_keeps_its_outliers(large):
    x, _, session = large
    plot = drawn("y ~ x", session)
    (density,), (points,) = marks(plot, Density), marks(plot, Points)
    assert len(points.x) < 2_000
    assert len(points.x) <= len(x) - density.counts.sum() <= 2 * len(points.x)
    assert (points.x[points.y.argmin()], points.y.min()) == (x[77_777], -40)


def test_the_trend_shows_a_missing_curve(large):
    (trend,) = marks(drawn("residuals", large[2]), Line)
    assert np.interp(0.5, trend.x, trend.y) < -0.2
    assert min(trend.y[[0, -1]]) > 1


def test_thinned_quantiles_stay_on_the_full_curve(large):
    from scipy.special import ndtr

    x, y, session = large
    residual = y - np.polyval(np.polyfit(x, y, 1), x)
    leverage = 1 / len(x) + (x - x.mean()) ** 2 / x.var() / len(x)
    exact = np.sort(residual / np.sqrt(residual @ residual / (len(x) - 2) * (1 - leverage)))
    points, named = marks(drawn("qq", session), Points)
    assert len(points.x) < 2_500 and named.labels[0] == "77778"
    np.testing.assert_allclose(points.y, exact[(ndtr(points.x) * len(x)).astype(int)], atol=1e-3)


def test_an_effect_among_very_many_inputs_is_the_prediction_at_their_medians():
    inputs = np.random.RandomState(0).normal(size=(301, 100))
    y = inputs @ np.arange(100) + np.sin(np.arange(301))
    session = session_of({"y": y, **{f"x{at}": x for at, x in enumerate(inputs.T)}}, "fit y ~ .")
    (line,) = marks(drawn("effects x7", session), Line)
    rows = np.tile(np.median(inputs, axis=0), (len(line.x), 1))
    rows[:, 7] = line.x
    intercept, *slopes = np.linalg.lstsq(np.column_stack([np.ones(301), inputs]), y)[0]
    close(line.y, intercept + rows @ slopes)


def test_selection_marks_the_model_chosen():
    session = session_of(R["data"], f"{FIT}; select best by=bic")
    panel = drawn("selection", session).panels[-1]
    assert panel.y.label == "BIC"
    assert panel.marks[-1].x.tolist() == [len(session.model.formula.terms)]
    assert panel.marks[-1].y[0] == panel.marks[0].y.min()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_fits_the_terminal_and_draws_to_a_file(kind):
    data = {
        **R["data"],
        "g": [{"a": "$a_b$", "b": "<東&\x1b>", "c": "_c"}[level] for level in R["data"]["g"]],
    }
    result = run(session_of(data, f"{FIT}; select forward folds=0"), f"plot {kind}")[0]
    for width in (40, 80):
        lines = render(result, width=width).split("\n")
        assert max(map(cells, lines)) <= width
        assert "".join(lines).isprintable() and any("┌" in line for line in lines)
    words = set(ElementTree.fromstring(plot_image(result.plots[0], "svg")[0]).itertext())
    assert result.plots[0].title in words
    if "g" in kind.split():
        assert {"$a_b$", "<東&\\x1b>", "_c"} <= words


@pytest.mark.parametrize(
    "x",
    [
        [1.0] * 5,
        [1e-321] * 5,
        [1e-320, -2e-320, 0, 0, 0],
        [1e-300, 2e-300, 0, 3e-300, 0],
        1e15 + np.arange(5),
        [np.nan] * 4 + [2.5],
        [np.inf, 1, 2, 3, 4],
        [True] * 5,
    ]
    + [np.datetime64("2020-01-01") + np.arange(5) * step for step in (0, 1, 40, 900)],
)
def test_odd_columns_draw(x):
    session = session_of({"x": np.array(x), "y": [1.0, 3, 2, 5, 4]})
    script = "plot y ~ x; plot x ~ y; plot histogram x; plot histogram x bins=900; plot pairs x, y"
    for result in run(session, script):
        assert "└" in render(result)
    assert plot_image(run(session, "plot pairs x, y")[0].plots[0], "png")[1]


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_files_repeat_to_the_byte(tmp_path, ending, start):
    paths = [tmp_path / f"{name}.{ending}" for name in "ab"]
    results = run(session_of(R["data"]), ";".join(f'plot y ~ x to="{path}"' for path in paths))
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert render(results[0], width=500) == f"Wrote {paths[0]}."


def test_threads_do_not_mix_their_plots():
    results = run(session_of(R["data"]), "plot y ~ x; plot histogram z") * 2
    with ThreadPoolExecutor(4) as pool:
        for draw in (render, lambda result: plot_image(result.plots[0], "png")):
            assert list(pool.map(draw, results)) == list(map(draw, results))


def test_the_terminal_puts_each_point_at_its_ticks():
    session = session_of({"x": [0.0, 4, 10], "y": [10.0, 0, 6]})
    lines = render(run(session, "plot y ~ x")[0], width=80).split("\n")
    below = lines[next(at for at, line in enumerate(lines) if "└" in line) + 1]
    found = {line.split("┤")[0].strip(): below[line.index("•")] for line in lines if "•" in line}
    assert found == {"10": "0", "0": "4", "6": "0"}


def test_yes_or_no_predictions_are_drawn_as_shares():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    session = session_of({"x": x, "y": (random.random(3000) < 1 / (1 + np.exp(-2 * x))).astype(float)})
    dots = run(session, "fit y ~ x method=logistic; plot predictions")[1].plots[0].panels[0].marks[-1]
    assert len(dots.x) == 10 and dots.x[0] < 0.1 and dots.x[-1] > 0.9
    np.testing.assert_allclose(dots.y, dots.x, atol=0.08)


def test_panels_of_pairs_share_their_scales():
    panels = drawn("pairs x, y, z").panels
    assert limits(panels[0])[0] == limits(panels[1])[0] == limits(panels[3])[0]
    assert limits(panels[3])[1] == limits(panels[4])[1] == limits(panels[5])[0]


@pytest.mark.parametrize("kind", ["y ~ x", "histogram y", "residuals", "qq", "influence"])
def test_the_size_of_a_block_changes_nothing(large, kind):
    x, y, session = large
    in_blocks = session_in_blocks_of(30_000, {"x": x, "y": y})
    run(in_blocks, "fit y ~ x")
    for one, other in zip(drawn(kind, session).panels, drawn(kind, in_blocks).panels, strict=True):
        for mark, twin in zip(one.marks, other.marks, strict=True):
            np.testing.assert_allclose(np.array(mark.y, float), np.array(twin.y, float), atol=1e-9)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("plot residuals", "no model"),
        ("plot y ~ xx", "did you mean x"),
        ("plot y ~ x | g", "write x:g"),
        ("plot y ~ x:z", "plot effects"),
        ("plot y ~ 1", "histogram"),
        ("plot y ~ x where x > 99", "no rows"),
        ("plot pairs x", "at least two"),
        ('plot y ~ x to="a.gif"', ".png, .svg or .pdf"),
        ("plot selection", "select backward"),
        ("fit y ~ x; plot effects z", "its inputs are x"),
        ("fit y ~ x; plot qq x", "takes no columns"),
        ("fit y ~ x; plot residuals z where x > 0", "on the fit"),
        ("fit y ~ x; plot qq where x > 0", "on the fit"),
        ("fit y ~ 1; plot effects", "no inputs"),
        ("let v = 2 * x; fit v ~ x; plot qq", "exactly"),
    ],
)
def test_mistakes_say_what_to_do(script, said):
    with pytest.raises(MlrError) as raised:
        session_of(R["data"], script)
    assert said in str(raised.value)


def test_what_is_not_drawn_is_noted():
    data = {"y": [np.nan, *range(79)], "shop": [f"s{at % 40}" for at in range(80)]}
    notes = run(session_of(data), "plot y ~ shop")[0].notes
    assert {note.code for note in notes} == {"omitted", "many-levels"}


def test_effects_follow_how_the_model_reads_a_number():
    session = session_of(R["data"], "let k = round(2 * w); fit y ~ I(z > 2) + factor(k)")
    plot = drawn("effects", session)
    (step,) = marks(plot, Line)
    assert np.count_nonzero(np.diff(step.y.round(9))) == 1
    assert step.x[np.flatnonzero(np.diff(step.y.round(9)))[0]] == pytest.approx(2, abs=0.05)
    assert plot.panels[1].y.levels == ["1", "2", "3", "4"]
