from pathlib import Path

import pytest

from mlrlang.commands.check import check
from mlrlang.commands.scripts import Script
from mlrlang.errors import Source


def found(script):
    return [(error.line, error.code) for error in check([Script(Source(script))])]


def test_all_errors_at_once_and_each_only_once(monkeypatch):
    monkeypatch.setattr(
        "mlrlang.model.model.Model.__init__", lambda *_, **__: pytest.fail("a model was fitted")
    )
    script = """load example startups
        let size = lgo(rd)
        fit profit ~ size + markting + adminstration as a
        select backward sl=5
        fit profit ~ log(rd + 1 as b
        fit city ~ rd
        fit profit ~ rd^2
        fit profit ~ rd + city as c
        predict rd=1, cty="Hatay"
        predict test
        predict "absent.csv"
        compare a, c, d
        update . ~ . + nothing
        export data "nowhere/d.csv"
        save "m.json"
        diagnose"""
    assert [line for line, _ in found(script)] == [2, 3, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14]
    assert not list(Path().iterdir())


def test_columns_are_followed_through_the_script():
    script = """load example cement as all
        rename heat = y; let a = x1 + 1, b = a * 2; drop x2
        fit heat ~ b + x2
        use all
        fit y ~ x2 + b"""
    assert found(script) == [(3, "unknown-column"), (5, "unknown-column")]


def test_after_a_file_that_cannot_be_read_only_columns_go_unchecked():
    errors = found(
        'load "absent.csv"\nlet z = x\nfit y ~ z + lgo(x)\nfit y ~ x^2\nselect backward\npredict x=1'
    )
    assert [line for line, _ in errors] == [1, 3, 4]


def test_a_missing_table_or_model_is_reported_once():
    assert found("describe\nfit y ~ x\nsummary") == [(1, "no-table")]
    assert found("load example ads\nsummary\nanova") == [(2, "no-model")]


def test_files_that_the_script_writes_first_are_taken_on_trust():
    script = 'load example ads; export data "d.csv"; load "d.csv"; fit sold ~ .; save "m.json"; open "m.json"'
    assert found(script + '; predict "d.csv"') == []


def test_sourced_scripts_are_checked_too():
    Path("a.mlr").write_text("load example cement\nfit y ~ x9\nsummary")
    errors = check([Script(Source('source "a.mlr"\nfit y ~ x8'))])
    assert [(error.span.source.name, error.line) for error in errors] == [
        ("a.mlr", 2),
        (None, 2),
    ]


def test_the_rows_given_to_predict_must_hold_the_inputs():
    Path("new.csv").write_text("x1,x3\n1,2\n")
    script = """load example ads as other; load example cement; let root = sqrt(x2); fit y ~ x1 + root
        predict x1=1
        predict "new.csv"
        predict other
        predict x1=1, x2=4; predict x1=1, root=2
        update . ~ . - root; predict "new.csv" id=x3
        predict "new.csv" id=x4"""
    assert found(script) == [*((line, "missing-input") for line in (2, 3, 4)), (7, "unknown-column")]


def test_after_a_search_any_input_may_have_left():
    script = "load example cement; fit y ~ .; select backward; predict x1=1; update . ~ . + x3; predict x3=1"
    assert found(script) == []


def test_update_keeps_the_options_of_the_fit():
    Path("d.csv").write_text("y,x,z\n0,1,3\n2,2,1\n3,4,4\n5,3,1\n4,7,5\n9,8,9\n")
    assert found('load "d.csv"; fit log(y) ~ x where y > 0; update . ~ . + z') == []
    assert [line for line, _ in found('load "d.csv"; fit log(y) ~ x')] == [1]


def test_the_names_of_coefficients():
    script = """load example startups; fit profit ~ rd * city
        test rd = 0, city[Istanbul] = city[Karaman], rd:city, (Intercept) = 1
        test marketing = 0
        test city[Paris] = 0"""
    assert found(script) == [(3, "unknown-coefficient"), (4, "unknown-coefficient")]


def test_the_names_of_tables_to_export():
    script = """load example cement as all; fit y ~ .; select backward
        export steps "a.csv"; export coefficients "b.csv"; export all "c.csv"; export columns "d.csv"
        export coeficients "e.csv"
        export anova "f.csv"
        anova; export anova "g.csv\""""
    assert found(script) == [(3, "unknown-table"), (4, "unknown-table")]


def test_a_command_that_the_method_cannot_answer():
    script = 'load example cement; fit y ~ .; save "m.json"; update . ~ . method=lasso\ntest x1 = 0'
    assert found(script) == [(2, "wrong-method")]


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ('save "m.csv"', "unknown-format"),
        ("compare", "no-model"),
        ('source "-"', "no-pipe"),
        ("split; predict test next=2", "bad-option"),
    ],
)
def test_what_running_refuses_from_the_statement_alone(statement, code):
    assert found(f"load example cement; fit y ~ x1; {statement}") == [(1, code)]
