"""The steps of scikit-learn that read records, or several columns to fill or predict one."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from package_models import NUMBERS, assert_same, compare, loans, runs_in_python, with_dates
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeRegressor
from stock import stock_session

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "imputer",
    [
        KNNImputer(),
        KNNImputer(n_neighbors=3, weights="distance", add_indicator=True),
        KNNImputer(keep_empty_features=True),
        IterativeImputer(max_iter=3),
        IterativeImputer(max_iter=2, min_value=15, add_indicator=True, keep_empty_features=True),
        IterativeImputer(DecisionTreeRegressor(max_depth=3), max_iter=2, n_nearest_features=2),
    ],
    ids=repr,
)
def test_imputer(imputer, tmp_path):
    last = Ridge() if imputer.add_indicator else RandomForestRegressor(4, random_state=0)
    X, rows, y = loans("age", "income")
    X, rows = (x[NUMBERS].assign(empty=np.nan, root=np.sqrt(x.debt + 1)) for x in (X, rows))
    others = [rows[:2].assign(debt=[np.nan, 3]), rows[:2].assign(debt=[np.inf, 3])]
    compare(make_pipeline(imputer, last).fit(X, y), rows, tmp_path, others)


@pytest.mark.parametrize("marker", [np.nan, -9])
def test_donors_with_many_patterns_of_gaps(marker, isa):
    rng = np.random.default_rng(0)
    X, rows = (rng.normal(size=(count, 12)) for count in (700, 130))
    X[rng.random(X.shape) < 0.3] = marker
    rows[60:][rng.random((70, 12)) < 0.2] = marker  # after a block of complete rows
    rows[-1], rows[-2, 1:] = marker, marker
    imputer = KNNImputer(missing_values=marker).fit(X)
    converted, expected = ortcy.convert(imputer), imputer.transform(rows)
    assert [node.op_type for node in ortcy.accelerate(converted).graph.node] == ["RowProgram"]
    assert_same(ortcy.Predictor(converted).transform(rows), expected)
    assert_same(ortcy.Predictor(converted).transform(rows[-2:-1]), expected[-2:-1])
    plain = stock_session(converted)
    assert_same(plain.run(None, {plain.get_inputs()[0].name: rows})[0], expected)


def test_trees_after_a_projection_in_which_large_terms_cancel():
    rng = np.random.default_rng(0)
    seconds, y = 1.7e9 + rng.integers(0, 100, (250, 5)), rng.normal(size=250)
    model = make_pipeline(PCA(), DecisionTreeRegressor(random_state=0)).fit(seconds, y)
    with pytest.raises(ortcy.ModelError, match="within rounding"):
        ortcy.convert(model)


def test_neighbours_at_equal_distances_are_left_to_the_library():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 4, 80), rng.normal(size=80)]
    imputer = KNNImputer(n_neighbors=3).fit(X)
    predictor = ortcy.Predictor(imputer, allow_python=False)
    for row in ([1, np.nan], [np.nan, np.nan], [np.nan, 0.3]):
        assert_same(predictor.transform(np.array([row])), imputer.transform([row]))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_an_imputer_with_frequent_ties_is_not_stored(weights, tmp_path):
    X, rows, _ = loans("debt")
    X, rows = X[["age", "debt"]], rows[["age", "debt"]]
    imputer = KNNImputer(weights=weights).fit(X)
    predictor = ortcy.Predictor(imputer, allow_python=False)
    assert_same(predictor.transform(rows), imputer.transform(rows))
    for store in (lambda: ortcy.convert(imputer), lambda: predictor.save(tmp_path / "model.onnx")):
        with pytest.raises(ortcy.ModelError, match="equally near donors"):
            store()


def test_the_pickle_of_such_an_imputer_asks_any_release_of_its_library(monkeypatch):
    X, rows, _ = loans("debt")
    X, rows = X[["age", "debt"]], rows[["age", "debt"]]
    imputer = KNNImputer().fit(X)
    stored = pickle.dumps(ortcy.Predictor(imputer))
    monkeypatch.setattr("sklearn.__version__", "1.9.99")
    assert_same(pickle.loads(stored).transform(rows), imputer.transform(rows))


def test_random_imputations_run_in_python():
    X, rows, y = loans("age")
    model = make_pipeline(IterativeImputer(sample_posterior=True, max_iter=1), Ridge())
    runs_in_python(model.fit(X[NUMBERS], y), rows[NUMBERS].dropna(), "IterativeImputer")


@pytest.mark.parametrize("member", [Ridge(), RandomForestRegressor(3, random_state=0)], ids=repr)
def test_regressor_chain(member, tmp_path):
    X, rows, y = loans()
    chain = RegressorChain(member, order=[2, 0, 1]).fit(X[NUMBERS], np.c_[y, y**2, X.age - y])
    compare(chain, rows[NUMBERS], tmp_path)


@pytest.mark.parametrize(
    ("member", "method"),
    [
        (LogisticRegression(), "predict"),
        (LogisticRegression(), "decision_function"),
        (LogisticRegression(), "predict_log_proba"),
        (RandomForestClassifier(3, random_state=0), "predict_proba"),
    ],
)
def test_classifier_chain(member, method):
    X, rows, y = loans()
    chain = ClassifierChain(member, order=[1, 2, 0], chain_method=method)
    compare(chain.fit(X[NUMBERS], np.c_[y > 0, y > 3, y < 5]), rows[NUMBERS])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_records_that_lack_keys_or_have_others(is_sparse, tmp_path):
    X, rows, y = loans()
    model = make_pipeline(DictVectorizer(sparse=is_sparse), Ridge()).fit(X.to_dict("records"), y)
    others = [[{"job": "diver", "age": 3, "pet": "cat"}, {"city": None}, {}], [{"debt": None}]]
    predictor = compare(model, rows.to_dict("records"), tmp_path, others)
    assert_same(predictor.predict(rows), model.predict(rows.to_dict("records")))
    for record in ({"job=cook": 2}, {"job": ["cook", "poet"], "age": 3}, {"age": "old", "job": 1}):
        assert_same(predictor.predict([record]), model.predict([record]))


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(), OneHotEncoder(handle_unknown="ignore", min_frequency=9), TargetEncoder()],
    ids=repr,
)
def test_categories_that_are_intervals_or_dates(encoder, tmp_path):
    def banded(frame):
        month = with_dates(frame).day.dt.to_period("Q").dt.start_time
        band = pd.cut(frame.age, [20, 30, 50, 70])
        return frame[["city"]].assign(band=band, month=month)

    X, rows, y = loans()
    X, rows = banded(X), banded(rows)
    same_bands = rows.assign(band=pd.cut([25.0] * len(rows), [20.0, 30.0]))
    others = [
        same_bands,
        rows.assign(band=pd.Interval(1, 2)),
        rows.assign(month=rows.month.max() + pd.Timedelta("1h")),
    ]
    compare(make_pipeline(encoder, Ridge()).fit(X, y), rows, tmp_path, others)


@pytest.mark.parametrize("right", [True, False])
def test_intervals_as_pandas_writes_them(right):
    bands = pd.DataFrame({"band": pd.cut([1, 7, 40, 99], [0, 5, 30, 50], right=right)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(bands, [1, 2, 4, 8])
    for rows in (bands, bands[:3]):
        texts = pd.read_csv(io.StringIO(rows.to_csv()))["band"].tolist()
        for source in (model, ortcy.convert(model)):
            answers = ortcy.Predictor(source).predict([{"band": text} for text in texts])
            assert_same(answers, model.predict(rows))


SPARSE_RECORDS = [{"a": 0.0, "b": "x", "c": 2}, {"b": "x", "c": 2}, {"a": 1.0, "b": "y"}] * 9


@pytest.mark.parametrize("step", ["passthrough", MaxAbsScaler()], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_xgboost_tells_an_absent_key_from_a_zero(step, dtype):
    booster = pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, random_state=0)
    model = make_pipeline(DictVectorizer(dtype=dtype), step, booster)
    records = [*SPARSE_RECORDS[:3], {"a": None}, {}]
    expected = model.fit(SPARSE_RECORDS, [0, 5, 9] * 9).predict(records)
    for source in (model, ortcy.convert(model)):
        predictor = ortcy.Predictor(source, allow_python=False)
        assert_same(predictor.predict(records), expected)
        assert_same(np.concatenate(list(map(predictor.predict, records))), expected)
        np.testing.assert_allclose(predictor.contributions(records).sum(1), expected, atol=1e-5)


@pytest.mark.parametrize("is_imputed", [False, True])
def test_an_absent_key_is_no_gap_if_another_step_reads_it(is_imputed):
    booster = pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, random_state=0)
    vote = VotingRegressor([("booster", booster), ("tree", DecisionTreeRegressor(random_state=0))])
    steps = [SimpleImputer(), booster] if is_imputed else [vote]
    model = make_pipeline(DictVectorizer(), *steps).fit(SPARSE_RECORDS, [0, 5, 9] * 9)
    assert_same(ortcy.Predictor(model).predict(SPARSE_RECORDS), model.predict(SPARSE_RECORDS))
    with pytest.raises(ortcy.InputError):
        ortcy.Predictor(ortcy.convert(model)).predict(SPARSE_RECORDS)
