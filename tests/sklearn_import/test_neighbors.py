"""Neighbours and support vectors: trees, ties, sparse samples and many classes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import neighbors, svm
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn_data import assert_agrees, assert_same, fitted, name_of
from threadpoolctl import threadpool_limits

import ortcy
from ortcy._importers.sklearn.neighbors import _trees_round_like_ours
from ortcy._stages.compiled import CompiledSteps

TREES = [
    (algorithm, metric)
    for algorithm in ("kd_tree", "ball_tree")
    for metric in ("euclidean", "manhattan", "chebyshev")
] + [("ball_tree", "haversine")]


@pytest.fixture
def asked(monkeypatch):
    """Collects the number of rows in each question to the library."""
    counts, ask = [], CompiledSteps.ask_library

    def counted(*arguments):
        answers = ask(*arguments)
        counts.append(len(answers[0]))
        return answers

    monkeypatch.setattr(CompiledSteps, "ask_library", counted)
    return counts


def on_grid(rows, width=2, seed=0, steps=12):
    """Few distinct points, at steps of 0.1, so that most distances tie or nearly do."""
    return np.random.default_rng(seed).integers(steps, size=(rows, width)) / 10


def texts(count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{i}" for i in rng.zipf(1.2, 25) % 400) for _ in range(count)]


@pytest.mark.parametrize(("algorithm", "metric"), TREES)
@pytest.mark.parametrize(("count", "leaf_size"), [(1, 1), (6, 30), (40, 100)])
def test_ties_go_as_in_the_fitted_tree(algorithm, metric, count, leaf_size, asked):
    x, new, y = on_grid(700), on_grid(300, seed=1, steps=14), np.arange(700.0) ** 2
    settings = {"algorithm": algorithm, "metric": metric, "leaf_size": leaf_size}
    model = neighbors.KNeighborsRegressor(count, **settings).fit(x, y)
    np.testing.assert_array_equal(ortcy.Predictor(model).predict(new), model.predict(new))
    if _trees_round_like_ours():
        assert not asked
        stored = ortcy.Predictor(ortcy.convert(model))
        np.testing.assert_array_equal(stored.predict(new), model.predict(new))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("width", [1, 3, 12])
def test_ties_among_any_number_of_columns(algorithm, width, isa):
    x, new = on_grid(2000, width, steps=3) * 10, on_grid(100, width, seed=1, steps=3) * 10
    y = np.arange(2000.0)
    for model in (
        neighbors.KNeighborsRegressor(algorithm=algorithm).fit(x, y),
        neighbors.RadiusNeighborsRegressor(3, algorithm=algorithm).fit(x, y),
    ):
        predictor = ortcy.Predictor(model)
        np.testing.assert_array_equal(predictor.predict(new), model.predict(new))
        assert predictor.predict(new[:1]) == model.predict(new[:1])


@pytest.mark.skipif(not _trees_round_like_ours(), reason="scikit-learn fuses its products")
@pytest.mark.parametrize(("algorithm", "metric"), TREES)
@pytest.mark.parametrize("radius", [0.3, 0.5, 4.0])
def test_samples_on_the_radius(algorithm, metric, radius):
    x, new, y = on_grid(300), on_grid(100, seed=1), np.arange(300.0)
    settings = {"algorithm": algorithm, "metric": metric, "leaf_size": 3}
    model = neighbors.RadiusNeighborsRegressor(radius, **settings).fit(x, y)
    np.testing.assert_array_equal(ortcy.Predictor(model).predict(new), model.predict(new))


@pytest.mark.parametrize("algorithm", ["ball_tree", "brute"])
@pytest.mark.parametrize(
    "model",
    [
        neighbors.KNeighborsClassifier(90, weights="distance"),
        neighbors.RadiusNeighborsClassifier(0.8, weights="distance"),
        neighbors.RadiusNeighborsRegressor(0.8),
        neighbors.LocalOutlierFactor(novelty=True),
    ],
    ids=name_of,
)
def test_places_on_the_globe(model, algorithm):
    places = np.random.default_rng(0).uniform([-1.57, -3.14], [1.57, 3.14], (260, 2))
    model = fitted(
        model.set_params(metric="haversine", algorithm=algorithm), places[:200], np.arange(200) % 7
    )
    assert_same(model, places[190:])


@pytest.mark.parametrize(
    "model",
    [
        neighbors.KNeighborsClassifier(7),
        neighbors.KNeighborsClassifier(weights="distance", algorithm="brute"),
        neighbors.RadiusNeighborsClassifier(1.5, outlier_label="most_frequent"),
        neighbors.RadiusNeighborsClassifier(2, algorithm="brute", outlier_label="most_frequent"),
    ],
    ids=name_of,
)
def test_neighbors_of_many_classes(model):
    x = np.random.default_rng(0).normal(size=(2100, 4))
    model, new = fitted(model, x[:2000], np.arange(2000) % 1000 * 3), x[2000:]
    np.testing.assert_array_equal(assert_same(model, new).predict(new), model.predict(new))


@pytest.mark.parametrize(
    "model",
    [svm.SVC(probability=True, random_state=0), svm.SVC(kernel="linear"), svm.SVC(kernel="poly")],
    ids=name_of,
)
def test_support_vectors_of_many_classes(model):
    x = np.random.default_rng(0).normal(size=(720, 3))
    labels = np.r_[np.arange(400) % 35, np.zeros(300, int)]
    assert_same(fitted(model, x[:700], labels), x[700:])


@pytest.mark.parametrize("width", [16, 41])
@pytest.mark.parametrize("outlier", [1, 30, 1e6])
def test_a_scan_finds_the_nearest_however_far_rows_and_samples_lie(width, outlier, isa):
    rng = np.random.default_rng(0)
    x = rng.normal(100, size=(5000, width))
    x[0] = 100 + outlier * rng.normal(size=width)
    new = 100 + rng.normal(size=(40, width)) * np.geomspace(1e-3, 1e3, 40)[:, None]
    new[:5] = x[1:6] + 1e-7
    model = neighbors.KNeighborsRegressor(algorithm="brute").fit(x, np.arange(5000.0))
    squares = ((new[:, None] - x) ** 2).sum(axis=2)
    expected = squares.argsort(axis=1)[:, :5].mean(axis=1)
    np.testing.assert_array_equal(ortcy.Predictor(ortcy.convert(model)).predict(new), expected)


def test_zeros_are_at_a_cosine_distance_of_one():
    x = np.random.default_rng(0).normal(size=(30, 3))
    x[3] = x[25] = 0
    for count in (12, 20):
        model = neighbors.KNeighborsRegressor(count, metric="cosine", weights="distance")
        model.fit(x[:20], np.arange(20.0))
        assert_same(model, x[20:] if count == 20 else x[26:])


def test_an_svc_past_the_limit_of_classes_runs_in_python(monkeypatch):
    monkeypatch.setattr("ortcy._importers.sklearn.svm._MOST_CLASSES", 9)
    x = np.random.default_rng(0).normal(size=(40, 3))
    model = svm.SVC().fit(x, np.arange(40) % 10)
    np.testing.assert_array_equal(ortcy.Predictor(model).predict(x), model.predict(x))
    with pytest.raises(ortcy.ModelError, match="it has 10 classes, and an SVC may have 9"):
        ortcy.convert(model)


@pytest.mark.parametrize(
    "last",
    [
        svm.SVC(),
        svm.SVC(kernel="poly", coef0=1),
        svm.SVR(kernel="sigmoid"),
        svm.OneClassSVM(),
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsRegressor(metric="cosine", weights="distance"),
        neighbors.RadiusNeighborsClassifier(1.3, outlier_label="most_frequent"),
        KMeans(260, n_init=1, max_iter=1, init="random", random_state=0),
    ],
    ids=name_of,
)
def test_text_is_measured_without_a_column_for_each_word(last):
    pipeline = fitted(make_pipeline(TfidfVectorizer(), last), texts(300, 0), np.arange(300) % 3)
    predictor = assert_same(pipeline, texts(40, 1), fused=False)
    assert "sparse_measure(" in predictor.session.explain()[0].listing
    assert_agrees(ortcy.Predictor(pipeline).predict([""]), pipeline.predict([""]))


def test_a_million_hashed_columns():
    pipeline = make_pipeline(HashingVectorizer(), svm.SVC()).fit(texts(200, 0), np.arange(200) % 3)
    predictor, new = ortcy.Predictor(pipeline, allow_python=False), texts(20, 1)
    assert_agrees(predictor.decision_function(new), pipeline.decision_function(new), 1e-12)


def test_a_large_number_beside_text_costs_no_digits():
    frame = pd.DataFrame({"body": texts(120, 0), "time": 1.7e9 + np.arange(120) % 4})
    columns = make_column_transformer((TfidfVectorizer(), "body"), remainder="passthrough")
    pipeline = make_pipeline(columns, svm.SVR(gamma=0.5)).fit(frame[:100], np.arange(100) % 3)
    predictor = ortcy.Predictor(pipeline, allow_python=False)
    assert_agrees(predictor.predict(frame[80:]), pipeline.predict(frame[80:]), 1e-12)


def test_manhattan_distances_of_unsorted_rows_stay_with_the_library():
    last = neighbors.KNeighborsRegressor(metric="manhattan")
    pipeline = make_pipeline(TfidfVectorizer(), last).fit(texts(100, 0), np.arange(100))
    assert_agrees(ortcy.Predictor(pipeline).predict(texts(9, 1)), pipeline.predict(texts(9, 1)), 0)


@pytest.mark.parametrize(
    "model", [svm.SVR(), neighbors.KNeighborsRegressor(metric="manhattan")], ids=name_of
)
def test_a_sparse_matrix_of_the_user(model):
    x = scipy.sparse.random(230, 500, 0.05, "csr", random_state=0)
    model = fitted(model, x[:200], np.arange(200) % 3)
    assert_same(model, x[190:].toarray())
    predictor, new = ortcy.Predictor(model), x[190:]
    assert_agrees(predictor.predict(new), model.predict(new), 1e-12)
    new.data[new.indptr[7]] = np.inf
    with pytest.raises(ortcy.InputError, match="row 7"):
        predictor.predict(new)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("rows", [100, 700])
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_only_the_tied_rows_go_to_the_library(threads, rows, container, asked, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    labels = np.array(["a", "bb", "ccc"])[np.arange(600) % 3]
    pipeline = make_pipeline(CountVectorizer(), neighbors.KNeighborsClassifier())
    pipeline, new = pipeline.fit(texts(600, 0), labels), container(texts(rows, 1))
    with threadpool_limits(threads):
        predictor = ortcy.Predictor(pipeline)
        assert predictor.predict(new).tolist() == pipeline.predict(new).tolist()
        np.testing.assert_array_equal(predictor.predict_proba(new), pipeline.predict_proba(new))
    assert 0 < max(asked) < rows


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("decimals", [1, 6])
def test_ties_among_float32_samples(metric, decimals):
    x = np.random.default_rng(0).normal(size=(2600, 16)).round(decimals).astype(np.float32)
    x[:30] = x[30:60] if decimals == 1 else x[:30]
    model = neighbors.KNeighborsClassifier(metric=metric).fit(x[:600], np.arange(600) % 50)
    assert_agrees(ortcy.Predictor(model).predict_proba(x[600:]), model.predict_proba(x[600:]), 0)


def test_a_refusal_beside_a_tie_names_its_row():
    x = on_grid(200, 20, steps=3) * 10
    model = neighbors.KNeighborsClassifier().fit(x, np.c_[np.arange(200) % 3, np.arange(200) % 2])
    predictor, new = ortcy.Predictor(model), on_grid(50, 20, seed=1, steps=3) * 10
    assert_agrees(predictor.predict_proba(new), model.predict_proba(new), 0)
    new[40, 3] = np.nan
    with pytest.raises(ortcy.InputError, match="row 40, column 3"):
        predictor.predict(new)
