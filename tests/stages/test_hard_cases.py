"""Pipelines and data on which a compiled step and a step in Python could fall out of step."""

import pickle
import threading
from copy import deepcopy
from functools import partial

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csc_matrix
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn_data import assert_agrees, numbers

import ortcy
from ortcy._stages import pickling

X, Y = numbers(80)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def centred(table, by=0):
    return table - np.median(table) - by


def doubled_in_place(table):
    table *= 2 + len(table)
    return table


def beside_a_scaler(function, columns=("b",), **options):
    branches = (FunctionTransformer(function), list(columns)), (StandardScaler(), ["a"])
    return make_column_transformer(*branches, **options)


def objects(*cells):
    return pd.DataFrame({"kind": pd.Series(cells, dtype=object)})


def assert_later_batches_agree(model, *batches):
    predictor = ortcy.Predictor(model)
    for batch in batches:
        assert_agrees(predictor.predict(deepcopy(batch)), model.predict(deepcopy(batch)), 1e-9)
    return predictor


@pytest.mark.parametrize("function", [centred, pd.DataFrame.sort_index])
@pytest.mark.parametrize("later", [[], [FunctionTransformer(centred)]])
def test_branches_that_give_frames(function, later):
    columns = beside_a_scaler(function).set_output(transform="pandas")
    model = make_pipeline(columns, *later, Ridge()).fit(FRAME, Y)
    assert_later_batches_agree(model, FRAME[:1], FRAME[::-1])


def test_branches_that_were_to_run_in_processes():
    model = make_pipeline(beside_a_scaler(centred), Ridge()).fit(FRAME, Y)
    expected, model[0].n_jobs = model.predict(FRAME), 2
    assert_agrees(ortcy.Predictor(model).predict(FRAME), expected, 1e-9)


def test_a_branch_that_changes_what_another_reads():
    branches = (StandardScaler(), [0]), (FunctionTransformer(doubled_in_place), slice(0, 2))
    model = make_pipeline(make_column_transformer(*branches), Ridge()).fit(X.copy(), Y)
    assert_later_batches_agree(model, X[:1], X)


def test_explain_tells_of_a_branch_with_a_sparse_result():
    model = make_pipeline(beside_a_scaler(csc_matrix), Ridge()).fit(FRAME, Y)
    assert "sparse result" in assert_later_batches_agree(model, FRAME).explain()[-1].reason


def test_explain_finds_the_function_of_a_partial():
    model = make_pipeline(FunctionTransformer(partial(centred, by=1)), Ridge()).fit(X, Y)
    assert ortcy.Predictor(model).explain()[0].location.startswith(__file__)


@pytest.mark.parametrize("cells", [(True, False, None), (1, 2, np.nan), ("a", "b", None)])
def test_none_and_nan_are_different_categories(cells):
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())
    model.fit(objects(*cells * 4), np.arange(12) % 3)
    assert_later_batches_agree(model, *(objects(cells[0], *x) for x in ([], [None], [np.nan])))


@pytest.mark.parametrize("dtype", ["string", "string[pyarrow]"])
def test_na_is_not_the_category_nan(dtype):
    frame = objects(*["a", "b", np.nan] * 4)
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(frame, range(12))
    assert_later_batches_agree(model, frame[:1].astype(dtype), frame.astype(dtype))


def test_none_through_an_imputer_that_gives_a_frame():
    imputer = SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
    frame = objects(*["a", "a", "b", None] * 3)
    model = make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore"), Ridge())
    assert_later_batches_agree(model.fit(frame, np.arange(12) % 4), frame[:1], frame)


def test_large_integers_reach_a_stage_whole():
    frame = pd.DataFrame({"id": 2**60 + np.arange(12)})
    remainders = FunctionTransformer(lambda x: (x - x.min()) % 3)
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), remainders, Ridge())
    assert_later_batches_agree(model.fit(frame, frame.id % 3), frame[:1] * 0, frame)


def test_a_dict_of_columns_as_onnxruntime_takes_them():
    model = make_pipeline(beside_a_scaler(centred), Ridge()).fit(FRAME, Y)
    feeds = {name: FRAME[[name]].to_numpy() for name in FRAME}
    assert_agrees(ortcy.Predictor(model).predict(feeds), model.predict(FRAME), 1e-9)


