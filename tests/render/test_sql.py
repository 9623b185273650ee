"""The SQL runs in real databases. benchmarks/postgresql.py runs these tests in PostgreSQL too."""

import os
from dataclasses import replace

import numpy as np
import pytest

from tests.exports import assert_as_predict, assert_sql_as_predict, connect, run_sql, text_rows
from tests.random_models import (
    CLASSES,
    NUMBER,
    STYLES,
    TWO_CLASSES,
    balanced_model,
    ladder_model,
    random_ensemble,
    random_features,
    random_model,
    random_rule_list,
)
from tests.spellings import SPELLINGS, UNREADABLE
from treecli.data.cells import read_cell
from treecli.data.schema import Column, Spelling
from treecli.errors import TreecliError
from treecli.render.sql import query
from treecli.render.sql.query import model_sql

POSTGRESQL = os.environ.get("TREECLI_TEST_POSTGRESQL")


@pytest.fixture(scope="module", params=["postgresql"] if POSTGRESQL else ["sqlite", "duckdb"])
def database(request):
    """A connection and its dialect."""
    if POSTGRESQL:
        import psycopg

        connection = psycopg.connect(POSTGRESQL, autocommit=True)
    else:
        connection = connect(request.param)
    yield connection, request.param
    connection.close()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("seed", "target"), [(0, CLASSES), (1, TWO_CLASSES), (2, NUMBER)])
def test_the_sql_of_a_tree_says_what_predict_says(database, seed, target, style):
    model = random_model(seed, style, target, splits=40)
    assert_sql_as_predict(*database, model, random_features(seed, 200))


@pytest.mark.parametrize("target", [CLASSES, TWO_CLASSES, NUMBER])
@pytest.mark.parametrize("learner", ["forest", "boost", "sum"])
def test_the_sql_of_an_ensemble_says_what_predict_says(database, learner, target):
    model = random_ensemble(3, learner, target, style="surrogates")
    assert_sql_as_predict(*database, model, random_features(3, 100))


def test_the_sql_of_a_rule_list_says_what_predict_says(database):
    assert_sql_as_predict(*database, random_rule_list(0).model, random_features(9))


@pytest.mark.parametrize("model", [random_model(4, "spread"), random_ensemble(4, "forest")])
def test_costs_decide_the_label(database, model):
    costly = replace(model, costs=np.array([[0, 1, 1], [1, 0, 1], [3.0, 2, 0]]))
    assert_sql_as_predict(*database, costly, random_features(4, 100))


def test_a_tree_with_no_split_gives_its_one_value(database):
    assert_sql_as_predict(*database, random_model(0, splits=0), random_features(0, 3))


def test_more_trees_than_an_expression_may_be_deep_are_added_up(database):
    model = random_ensemble(0, "boost", NUMBER, trees=12, splits=1)
    trees = model.ensemble.trees * 90
    many = replace(model.ensemble, trees=trees, first_output=np.zeros(len(trees), np.int32))
    model, features = replace(model, ensemble=many), random_features(0, 5)
    assert_as_predict(model, features, run_sql(*database, model, text_rows(model, features)))


def test_more_classes_than_a_function_takes_arguments(database):
    target = Column("y", "category", tuple(f"c{at}" for at in range(130)))
    model = random_ensemble(0, "boost", target, trees=3, splits=1)
    assert_sql_as_predict(*database, model, random_features(0, 5))


def test_a_tree_1200_levels_deep_runs(database):
    model = ladder_model(Column("x", "number"), np.arange(1200.0))
    assert_sql_as_predict(*database, model, np.array([[-1, 0, 599.5, 1199, 1200, np.nan]]))


def test_a_large_tree_that_shares_rows_runs(database):
    model = random_model(0, "spread", splits=1000)
    features = random_features(0, 20, gaps=0.05)
    results = run_sql(*database, model, text_rows(model, features), proba=True)
    assert_as_predict(model, features, results)


