"""Predictor on data that comes in pieces."""

import lightgbm
import polars as pl
import pyarrow as pa
import pytest
from booster_data import assert_close, classes, customers

import ortcy
from ortcy._predict import streams

FRAME, TARGET = customers()
TABLE = pa.table(FRAME.astype({"shop": int}).iloc[:, ::-1])


@pytest.fixture(scope="module")
def models():
    estimator = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    estimator.fit(FRAME, classes(TARGET, 3))
    return ortcy.Predictor(estimator), estimator


class Foreign:
    """Of a library that offers nothing but the stream."""

    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.to_reader(70).__arrow_c_stream__(requested_schema)


def lazy():
    """With a column that fails if it is computed."""
    return pl.from_arrow(TABLE).lazy().with_columns(bad=pl.col("city").cast(str).cast(int))


@pytest.mark.parametrize("make", [lazy, lambda: TABLE.to_reader(70), Foreign])
def test_answers(models, make, monkeypatch):
    monkeypatch.setattr(streams, "_PIECE_ROWS", 90)
    for method in ("predict", "predict_proba"):
        ours, theirs = (getattr(model, method) for model in models)
        assert_close(ours(make()), theirs(FRAME))


def test_no_rows(models):
    for stream in (lazy().head(0), TABLE[:0].to_reader()):
        assert models[0].predict_proba(stream).shape == (0, 3)


def test_faults(models):
    with pytest.raises(ortcy.InputError, match="lacks the columns"):
        models[0].predict(lazy().drop("age"))
    texts = TABLE.set_column(4, "age", pa.array([None] * 399 + ["old"]))
    with pytest.raises(ortcy.InputError, match="row 399, column 'age'"):
        models[0].predict(texts.to_reader(70))
