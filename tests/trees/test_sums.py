"""A program's forest compares in one type and adds in another, as the training library does."""

from dataclasses import replace

import forest_programs as programs
import numpy as np
import pytest
from sklearn import ensemble

WIDTH = 6
DTYPES = pytest.mark.parametrize("dtype", ["f4", "f8"])


def data(rows, dtype="f8", seed=0):
    return np.random.default_rng(seed).normal(size=(rows, WIDTH)).astype(dtype)


X = data(600)
Y = 1e6 + np.sin(X).sum(axis=1) / 3
CLASSES = {count: (Y * 7).astype(int) % count for count in (2, 3, 10)}


def assert_same_bits(forest, library, dtype, divisor=1):
    """In batches of several sizes, with enough calls for each method to take its turn."""
    rows = np.r_[X[:100].astype(dtype), data(1000, dtype, seed=1)]
    expected = library(rows).reshape(len(rows), -1)
    session = programs.sums_session([forest], dtype, WIDTH)
    for count in (1, 5, 64, len(rows)):
        for _ in range(10):
            sums = session.run_1_1(rows[:count])
            np.testing.assert_array_equal(sums / divisor, expected[:count], strict=True)


@DTYPES
@pytest.mark.parametrize("leaf_size", [1, 7])
@pytest.mark.parametrize("classes", [0, *CLASSES])
def test_random_forests(classes, leaf_size, dtype):
    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    model = kind(12, min_samples_leaf=leaf_size, random_state=0).fit(X, CLASSES.get(classes, Y))
    library = model.predict_proba if classes else model.predict
    assert_same_bits(programs.of_random_forest(model), library, dtype, divisor=12)


@DTYPES
@pytest.mark.parametrize("classes", [2, 3])
def test_scikit_learns_boostings(classes, dtype):
    model = ensemble.GradientBoostingClassifier(n_estimators=15).fit(X, CLASSES[classes])
    assert_same_bits(programs.of_gradient_boosting(model), model.decision_function, dtype)
    model = ensemble.HistGradientBoostingClassifier(max_iter=15).fit(X, CLASSES[classes])
    assert_same_bits(programs.of_histogram_boosting(model), model.decision_function, dtype)


@DTYPES
@pytest.mark.parametrize("classes", [1, 3])
def test_lightgbm(classes, dtype):
    lightgbm = pytest.importorskip("lightgbm")
    options = {"objective": "multiclass", "num_class": classes} if classes > 1 else {}
    options |= {"verbose": -1, "min_data_in_leaf": 3, "num_leaves": 50, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(X, CLASSES.get(classes, Y)), 70)
    forest = programs.of_lightgbm(booster)
    assert_same_bits(forest, lambda rows: booster.predict(rows, raw_score=True), dtype)


@DTYPES
def test_catboost(dtype, tmp_path):
    catboost = pytest.importorskip("catboost")
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRegressor(30, **options).fit(X, Y)
    model.set_scale_and_bias(1, [0])
    assert_same_bits(programs.of_catboost(model, tmp_path), model.predict, dtype)


@DTYPES
def test_forests_over_the_same_rows_keep_their_types(dtype):
    models = [ensemble.HistGradientBoostingRegressor(max_iter=9).fit(X, y) for y in (Y, X[:, 0])]
    wide = [programs.of_histogram_boosting(model) for model in models]
    narrow = [replace(f, leaf_weights=f.leaf_weights.astype("f4")) for f in wide]
    model = programs.sums_model(wide + narrow, dtype, WIDTH)
    assert sum(a.name.endswith("_roots") for a in model.graph.node[0].attribute) == 2

    rows = data(200, dtype, seed=2)
    answers = programs.sums_session(wide + narrow, dtype, WIDTH).run(None, {"x": rows})
    for index, answer in enumerate(answers):
        fitted, total = models[index % 2], np.zeros(len(rows), "f8" if index < 2 else "f4")
        total += fitted._baseline_prediction.astype(total.dtype)[0]
        for (tree,) in fitted._predictors:
            bitsets = fitted._bin_mapper.make_known_categories_bitsets()
            total += tree.predict(rows.astype("f8"), *bitsets, 1).astype(total.dtype)
        np.testing.assert_array_equal(answer[:, 0], total, strict=True)


def test_a_forest_without_branches():
    session = programs.sums_session([programs.constant([0.1, 123456789.0])], "f4", WIDTH)
    assert session.run_1_1(data(2, "f4")).tolist() == [[0.1, 123456789.0]] * 2
