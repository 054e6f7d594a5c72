"""A row's answer depends on no other row and no earlier call, and a refusal says which row."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from booster_data import assert_close, customers
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from small_models import identity, parse
from xgboost import XGBRegressor

import ortcy
from ortcy._inputs.layout import layout_of

SMALL = {"n_estimators": 8, "min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}
same = np.testing.assert_array_equal


def assert_rows_stand_alone(predict, rows):
    same(predict(rows), np.concatenate([predict([row]) for row in rows]))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("columns", [["shop", "age"], ["shop", "age", "city"]])
def test_a_list_of_codes_beside_other_rows(columns):
    frame, target = customers()
    estimator = LGBMRegressor(**SMALL).fit(frame[columns], target)
    predict = ortcy.Predictor(estimator).predict
    codes = frame.assign(shop=frame.shop.cat.codes, city=frame.city.cat.codes.replace(-1, np.nan))
    codes = codes[columns].to_numpy(float)[:40]
    others = [[1, None, None][: len(columns)], *frame[columns][:9].to_numpy(object).tolist()]
    assert_close(predict(codes.tolist() + others)[:40], estimator.predict(codes))
    assert_close(predict(np.ma.masked_invalid(codes)), estimator.predict(codes))
    assert_rows_stand_alone(predict, codes.tolist() + others)


def test_a_row_of_integers_is_rounded_as_it_is_alone():
    x = 2**25 + np.arange(64)[:, None].repeat(20, 0)
    estimator = LGBMRegressor(**SMALL).fit(x.astype(float), x[:, 0] % 64)
    predict, rows = ortcy.Predictor(ortcy.convert(estimator)).predict, x[::20].tolist()
    assert_close(predict([*rows, [0.5]])[:-1], estimator.predict(np.array(rows)))


def test_a_float_in_another_row_changes_no_rounding_of_a_session():
    session, row = ortcy.OrtSession(identity("f")), (2**60 + 2**36 + 1,)
    assert session.run_1_1([row])[0] == session.run_1_1([row, (0.5,)])[0]


def test_a_null_in_another_row_leaves_integers_exact():
    big = 2**53 + 1
    for column in (pd.array([big, None], "Int64"), pd.Categorical([big, None])):
        with pytest.raises(ortcy.InputError) as caught:
            ortcy.OrtSession(identity("i8")).run_1_1(column)
        assert caught.value.row == 1


@pytest.fixture(scope="module")
def tenths():
    """Values that repeat, for which float32 and float64 arithmetic reach different leaves."""
    x = np.random.default_rng(0).integers(30, size=(300, 2)).astype("f4") * np.float32(0.1)
    frame = pd.DataFrame(x, columns=["net_pay", "b"])
    pipeline = make_pipeline(StandardScaler(), XGBRegressor(n_estimators=5, n_jobs=1))
    return frame, pipeline.fit(frame, np.sin(5 * x[:, 0]) + np.cos(7 * x[:, 1]))


def test_each_row_keeps_its_precision(tenths):
    frame, pipeline = tenths
    predict, narrow = ortcy.Predictor(pipeline).predict, frame.to_numpy()
    expected = [pipeline.predict(frame), pipeline.predict(frame.astype(float))]
    assert (expected[0] != expected[1]).any()
    rows = [*narrow, *narrow.astype(float)]
    records = [dict(zip(frame, row, strict=True)) for row in rows]
    same(predict(records), np.concatenate(expected))
    same(predict(records[: len(frame)]), expected[0])
    for items in (rows, list(map(list, rows))):  # scikit-learn reads any list as float64
        same(predict(items), np.tile(expected[1], 2))
        same(predict(items[: len(frame)]), expected[1])
    same(predict(frame.rename(columns={"net_pay": "net pay"})), expected[0])
    with pytest.raises(ortcy.InputError, match="row 600, column 'b'"):
        predict([*rows, [1.0, "x"]])
    with pytest.raises(ortcy.InputError, match="row 1: it is a float32"):
        predict([[1.0, 2.0], *narrow[0]])


def test_the_exact_name_wins_whatever_came_before(tenths):
    predict = ortcy.Predictor(tenths[1]).predict
    record, respelt = {"net pay": 0.1, "net_pay": 2.0, "b": 0.0}, {"net pay": 0.1, "b": 0.0}
    expected = predict({"net_pay": 2.0, "b": 0.0})
    assert predict(respelt) != expected
    same(predict(record), expected)
    same(predict([respelt, record])[1:], expected)


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]"])
def test_columns_renamed_in_place(tenths, dtype):
    frame, pipeline = tenths
    session = ortcy.OrtSession(
        parse("g (float[N] net_pay, float[N] b) => (float[N] y) { y = Sub(net_pay, b) }")
    )
    for answer in (ortcy.Predictor(pipeline).predict, session.run):
        names = (np.array if dtype is object else pd.array)(["net_pay", "b"], dtype)
        renamed = frame.set_axis(pd.Index(names, dtype, copy=False), axis=1)
        answer(renamed)
        names[:] = ["b", "net_pay"]
        same(answer(renamed), answer(pd.DataFrame(frame.to_numpy(), columns=list(renamed))))


def test_layouts():
    columns = {"a": [1.0], "b": ["x"]}
    makers = [
        lambda: {"a": 1.0, "b": "x"},
        lambda: {"b": "x", "a": 1.0},
        lambda: {"a": np.float32(1), "b": "x"},
        lambda: [{"a": 1.0, "b": "x"}],
        lambda: [[1.0, 2.0]],
        lambda: np.zeros((1, 2)),
        lambda: np.zeros((1, 2), "f4"),
        lambda: sparse.eye(2),
        lambda: pd.DataFrame(columns),
        lambda: pd.DataFrame(columns).astype({"a": "Float64"}),
        lambda: pd.DataFrame(columns).astype({"b": "category"}),
        lambda: pd.DataFrame([[1]], columns=[1]),
        lambda: pd.DataFrame([[1]], columns=[1.0]),
        lambda: pl.DataFrame(columns),
        lambda: pa.table(columns),
    ]
    layouts = [layout_of(make()) for make in makers]
    assert len(set(layouts)) == len(makers)
    for index in range(1000):  # more than are remembered
        layout_of({index: 0})
    assert [layout_of(make()) for make in makers] == layouts == pickle.loads(pickle.dumps(layouts))
    assert layout_of({"a": None, "b": 2}) == layouts[0] and layouts[0].dtypes == ()
    frame = layout_of(pd.DataFrame({"a": [1], "b": np.float32([1]), "c": [2]}))
    assert (frame.kind, frame.names) == ("pandas", ("a", "b", "c"))
    assert frame.dtypes == ("int64", "float32", "int64")


@pytest.fixture(scope="module", params=[True, False], ids=["direct", "executor"])
def logarithmic(request):
    frame = pd.DataFrame(np.random.default_rng(0).random((700, 3)), columns=list("abc"))
    pipeline = make_pipeline(FunctionTransformer(np.log1p), Ridge()).fit(frame, frame.a)
    return frame, ortcy.Predictor(pipeline, accelerate=request.param, log_severity_level=4)


CONTAINERS = {
    "pandas": lambda f: f,
    "polars": pl.from_pandas,
    "stream": lambda f: pa.table(f).to_reader(100),
    "records": lambda f: f.to_dict("records"),
    "columns": lambda f: f.to_dict("list"),
    "array": lambda f: f.to_numpy(),
    "rows": lambda f: f.to_numpy().tolist(),
    "sparse": lambda f: sparse.csr_array(f.to_numpy()),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("value", [np.nan, -5.0])
def test_a_refusal_has_its_row(logarithmic, container, value):
    frame, predictor = logarithmic
    spoilt = frame.copy()
    spoilt.loc[[537, 650], "b"] = value
    with pytest.raises(ortcy.InputError, match="row 537") as caught:
        predictor.predict(CONTAINERS[container](spoilt))
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.row == 537 and error.column in ("b", None) and "537" not in error.reason


@pytest.mark.parametrize("container", ["pandas", "records", "columns", "array", "rows"])
def test_a_wrong_type_has_its_row_and_column(logarithmic, container):
    spoilt = logarithmic[0].astype(object)
    spoilt.loc[537, "b"] = "x"
    with pytest.raises(ortcy.InputError) as caught:
        logarithmic[1].predict(CONTAINERS[container](spoilt))
    assert (caught.value.row, caught.value.column) == (537, "b")
    assert caught.value.reason == "it holds 'x', a str and not a number"


@pytest.mark.parametrize(
    ("dtype", "shape", "value", "where"),
    [
        ("i8", ["N", 2], np.array([[1, 2], [3, 0.5]]), (1, 1)),
        ("i8", ["N", 2], np.array([0.5, 1]), (0, 0)),
        ("f4", ["N", 2], pd.DataFrame({"a": [1, 2], "b": [3, "x"]}), (1, "b")),
        ("f4", ["N", 1], np.array([1, 2, 1e39]), (2, "X")),
        (object, ["N"], ["a", None], (1, "X")),
    ],
)
def test_a_session_names_the_row_and_column(dtype, shape, value, where):
    with pytest.raises(ortcy.InputError) as caught:
        ortcy.OrtSession(identity(dtype, shape)).run([value])
    assert (caught.value.row, caught.value.column) == where
    assert "input" not in caught.value.reason
