"""Every form of data gives Predictor's answer for the training library's own form."""

import json
import pickle
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import lightgbm as lgb
import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from booster_data import CITIES, assert_close, classes, customers, numbers
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from small_models import stumps

import ortcy
from ortcy._formats import DESCRIPTION_KEY

SMALL = {"n_estimators": 8, "min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}
FRAME, Y = customers()
LABELS = np.array(["low", "mid", "high"])[classes(Y, 3)]
NEW = customers(700, seed=1)[0]
NUMERIC = ["age", "net income", "visits"]


@pytest.fixture(scope="module", params=["categories", "numbers"])
def trained(request):
    """A model with an input for each column, and one with a single matrix."""
    columns = list(FRAME) if request.param == "categories" else NUMERIC
    estimator = lgb.LGBMClassifier(**SMALL, n_jobs=1).fit(FRAME[columns], LABELS)
    return estimator, NEW[columns]


@pytest.fixture(scope="module", params=[True, False], ids=["direct", "executor"])
def served(request, trained):
    estimator, rows = trained
    predictor = ortcy.Predictor(estimator, accelerate=request.param, intra_op_num_threads=2)
    return predictor, rows, estimator.predict_proba(rows)


def records(frame):
    """As JSON gives them."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def chunked(frame):
    return pa.concat_tables([pa.Table.from_pandas(part) for part in (frame[:1], frame[1:])])


FORMS = {
    "pandas": lambda f: f,
    "reversed": lambda f: f[list(f)[::-1]],
    "extra": lambda f: f.assign(when=pd.Timestamp(0), note="x")[["when", *f, "note"]],
    "objects": lambda f: f.astype(object),
    "nullable": lambda f: f.astype(object).convert_dtypes(),
    "arrow_backed": lambda f: pa.Table.from_pandas(f).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "polars_text": lambda f: pl.DataFrame(records(f), list(f), infer_schema_length=None),
    "polars_wide": lambda f: pl.from_pandas(f).with_columns(**{f"e{i}": i for i in range(20)}),
    "arrow": pa.Table.from_pandas,
    "arrow_chunks": chunked,
    "arrow_batch": pa.RecordBatch.from_pandas,
    "records": records,
    "records_with_nan": lambda f: f.to_dict("records"),
    "records_with_na": lambda f: [r | {k: pd.NA for k in r if r[k] is None} for r in records(f)],
    "mappings": lambda f: tuple(map(OrderedDict, records(f))),
    "dict_of_lists": lambda f: f.to_dict("list"),
    "dict_of_arrays": lambda f: {name: f[name].to_numpy() for name in f},
    "dict_of_series": dict,
    "object_array": lambda f: f.to_numpy(object),
    "lists": lambda f: f.to_numpy(object).tolist(),
    "structured": lambda f: f.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_data(served, form):
    predictor, rows, expected = served
    for part in (slice(None), slice(3, 4), slice(0, 0)):
        assert_close(predictor.predict_proba(FORMS[form](rows[part])), expected[part])


@pytest.mark.parametrize(
    "form", ["pandas", "reversed", "extra", "polars", "arrow_chunks", "records", "records_with_na"]
)
def test_the_usual_forms_are_read_in_place(trained, form):
    estimator, rows = trained
    predictor, data = ortcy.Predictor(estimator), FORMS[form](rows)
    plan = predictor._model.dispatcher.plan_for(data)
    assert_close(plan.run_directly(data, [0])[0], estimator.predict(rows))


def test_one_row(served):
    predictor, rows, expected = served
    for number, record in enumerate(records(rows[:30])):
        scalars = {name: rows[name].iloc[number] for name in rows}
        decimals = {k: Decimal(v) if type(v) is float else v for k, v in record.items()}
        series = rows.astype(object).iloc[number][::-1]
        void = rows.to_records(index=False)[number]
        for data in (
            record,
            record | {"id": [1]},
            scalars,
            decimals,
            series,
            void,
            [*record.values()],
        ):
            assert_close(predictor.predict_proba(data), expected[number : number + 1])


CELLS = st.one_of(st.none(), st.floats(width=32), st.integers(-9, 9), st.booleans())
RECORDS = st.fixed_dictionaries(
    dict.fromkeys(NUMERIC, CELLS)
    | {
        "city": st.none() | st.sampled_from(CITIES) | st.text(),
        "shop": st.sampled_from([7, 8, None]),
    }
)


@given(st.lists(RECORDS, min_size=1, max_size=4))
def test_any_records(trained, served, given_records):
    estimator, rows = trained
    frame = pd.DataFrame(given_records, dtype=object).astype(dict.fromkeys(NUMERIC, float))
    for name in ("city", "shop"):
        known = FRAME[name].cat.categories
        frame[name] = pd.Categorical([v if v in known else None for v in frame[name]], known)
    expected = estimator.predict_proba(frame[list(rows)])
    assert_close(served[0].predict_proba(given_records), expected)
    assert_close(served[0].predict_proba(given_records[0]), expected[:1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="age"), r"frame lacks the columns \['age'\]"),
        (lambda f: records(f.drop(columns="age"))[0], r"dict lacks the columns \['age'\]"),
        (lambda f: [*records(f[:2]), {"age": 1}], "row 2: the dict lacks the columns"),
        (lambda f: [*records(f[:2]), 5], "row 2: it is a int"),
        (lambda f: pd.concat([f, f[["age"]]], axis=1), "the column 'age' twice"),
        (lambda f: f.assign(age="41"), "column 'age'.*'41'"),
        (lambda f: pl.from_pandas(f.assign(age="41")), "column 'age'.*'41'"),
        (lambda f: records(f)[0] | {"visits": "3"}, "column 'visits'.*'3'"),
        (lambda f: records(f)[0] | {"visits": [1, 2]}, "column 'visits': it has 2 rows"),
        (lambda f: records(f)[0] | {"age": [[1, 2]]}, "column 'age': it has the shape"),
        (lambda f: f.assign(age=pd.Timestamp(0)), "column 'age'.*datetime"),
        (lambda f: f.astype({"visits": "category"}), "column 'visits': it holds categories"),
        (lambda f: np.zeros((2, 9)), "the array has 9 columns"),
        (lambda f: np.zeros((2, 2, 3)), "not rows and columns"),
        (lambda f: [[1, 2, 3], [1]], "rows differ in length"),
        (lambda f: sparse.eye(9), "sparse matrix has 9 columns"),
        (lambda f: None, "not NoneType"),
        (lambda f: iter(records(f)), "not list_iterator"),
    ],
)
def test_faults_are_named(served, spoil, message):
    predictor, rows, expected = served
    with pytest.raises(ortcy.InputError, match=message):
        predictor.predict(spoil(rows))
    assert_close(predictor.predict_proba(rows), expected)


def test_a_number_is_not_taken_for_text():
    predictor = ortcy.Predictor(lgb.LGBMRegressor(**SMALL).fit(FRAME, Y))
    for data in (NEW.assign(city=7), records(NEW)[0] | {"city": 7}, NEW.assign(city=0.5)):
        with pytest.raises(ortcy.InputError, match=r"row 0, column 'city': it holds .*, not text"):
            predictor.predict(data)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_model_without_names_goes_by_position():
    x, y = numbers()
    estimator = lgb.LGBMRegressor(**SMALL).fit(x, y)
    predictor, expected = ortcy.Predictor(estimator), estimator.predict(x)
    masked = np.ma.masked_array(np.nan_to_num(x, nan=9), np.isnan(x))
    for data in (x, np.asfortranarray(x), masked, pd.DataFrame(x), pl.DataFrame(x), x.tolist()):
        assert_close(predictor.predict(data), expected)
    assert_close(predictor.predict(x[0]), expected[:1])
    assert predictor.n_features_in_ == 4
    for name in ("feature_names_in_", "classes_", "predict_proba"):
        assert not hasattr(predictor, name)
    with pytest.raises(ortcy.InputError, match="trained without names"):
        predictor.predict(dict(zip("abcd", x[0], strict=True)))
    with pytest.raises(ortcy.InputError, match="5 columns, and the model takes 4, which have no"):
        predictor.predict(pd.DataFrame(x).assign(id=1))


def test_stored_forms(trained, tmp_path):
    estimator, rows = trained
    onnx.checker.check_model(converted := ortcy.convert(estimator, rows), full_check=True)
    onnx.save(converted, tmp_path / "plain.onnx")
    onnx.save(ortcy.accelerate(converted), tmp_path / "fast.onnx")
    for name in ("plain.onnx", "fast.onnx"):
        predictor = ortcy.Predictor(tmp_path / name)
        for copy in (predictor, pickle.loads(pickle.dumps(predictor))):
            assert_close(copy.predict(rows), estimator.predict(rows))
            assert_close(copy.classes_, estimator.classes_)
            assert copy.feature_names_in_.tolist() == estimator.feature_name_


def test_threads_share_one_predictor(served):
    predictor, rows, expected = served
    forms = [FORMS[name](rows) for name in ("pandas", "reversed", "polars", "records", "objects")]
    with ThreadPoolExecutor(4) as pool:
        for answers in pool.map(predictor.predict_proba, forms * 6):
            assert_close(answers, expected)


@pytest.mark.unsanitized
def test_dask(trained):
    import dask.dataframe as dd
    from distributed import Client

    estimator, rows = trained
    predict = ortcy.Predictor(estimator).predict_proba
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        parts = dd.from_pandas(rows, 3).map_partitions(predict, meta=np.empty((0, 3)))
        assert_close(parts.compute(), estimator.predict_proba(rows))


def test_a_sample_finds_the_first_row_that_differs(monkeypatch):
    estimator = lgb.LGBMRegressor(**SMALL).fit(FRAME, Y)
    ortcy.convert(estimator, NEW[list(NEW)[::-1]].assign(id=1))
    predict = lgb.Booster.predict

    def shifted(booster, x, **options):
        return predict(booster, x, **options) + (np.arange(len(x)) >= 17)

    monkeypatch.setattr(lgb.Booster, "predict", shifted)
    with pytest.raises(ortcy.ModelError, match=r"683 of 700 rows\. For row 17 "):
        ortcy.convert(estimator, NEW)


@pytest.mark.parametrize(
    "change",
    [
        {"feature_count": 9},
        {"methods": {"predict": "none"}},
        {"columns": [{"place": 0, "input": "x"}]},
    ],
)
def test_a_description_that_does_not_fit_its_graph_is_refused(trained, change):
    model = ortcy.convert(trained[0])
    (entry,) = (e for e in model.metadata_props if e.key == DESCRIPTION_KEY)
    entry.value = json.dumps(json.loads(entry.value) | change)
    with pytest.raises(ortcy.ModelError, match="damaged"):
        ortcy.Predictor(model)


def test_what_is_no_model():
    with pytest.raises(TypeError, match="not dict"):
        ortcy.Predictor({})
    with pytest.raises(FileNotFoundError):
        ortcy.Predictor("absent.ubj")


def test_dicts_of_scores_are_refused():
    with pytest.raises(ValueError, match="use OrtSession"):
        ortcy.Predictor(stumps([1, 2, 3], zipmap=True), zipmap=True)
