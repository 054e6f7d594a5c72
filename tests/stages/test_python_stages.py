"""Steps that their own code runs, between compiled ones."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn_data import assert_agrees, numbers, people

import ortcy
from ortcy._importers.sklearn import registry
from ortcy._stages import pickling

NUMBERS = ["age", "debt", "score", "net income"]
SEEN = []


def ranked(table):
    """Works across rows, so it can never be compiled."""
    return pd.DataFrame(table).rank().to_numpy() / len(table)


def with_rank(frame):
    return frame.assign(score=frame["score"].rank())


class Watched(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        SEEN.append(X)
        if np.asarray(X).max() > 1000:
            raise ZeroDivisionError("too large")
        return X


class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + len(X)


class Plain:
    def predict(self, X):
        return np.sort(np.asarray(X)[:, 0])


def columns(*more):
    filled = make_pipeline(SimpleImputer(), *more, StandardScaler())
    return make_column_transformer(
        (filled, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["city", "plan"])
    )


def trees():
    return xgboost.XGBRegressor(n_estimators=8, n_jobs=1)


MODELS = {
    "first": lambda: make_pipeline(FunctionTransformer(with_rank), columns(), trees()),
    "between": lambda: make_pipeline(columns(), FunctionTransformer(ranked), trees()),
    "last": lambda: make_pipeline(columns(), Shifted()),
    "in a branch": lambda: make_pipeline(columns(FunctionTransformer(ranked)), trees()),
    "in a union": lambda: make_pipeline(
        columns(), make_union(StandardScaler(), FunctionTransformer(ranked)), Ridge()
    ),
    "in a member": lambda: make_pipeline(
        columns(), VotingRegressor([("a", Shifted()), ("b", Ridge())])
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def served(request):
    model = MODELS[request.param]().fit(*people())
    return model, ortcy.Predictor(model), people(700, seed=1)[0]


def test_frames_and_records_get_the_librarys_answer(served):
    model, predictor, frame = served
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    assert_agrees(predictor.predict(frame), model.predict(frame), 1e-9)
    assert_agrees(predictor.predict(records), model.predict(frame), 1e-9)
    for row in range(12):
        assert_agrees(predictor.predict(records[row]), model.predict(frame[row : row + 1]), 1e-9)


def test_only_one_step_runs_in_python(served):
    reports = served[1].explain()
    in_python = [x for x in reports if not x.compiled and x.step != "FeatureUnion"]
    assert len(in_python) == 1 and in_python[0].reason
    assert in_python[0].location.startswith(f"{__file__}:")
    assert {"OneHotEncoder", "SimpleImputer"} <= {x.step for x in reports if x.compiled}


def test_threads_pickles_and_forks(served):
    model, _, frame = served
    predictor, expected = ortcy.Predictor(model), model.predict(frame)
    with ThreadPoolExecutor(4) as pool:  # the first calls race to compile the layout
        answers = list(pool.map(predictor.predict, [frame] * 8))
    answers.append(pickle.loads(pickle.dumps(predictor)).predict(frame))
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(predictor.predict(frame)))
    child.start()
    assert receiver.poll(60)
    answers.append(receiver.recv())
    child.join()
    for answer in answers:
        assert_agrees(answer, expected, 1e-9)


def test_a_dask_worker_runs_a_stage():
    import dask.dataframe as dd
    from distributed import Client

    frame, y = people()
    lengths = FunctionTransformer(lambda rows: rows.assign(score=rows.plan.str.len()))
    model = make_pipeline(lengths, columns(), Ridge()).fit(frame, y)
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        parts = dd.from_pandas(frame, 3)
        answers = parts.map_partitions(ortcy.Predictor(model).predict, meta=np.empty(0))
        assert_agrees(answers.compute(), model.predict(parts.compute()), 1e-9)


def test_refusals_name_the_step_and_the_way_out(served):
    for make in (ortcy.convert, lambda model: ortcy.Predictor(model, allow_python=False)):
        with pytest.raises(ortcy.ModelError, match=r"(ranked|with_rank|Shifted).*Predictor\(model"):
            make(served[0])


def test_contributions_add_up_unless_the_estimator_runs_in_python(served):
    model, predictor, frame = served
    if predictor.explain()[-1].compiled:
        values = predictor.contributions(frame, frame, output="prediction")
        assert_agrees(values.sum(axis=1), model.predict(frame))
    else:
        with pytest.raises(ortcy.ModelError, match=r"runs in Python.*Shifted.*shap"):
            predictor.contributions(frame, frame)


def test_explain_gives_the_line():
    model = make_pipeline(FunctionTransformer(ranked), Ridge()).fit(*numbers())
    line = inspect.getsourcelines(ranked)[1]
    assert f"{__file__}:{line})" in repr(ortcy.Predictor(model).explain())


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_stage_gets_the_librarys_container_and_the_whole_batch(container, dtype):
    x, y = numbers(900, dtype=dtype)
    frame = pd.DataFrame(x, columns=NUMBERS, index=np.arange(900)[::-1])
    scaler = StandardScaler().set_output(transform=container)
    model = make_pipeline(scaler, Watched(), Ridge()).fit(frame, y)
    expected, theirs = model.predict(frame), SEEN[-1]
    predictor = ortcy.Predictor(model)
    predictor.predict(frame)
    SEEN.clear()
    assert_agrees(predictor.predict(frame), expected)
    (ours,) = SEEN
    assert type(ours) is type(theirs) and np.asarray(ours).dtype == dtype
    np.testing.assert_array_equal(ours, theirs)
    if container == "pandas":
        pd.testing.assert_frame_equal(ours, theirs)


def test_a_stages_exception_arrives_as_it_is():
    x, y = numbers()
    predictor = ortcy.Predictor(make_pipeline(StandardScaler(), Watched(), Ridge()).fit(x, y))
    for _ in range(2):
        with pytest.raises(ZeroDivisionError, match="too large"):
            predictor.predict(x * 1e6)


def test_a_stream_reaches_a_stage_whole():
    x, y = numbers(70_000)
    frame = pl.DataFrame(x, schema=NUMBERS)
    model = make_pipeline(StandardScaler(), FunctionTransformer(ranked), Ridge()).fit(frame, y)
    assert_agrees(ortcy.Predictor(model).predict(frame.lazy()), model.predict(frame), 1e-9)


@pytest.mark.parametrize("middle", [StandardScaler(), FunctionTransformer(ranked)])
@pytest.mark.parametrize("last", [Shifted, trees, lambda: RandomForestRegressor(5)])
def test_changing_the_users_object_changes_no_answer(middle, last):
    x, y = numbers()
    model = make_pipeline(StandardScaler(), middle, last()).fit(x, y)
    narrow = x.astype(np.float32)
    expected, predictor = [model.predict(x), model.predict(narrow)], ortcy.Predictor(model)
    model[0].mean_ += 3
    model.fit(x[::2] * 2, -y[::2])
    assert_agrees(predictor.predict(x), expected[0])
    assert_agrees(predictor.predict(narrow), expected[1])


def test_an_object_of_no_library():
    x, _ = numbers()
    predictor = ortcy.Predictor(Plain())
    np.testing.assert_array_equal(predictor.predict(x), Plain().predict(x))
    assert not hasattr(predictor, "predict_proba")


def test_a_model_of_records():
    frame, y = people()
    records = frame[["plan", "shop"]].to_dict("records")
    model = make_pipeline(DictVectorizer(), Ridge()).fit(records, y)
    predictor = ortcy.Predictor(model)
    assert_agrees(predictor.predict(records), model.predict(records), 1e-9)
    assert_agrees(predictor.predict(records[0]), model.predict(records[:1]), 1e-9)


def test_an_unknown_release_runs_in_python(monkeypatch):
    x, y = numbers()
    model = make_pipeline(StandardScaler(), Ridge()).fit(x, y)
    monkeypatch.setattr(sklearn, "__version__", "1.99.0")
    predictor = ortcy.Predictor(model)
    assert all("1.99.0" in report.reason for report in predictor.explain())
    np.testing.assert_array_equal(predictor.predict(x), model.predict(x))


@pytest.mark.parametrize("last", [Ridge, trees])
def test_the_check_catches_a_wrong_importer(monkeypatch, last):
    def forgets_the_mean(step, data):
        return data.mapped(data.compute(lambda x: x / step.scale_))

    x, y = numbers()
    model = make_pipeline(StandardScaler(), last()).fit(x, y)
    ortcy.Predictor(model)  # which loads the importers
    monkeypatch.setitem(registry.transformer.importers, "StandardScaler", forgets_the_mean)
    predictor = ortcy.Predictor(model)
    assert [report.compiled for report in predictor.explain()] == [False, True]
    assert "differs" in predictor.explain()[0].reason
    assert_agrees(predictor.predict(x), model.predict(x), 1e-9)


@pytest.mark.parametrize("first", [[], [FunctionTransformer(with_rank)]])
def test_a_pickle_keeps_the_samples_dtypes_but_not_its_rows(first):
    frame, y = people(dtype=np.float32)
    frame["note"] = "a secret"
    model = make_pipeline(*first, columns(), trees()).fit(frame, y)
    pickled = pickle.dumps(ortcy.Predictor(model, sample=frame))
    assert b"a secret" not in pickled
    pickling._recent.clear()
    assert_agrees(pickle.loads(pickled).predict(frame.to_dict("records")), model.predict(frame))
