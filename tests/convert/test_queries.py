"""Scoring inside DuckDB and polars, against the training libraries."""

import duckdb
import lightgbm
import numpy as np
import polars as pl
import pytest
from booster_data import assert_close, classes, customers
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import ortcy
from ortcy.queries import polars_expression, register_duckdb

FRAME, TARGET = customers(3_000)  # more than one of DuckDB's vectors
TABLE = pl.from_pandas(FRAME.astype({"shop": int, "city": object})).with_row_index("id")
NUMBERS = ["net income", "visits"]
SMALL = {"n_estimators": 3, "n_jobs": 1, "verbose": -1}


def sort_rows(x):
    return np.array([sorted(row) for row in np.asarray(x).tolist()])


def in_duckdb(predictor, method, table=TABLE):
    with duckdb.connect() as connection:
        connection.register("t", table.to_arrow())
        register_duckdb(connection, "score", predictor, method)
        return [x for (x,) in connection.sql("select score(t) from t order by id").fetchall()]


def in_polars(predictor, method, table=TABLE):
    query = table.lazy().with_columns(polars_expression(predictor, method))
    result = query.collect(engine="streaming")
    assert result.schema == query.collect_schema() and result.equals(query.collect())
    return result[method].to_list()


@pytest.mark.parametrize("score", [in_duckdb, in_polars])
@pytest.mark.parametrize("labels", [["low", "mid", "high"], [7, 3], [False, True]], ids=str)
def test_a_classifier_on_rows_with_nulls(score, labels):
    target = np.array(labels)[classes(TARGET, len(labels))]
    model = lightgbm.LGBMClassifier(**SMALL).fit(FRAME, target)
    predictor, expected = ortcy.Predictor(model), model.predict(FRAME).tolist()
    answers = score(predictor, "predict")
    assert answers == expected and type(answers[0]) is type(expected[0])
    assert_close(np.array(score(predictor, "predict_proba")), model.predict_proba(FRAME))
    margins = model.predict(FRAME, raw_score=True)
    assert_close(np.array(score(predictor, "decision_function")), margins)
    assert score(predictor, "predict_proba", TABLE[:0]) == []


@pytest.mark.parametrize("score", [in_duckdb, in_polars])
def test_several_outputs_and_a_step_in_python(score):
    rows = FRAME[NUMBERS].astype(float)
    table = TABLE.with_columns(pl.col(NUMBERS).cast(float))
    for model in (
        Ridge().fit(rows, np.column_stack([TARGET, -TARGET])),
        make_pipeline(FunctionTransformer(sort_rows), Ridge()).fit(rows, TARGET),
    ):
        assert_close(np.array(score(ortcy.Predictor(model), "predict", table)), model.predict(rows))


@pytest.mark.parametrize("first", ["passthrough", FunctionTransformer(sort_rows)])
@pytest.mark.parametrize("imputer", ["passthrough", SimpleImputer(strategy="most_frequent")])
def test_null_text_is_missing_in_duckdb(first, imputer):
    rows = FRAME.astype({"city": object, "visits": np.float32})[["city", "visits"]]
    assert rows.city.isna().any()
    encoder = make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    columns = make_column_transformer((encoder, ["city"]), (first, ["visits"]))
    model = make_pipeline(columns, Ridge()).fit(rows, TARGET)
    table = TABLE.with_columns(pl.col("visits").cast(pl.Float32))
    assert_close(np.array(in_duckdb(ortcy.Predictor(model), "predict", table)), model.predict(rows))


@pytest.mark.parametrize("score", [in_duckdb, in_polars])
def test_a_bare_booster_predicts_probabilities(score):
    model = lightgbm.LGBMClassifier(**SMALL).fit(FRAME, classes(TARGET, 2)).booster_
    assert_close(np.array(score(ortcy.Predictor(model), "predict")), model.predict(FRAME))


def test_chosen_columns_and_errors():
    model = Ridge().fit(FRAME[NUMBERS].astype(float), TARGET)
    predictor = ortcy.Predictor(model)
    expected = model.predict(FRAME[NUMBERS].astype(float))
    answers = TABLE.select(polars_expression(predictor, columns=NUMBERS))
    assert_close(answers["predict"].to_numpy(), expected)
    with duckdb.connect() as connection:
        register_duckdb(connection, "score", predictor)
        query = 'select score(struct_pack(visits := 2, "net income" := 1.5))'
        assert connection.sql(query).fetchall()[0][0] == pytest.approx(
            model.intercept_ + model.coef_ @ [1.5, 2]
        )
        for argument, cause in (("1", "whole row"), ("struct_pack(visits := 2)", "net income")):
            with pytest.raises(duckdb.Error, match=cause):
                connection.sql(f"select score({argument})").fetchall()
    with pytest.raises(AttributeError, match="no predict_proba"):
        polars_expression(predictor, "predict_proba")