def test_a_record_whose_text_is_missing():
    frame = FRAME.assign(name=["x", "yy", None, "z"] * 20)
    lengths = beside_a_scaler(lambda x: x.name.str.len().rank().fillna(0).to_frame(), ["name"])
    model = make_pipeline(lengths, Ridge()).fit(frame, Y)
    record = frame.iloc[2].to_dict() | {"name": None}
    assert_agrees(ortcy.Predictor(model).predict(record), model.predict(frame[2:3]), 1e-9)


def test_a_record_for_code_that_was_written_for_polars():
    frame = pl.DataFrame(X, schema=list("abcd"))
    ranked = FunctionTransformer(lambda x: x.with_columns(pl.col("a").rank()))
    model = make_pipeline(ranked, Ridge()).fit(frame, Y)
    assert_agrees(
        ortcy.Predictor(model).predict(frame.row(0, named=True)), model.predict(frame[:1])
    )


def test_a_model_that_holds_a_lock_is_still_copied():
    locked = FunctionTransformer(lambda x, lock: centred(x), kw_args={"lock": threading.Lock()})
    model = make_pipeline(locked, Ridge()).fit(X, Y)
    predictor, expected = ortcy.Predictor(model), model.predict(X)
    model.fit(X, -Y)
    assert_agrees(predictor.predict(X), expected, 1e-9)


def test_a_wrapper_is_not_taken_for_what_it_holds():
    class Doubled:
        inner = catboost.CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit(X, Y)

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def predict(self, rows):
            return 2 * self.inner.predict(rows)

    assert_later_batches_agree(Doubled(), X)


@pytest.mark.parametrize("sample", [None, FRAME], ids=["alone", "sample"])
@pytest.mark.parametrize("is_branch", [False, True])
def test_other_tables_for_a_stage_that_was_written_for_pandas(sample, is_branch):
    step = FunctionTransformer(lambda x: x.assign(a=x["a"].rank()))
    step = (
        make_column_transformer((step, ["a", "b"]), remainder="passthrough") if is_branch else step
    )
    model = make_pipeline(step, Ridge()).fit(FRAME, Y)
    predictor, frame = ortcy.Predictor(model, sample=sample), pl.from_pandas(FRAME)
    for rows in (frame, frame.lazy(), frame.to_arrow(), X.tolist()):
        assert_agrees(predictor.predict(rows), model.predict(FRAME), 1e-12)
        values = predictor.contributions(rows, background=rows)
        assert_agrees(values.sum(axis=1), model.predict(FRAME), 1e-6)


def test_a_record_gets_the_durations_of_the_sample():
    frame = pd.DataFrame({"wait": pd.to_timedelta(["1h", None, "3 days"])})
    hours = FunctionTransformer(lambda x: x["wait"].dt.total_seconds().fillna(0).to_frame() / 3600)
    model = make_pipeline(hours, Ridge()).fit(frame, [1, 2, 4])
    predictor = ortcy.Predictor(model, sample=frame)
    answers = [predictor.predict({"wait": x})[0] for x in (frame["wait"][0], None, "P3D")]
    assert_agrees(np.array(answers), model.predict(frame), 1e-12)


def test_a_loaded_catboost_model_of_text():
    frame = FRAME.assign(note=np.where(Y > 2, "very good indeed", "not so good"))
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(2, text_features=["note"], **options).fit(frame, Y > 2)
    predictor = ortcy.Predictor(pickle.loads(pickle.dumps(model)))
    np.testing.assert_array_equal(predictor.predict_proba(frame), model.predict_proba(frame))


def test_a_method_that_only_the_library_has():
    model = KMeans(2, random_state=0).fit(X)
    pickled = pickle.dumps(predictor := ortcy.Predictor(model))
    pickling._recent.clear()
    assert_agrees(pickle.loads(pickled).transform(X), model.transform(X), 1e-12)
    assert predictor.explain()[-1].reason == "its transform runs in Python"


@pytest.mark.parametrize("answer", [["abstain", 1], [["a"], ["a", "b"]]])
def test_answers_that_are_no_matrix(answer):
    model = type("Rules", (), {"predict": lambda self, rows: answer})()
    assert ortcy.Predictor(model).predict(X[:2]).tolist() == answer
