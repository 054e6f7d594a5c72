"""polars frames, on the oldest release that the manual names as well as on the newest."""

import datetime

import numpy as np
import polars as pl
import pytest
from booster_data import assert_close, customers
from lightgbm import LGBMRegressor
from small_models import parse, stumps

import ortcy

FRAME, TARGET = customers(200)
TABLE = pl.DataFrame(FRAME.astype(object).where(FRAME.notna(), None).to_dict("list"))


@pytest.fixture(scope="module", params=[True, False], ids=["direct", "executor"])
def served(request):
    estimator = LGBMRegressor(n_estimators=5, min_child_samples=5, min_data_per_group=5, verbose=-1)
    estimator.fit(FRAME, TARGET)
    return ortcy.Predictor(estimator, accelerate=request.param), estimator.predict(FRAME)


def with_strange_columns(table):
    return table.with_columns(
        pl.Series("things", [object()] * len(table), dtype=pl.Object),
        pl.lit(2**100, pl.Int128).alias("huge"),
        pl.lit(datetime.date(2020, 1, 1)).alias("day"),
        pl.lit([1, 2]).alias("pair"),
    )


FORMS = {
    "plain": lambda table: table,
    "reversed": lambda table: table.select(table.columns[::-1]),
    "categorical": lambda table: table.cast({"city": pl.Categorical}),
    "enum": lambda table: table.cast({"city": pl.Enum(list(FRAME.city.cat.categories))}),
    "narrow": lambda table: table.cast({"visits": pl.UInt8, "shop": pl.Int16}),
    "unread": with_strange_columns,
    "objects": lambda t: t.with_columns(pl.Series("city", t["city"].to_list(), dtype=pl.Object)),
    "lazy": lambda table: table.lazy().with_columns(bad=pl.col("city").cast(int)),
    "series": lambda table: table.to_dict(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(served, form):
    predictor, expected = served
    for rows in (slice(None), slice(7, 8), slice(0, 0)):
        assert_close(predictor.predict(FORMS[form](TABLE[rows])), expected[rows])


@pytest.mark.parametrize("rows", [1, 3])
def test_a_session_leaves_unread_columns_alone(rows):
    session = ortcy.OrtSession(
        parse("""g (float[N, 1] a, float[N, 1] b) => (float[N, 2] y) {
        both = Concat<axis = 1>(a, b)
        y = ai.onnx.ml.Scaler<offset = [0.0], scale = [2.0]>(both) }""")
    )
    table = with_strange_columns(pl.DataFrame({"b": [1.0] * rows, "a": [2] * rows}))
    assert session.run(table)[0].tolist() == [[4, 2]] * rows


def test_a_column_of_objects_in_a_matrix():
    session, x = ortcy.OrtSession(stumps()), np.arange(12.0).reshape(3, 4)
    table = pl.DataFrame(x, schema=list("abcd"))
    objects = table.with_columns(pl.Series("a", x[:, 0].tolist(), dtype=pl.Object))
    assert_close(session.run(objects)[0], session.run(x)[0])


def test_a_fault_in_a_lazy_frame_has_its_row(served):
    texts = pl.Series("age", [None] * 150 + ["old"] * 50)
    with pytest.raises(ortcy.InputError, match="row 150, column 'age'"):
        served[0].predict(TABLE.with_columns(texts).lazy())