@pytest.mark.parametrize("learner", ["tree", "forest"])
def test_a_bushy_tree_stays_within_sqlites_parser(database, learner):
    model = balanced_model(10 if database[1] == "sqlite" else 6, learner)
    assert_sql_as_predict(*database, model, random_features(0, 50))


@pytest.mark.parametrize(("column", "spelling", "texts"), SPELLINGS)
def test_cells_are_read_as_predict_reads_them(database, column, spelling, texts):
    features = np.array([[read_cell(text, column, spelling) for text in texts]], float)
    model = ladder_model(column, features[0], spelling)
    assert_as_predict(model, features, run_sql(*database, model, [[text] for text in texts]))


@pytest.mark.parametrize(("column", "spelling", "text"), UNREADABLE)
def test_a_cell_that_predict_refuses_stops_the_query(database, column, spelling, text):
    model = ladder_model(column, np.array([0.0]), spelling)
    with pytest.raises(Exception, match=r"(?i)treecli: not a|out of range|invalid|convert"):
        run_sql(*database, model, [[text]])


@pytest.mark.parametrize(
    ("column", "spelling", "sql_type", "values", "cells"),
    [
        (Column("x", "category", ("No", "Yes")), Spelling(), "BOOLEAN", [1, 0], [1, 0]),
        (Column("x", "category", ("0", "1"), numeric=True), Spelling(), "BOOLEAN", [1, 0], [1, 0]),
        (Column("x", "category", ("1", "2"), numeric=True), Spelling(), "REAL", [2, 3], [1, -1]),
        (Column("x", "number"), Spelling(",", True), "REAL", [1.125, 2], [1.125, 2]),
        (Column("x", "number"), Spelling(na=("-999",)), "INTEGER", [-999, 2], [np.nan, 2]),
    ],
)
def test_typed_columns_need_no_spelling(database, column, spelling, sql_type, values, cells):
    features = np.array([cells], float)
    model = ladder_model(column, features[0], spelling)
    assert_as_predict(model, features, run_sql(*database, model, [[x] for x in values], [sql_type]))


def test_names_and_values_stay_text(database):
    hostile = ("'); DROP TABLE data; --", "a\\", "two\nlines", "\x1b[31m", "/* */", "%s {0}")
    model = ladder_model(Column('x"; --\n', "category", hostile), np.arange(6.0))
    model = replace(model, schema=replace(model.schema, target=Column("y\n;", "number")))
    results = run_sql(*database, model, [[text] for text in hostile])
    assert_as_predict(model, np.arange(6.0)[None], results)


def test_an_infinite_number_in_a_typed_column_stops_the_query(database):
    model = ladder_model(Column("x", "number"), np.array([0.0]))
    infinity = "1e999" if database[1] == "sqlite" else "Infinity"
    with pytest.raises(Exception, match="treecli: not a number"):
        run_sql(*database, model, [[infinity]], ["DOUBLE PRECISION"])


@pytest.mark.parametrize("date_format", ["%d/%m/%Y %H:%M %p", "%d/%m/%Y %I:%M"])
def test_a_format_whose_hours_differ_from_a_clocks_is_refused(date_format):
    model = ladder_model(Column("x", "date", step=1, date_format=date_format), np.zeros(1))
    with pytest.raises(TreecliError, match="--format python"):
        model_sql(model, "data", "sqlite", False)


def test_what_cannot_be_exact_is_refused_with_the_reason(monkeypatch):
    by_week = ladder_model(Column("x", "date", step=1, date_format="%Y-W%W-%w"), np.zeros(1))
    with pytest.raises(TreecliError, match="%Y-W%W-%w"):
        model_sql(by_week, "data", "sqlite", False)
    monkeypatch.setattr(query, "MOST_ENSEMBLE_VALUES", 10)
    with pytest.raises(TreecliError, match="prune --trees"):
        model_sql(random_ensemble(0, "forest"), "data", "sqlite", False)
