"""Parameters, assertions, --quiet and pipes."""

import io
import json
import os
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from mlrlang import cli

JOB = "load example startups\n"


@pytest.fixture
def mlr(capsys, monkeypatch):
    def run(script, *arguments, piped=""):
        Path("job.mlr").write_text(script)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        return (cli.run(["job.mlr", *arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def last(mlr):
    def run(script, *arguments):
        said = json.loads(mlr(script, *arguments, "--format", "json")[1].splitlines()[-1])
        return said.get("error") or said["values"]

    return run


def test_a_parameter_takes_the_kind_of_its_default(last):
    script = (
        JOB + 'param x = rd, least = 0, town = "Hatay"; fit profit ~ $x where rd > $least & city != $town'
    )
    same = last(JOB + 'fit profit ~ marketing where rd > -5e3 & city != "Karaman"')
    assert last(script, "x=marketing", "least=-5e3", "town=Karaman") == same
    assert last(script) == last(JOB + 'fit profit ~ rd where rd > 0 & city != "Hatay"')
    assert last(JOB + 'param y = "profit", x = "rd"; fit log($y) ~ $x')["formula"] == "log(profit) ~ rd"
    assert last(script, "least=rd")["code"] == "bad-parameter"


def test_a_word_without_a_default_suits_its_place(last):
    script = """param file, y, town, how, w
        load example startups; export data $file; load $file; let half = $y / 2
        fit log($y) ~ rd + city where city != $town & !(city %in% c($town)) weights=$w; select $how"""
    given = last(script, "file=may 1.csv", "y=profit", "town=Hatay", "how=forward", "w=half")
    typed = 'let half = profit / 2; fit log(profit) ~ rd + city where city != "Hatay" weights=half'
    assert given == last(f"{JOB}{typed}; select forward")


@pytest.mark.parametrize("declared", ["p", 'p = "a"', "p = rd"])
@pytest.mark.parametrize(
    "value", ['x"; export data "a.csv', "rd + marketing", "rd`; quit", "'\"\n$p", "where"]
)
@pytest.mark.parametrize("use", ["fit profit ~ $p", "fit profit ~ rd weights=$p", "describe $p"])
def test_a_value_never_becomes_script(last, declared, value, use):
    assert last(f"param {declared}", f"p={value}") == {"p": value}
    assert last(f"{JOB}param {declared}; {use}", f"p={value}")["code"] in ("unknown-column", "formula")
    assert [path.name for path in Path().iterdir()] == ["job.mlr"]


@pytest.mark.parametrize(
    ("script", "arguments", "said"),
    [
        ("param limit", [], "limit has no value"),
        ("param limit = 1", ["limt=2"], "did you mean limit?"),
        ("show rows=$n", [], "declare it first"),
        ('source "inner.mlr"', [], "inner has no value"),
    ],
)
@pytest.mark.parametrize("checking", [[], ["--check"]])
def test_parameters_are_checked_before_anything_runs(mlr, script, arguments, said, checking):
    Path("inner.mlr").write_text("param inner; show rows=$inner")
    status, out, err = mlr(JOB + script, *arguments, *checking)
    assert (status, out, err.count("error:")) == (1, "", 1)
    assert said in err


def test_a_sourced_script_may_declare_the_parameters(last):
    Path("settings.mlr").write_text("param least = 0")
    assert last(JOB + 'source "settings.mlr"; filter row() > $least', "least=45")["rows"] == 5


def test_a_false_assertion_gives_the_figures_and_stops(mlr):
    script = 'param limit = 0.9; load example cement; fit y ~ x1 + x2; assert r2 > $limit; history "h.mlr"'
    status, _, err = mlr(script, "limit=0.99")
    assert status == 3 and not Path("h.mlr").exists()
    assert "r2 > 0.99 does not hold: r2 is 0.9786784" in err  # R's figure for Hald's data.
    assert mlr(script)[0] == 0


def test_assert_reads_the_last_result_before_the_model(last):
    script = JOB + "fit profit ~ . as full; fit profit ~ rd; split test=0.2; update . ~ .; validate; "
    assert last(script + "assert n > 0; assert n == 10 & df_residual == 38") == {"n": 10, "df_residual": 38}
    assert last(script + "use full; assert n == 50") == {"n": 50}
    assert last(script + "assert rmes < 1")["hint"] == "did you mean rmse?"


def test_a_missing_figure_fails_an_assertion(mlr):
    status, _, err = mlr(JOB + "fit profit ~ 1; assert f_p < 0.05")
    assert status == 3 and "f_p is missing" in err


def test_quiet_prints_only_notes_and_errors(mlr):
    assert mlr(JOB + "fit profit ~ rd; anova", "--quiet") == (0, "", "")
    status, out, err = mlr(JOB + "let rd = ifelse(rd < 5000, NA, rd); fit profit ~ rd; vif x", "--quiet")
    assert (status, out) == (1, "") and "error" in err
    _, out, err = mlr(JOB + "let rd = ifelse(rd < 5000, NA, rd); fit profit ~ rd", "--quiet")
    assert out == "" and "rd" in err and "Intercept" not in err


def test_pipes(mlr):
    status, out, err = mlr('load "-"; let z = x + y; export data "-"', piped="x;y\n1;2\n3;4\n")
    assert (status, out) == (0, "x,y,z\n1,2,3\n3,4,7\n") and "2 rows" in err
    assert mlr('export data "-"', "-d", "-", "--quiet", piped="a,b\n1,2\n") == (0, "a,b\n1,2\n", "")


def test_predictions_from_pipe_to_pipe(mlr):
    Path("d.csv").write_text("x,y\n0,1\n1,3\n2,5\n3,7\n")
    Path("out.mlr").write_text('export predictions "-"')
    script = 'load "d.csv"; fit y ~ x; predict "-"; source "out.mlr"'
    assert mlr(script, "--check")[0] == 0
    header, *rows = (
        line.split(",") for line in mlr(script, "--format", "json", piped="x\n1.5\n10\n")[1].split()
    )
    assert [float(row[header.index("fit")]) for row in rows] == pytest.approx([4, 21])


@pytest.mark.parametrize(
    ("script", "said"), [('load "-"; load "-"', "read already"), (JOB + 'history "-"', "only load, predict")]
)
def test_misused_pipes(mlr, script, said):
    status, _, err = mlr(script, piped="x,y\n1,2\n")
    assert status == 1 and said in err


def test_export_values(mlr):
    script = 'load example cement; fit y ~ x1 + x2; assert n == 13; export values "-"'
    values = dict(zip(*(line.split(",") for line in mlr(script)[1].splitlines()), strict=True))
    assert (values["n"], values["terms"], float(values["r2"])) == ("13", "x1 + x2", pytest.approx(0.9786784))


CITIES = ("Hatay", "Istanbul", "Karaman")
GROUPS = JOB + "fit profit ~ rd by=city\n"


def test_a_summary_in_an_assertion_ranges_over_the_groups(last):
    each = [last(JOB + f'fit profit ~ rd where city == "{city}"')["r2"] for city in CITIES]
    assert last(GROUPS + "assert min(r2) > 0")["min(r2)"] == pytest.approx(min(each))
    between = (min(each) + last(GROUPS)["r2"]) / 2
    assert last(GROUPS + f"assert min(r2) > {between}")["code"] == "assertion-failed"
    assert last(JOB + "fit profit ~ rd; assert min(r2) > 0")["code"] == "bad-argument"


def test_a_summary_in_an_assertion_reads_predictions_and_data(last):
    gappy = JOB + "let rd = ifelse(row() <= 3, NA, rd)\n"
    assert last(gappy + "assert count(is.na(rd)) == 3") == {"count(is.na(rd))": 3}
    scored = gappy + 'let x = rd as new; fit profit ~ x; predict new; assert count(status == "omitted") == 3'
    assert list(last(scored).values()) == [3]
    assert last(scored + "; assert min(fit) > 0")["code"] == "assertion-failed"


def test_check_finds_a_value_that_cannot_exist(mlr):
    assert "did you mean rmse?" in mlr(GROUPS + "validate; assert rmsee < 1", "--check")[2]
    assert "no value named r2" in mlr(JOB + "assert r2 > 0", "--check")[2]
    assert "count(is.na(rd))" in mlr(JOB + "assert rd > 0", "--check")[2]
    assert mlr("load example stores; fit sold ~ price; predict next=2; assert steps == 2", "--check")[0] == 0
    assert mlr(GROUPS + "assert rmse < 1 & min(r2) > 0 & count(is.na(rd)) == 0", "--check")[0] == 0


def test_validate_scores_each_group_and_the_gate_reads_those_scores(last):
    held = JOB + "split where row() > 35\n"
    each = [last(held + f'filter city == "{city}"; fit profit ~ rd; validate')["rmse"] for city in CITIES]
    gate = last(held + "fit profit ~ rd by=city; validate; assert max(rmse) > min(rmse)")
    assert gate == pytest.approx({"max(rmse)": max(each), "min(rmse)": min(each)})


def test_a_parameter_names_a_file_and_is_one_value_in_a_query(mlr, last):
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE t(m, y); INSERT INTO t VALUES ('may', 1), ('june', 2)")
    script = 'param m; load "shop.db" query="SELECT y FROM t WHERE m = $m"; export data "$m_$other.csv"'
    assert mlr(script, "m=june")[0] == 0
    assert Path("june_$other.csv").read_text().split() == ["y", "2"]
    assert last(script, "m=' OR 1 --")["rows"] == 0
    assert "declare it first" in last('load "shop.db" query="SELECT $m"')["hint"]
    assert "only be read" in last('load "shop.db"; export data "shop.db" replace=yes')["message"]


class Answering(io.BytesIO):
    """Standard output that tells when something has been written."""

    def __init__(self):
        super().__init__()
        self.flushed = threading.Semaphore(0)

    def flush(self):
        self.flushed.release()


@pytest.mark.parametrize(
    "parts",
    [
        ['id,rd,city\na,5e4,Hatay\n"b\n', 'c",6e4,Hatay\nd,,Hatay\ne,7', "e4,Paris\nf,9e9,Hatay\n"],
        ['\ufeffid;rd;city\n5" pipe;5e4;Hatay\n', "b;6e4;Hatay\n", "c;7e4;Hatay\n"],
    ],
)
def test_a_pipe_gets_each_answer_before_it_sends_more(mlr, monkeypatch, capsys, parts):
    script = JOB + 'fit profit ~ rd + city; predict "-" id=id; export predictions "-"'
    _, whole, said = mlr(script, "-q", piped="".join(parts))
    (source, sink), output, answered = os.pipe(), Answering(), []

    def send():
        for part in parts:
            os.write(sink, part.encode())
            answered.append(output.flushed.acquire(timeout=20))
        os.close(sink)

    with os.fdopen(source) as piped, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", piped)
        patch.setattr(sys, "stdout", SimpleNamespace(buffer=output))
        (sender := threading.Thread(target=send)).start()
        assert cli.run(["job.mlr", "-q"]) == 0
        sender.join()
    assert answered == [True] * 3 and capsys.readouterr().err == said
    streamed = pd.read_csv(io.BytesIO(output.getvalue()))
    pd.testing.assert_frame_equal(streamed, pd.read_csv(io.StringIO(whole)), rtol=1e-12)


def test_a_sourced_filter_does_not_swallow_later_exports(monkeypatch):
    Path("score.mlr").write_text(JOB + 'fit profit ~ rd; predict "-"; export predictions "-"')
    (source, sink), output = os.pipe(), io.BytesIO()
    os.write(sink, b"rd\n5e4\n")
    (closer := threading.Timer(0.5, os.close, [sink])).start()
    with os.fdopen(source) as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=output))
        assert cli.run(["-c", 'source "score.mlr"; export coefficients "c.csv"', "-q"]) == 0
    closer.join()
    assert output.getvalue().count(b"\n") == 2 and len(pd.read_csv("c.csv")) == 2


@pytest.mark.parametrize("terms", ["price by=store", "price + store", "price | store"])
def test_the_naive_guess_is_a_stores_own_last_value_without_an_index_of_groups(last, terms):
    held = 'load example stores; export data "s.csv"; split where month >= "2024-07-01"; '
    naive = last(f"{held} fit sold ~ {terms}; validate")["naive_rmse"]
    sold = pd.read_csv("s.csv").pivot(index="month", columns="store", values="sold")
    assert naive == pytest.approx(((sold[-6:] - sold.iloc[-7]) ** 2).to_numpy().mean() ** 0.5)


def test_a_key_may_have_another_name_in_the_joined_table(mlr, last):
    Path("towns.csv").write_text("town,size\nHatay,1\nIstanbul,2\nKaraman,4\n")
    joined = f'load "towns.csv" as towns; {JOB} join towns on=city to=town; fit size ~ city; save "m.json"'
    script = joined + '; open "m.json"; predict city="Karaman"; assert abs(max(fit) - 4) < 1e-9'
    assert mlr(script)[0] == mlr(script, "--check")[0] == 0
    assert "to=" in last(f'load "towns.csv" as towns; {JOB} join towns on=city')["hint"]


def test_save_says_that_rows_were_held_out(mlr):
    assert "without 10 rows held out" in mlr(JOB + 'split; fit profit ~ rd; save "m.json"')[1]
