"""Explanations of exports, saved files and pickles, and what is refused."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pytest
import xgboost
from booster_data import classes, customers
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn_data import name_of, numbers, people
from tree_models import load_case

import ortcy

X, Y = numbers(dtype=np.float32)
FEW = {"n_estimators": 5, "random_state": 0}


def boosting():
    return ensemble.GradientBoostingRegressor(**FEW)


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (boosting(), 0),
        (ensemble.ExtraTreesRegressor(**FEW), 0),
        (ensemble.ExtraTreesClassifier(**FEW), 3),
        (ensemble.GradientBoostingClassifier(**FEW), 2),
        (ensemble.GradientBoostingClassifier(**FEW), 3),
        (linear_model.Ridge(), 0),
        (linear_model.LogisticRegression(max_iter=500), 2),
        (linear_model.LogisticRegression(max_iter=500), 3),
    ],
    ids=name_of,
)
def test_an_export_with_a_background_equals_the_trained_model(estimator, labels):
    estimator.fit(X, classes(Y, labels) if labels else Y)
    export, trained = ortcy.Predictor(to_onnx(estimator, X[:1])), ortcy.Predictor(estimator)
    with pytest.raises(ortcy.InputError, match="`background`"):
        export.contributions(X)
    with pytest.raises(ortcy.InputError, match="background has no rows"):
        export.contributions(X, X[:0])
    is_linear = hasattr(estimator, "coef_")
    expected = trained.contributions(X, X)
    assert not np.allclose(export.contributions(X, X[:20]), expected, atol=1e-3)
    np.testing.assert_allclose(export.contributions(X, X), expected, atol=1e-5)
    assert export.contribution_names() == ["x0", "x1", "x2", "x3"]
    if is_linear:
        with pytest.raises(ortcy.ModelError, match="no leaves"):
            export.apply(X)
    else:
        np.testing.assert_array_equal(export.apply(X), estimator.apply(X).reshape(len(X), -1))


@pytest.mark.parametrize("name", ["xgb_binary_nan", "lgb_binary_zipmap", "catboost_binary"])
def test_boosters_exports_add_up_to_the_log_odds(name):
    model, feeds, _ = load_case(name)
    predictor = ortcy.Predictor(model)
    margins = predictor.contributions(feeds, feeds).sum(axis=-1)
    margins = margins[:, 1] if margins.ndim == 2 else margins
    expected = predictor.predict_proba(feeds)[:, 1]
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), expected, atol=1e-5)


def test_an_exported_pipeline_answers_in_its_inputs():
    frame, y = people(dtype=np.float32)
    frame = frame[["age", "plan", "debt", "shop"]].fillna(0)
    steps = make_column_transformer(
        (preprocessing.OneHotEncoder(drop="first", sparse_output=False), ["shop", "plan"]),
        (preprocessing.StandardScaler(), ["debt", "age"]),
    )
    pipeline = make_pipeline(steps, linear_model.Ridge()).fit(frame, y)
    export = ortcy.Predictor(to_onnx(pipeline, frame[:1]))
    assert export.contribution_names() == list(frame)
    expected = ortcy.Predictor(pipeline).contributions(frame, frame)
    np.testing.assert_allclose(export.contributions(frame, frame), expected, atol=1e-5)


def test_an_export_that_hides_its_columns_gives_only_features():
    pipeline = make_pipeline(PCA(3), linear_model.Ridge()).fit(X, Y)
    export = ortcy.Predictor(to_onnx(pipeline, X[:1]))
    with pytest.raises(ortcy.ModelError, match="by_column=False"):
        export.contributions(X, X)
    expected = ortcy.Predictor(pipeline).contributions(X, X, by_column=False)
    np.testing.assert_allclose(export.contributions(X, X, by_column=False), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (xgboost.XGBRegressor(**FEW), 0),
        (xgboost.XGBClassifier(**FEW), 2),
        (lightgbm.LGBMClassifier(verbose=-1, **FEW), 3),
        (ensemble.RandomForestClassifier(**FEW), 2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_accelerated_file_needs_background_rows(estimator, labels):
    converted = ortcy.convert(estimator.fit(X, classes(Y, labels) if labels else Y))
    saved = ortcy.Predictor(ortcy.accelerate(converted))
    with pytest.raises(ortcy.InputError, match="`background`"):
        saved.contributions(X)
    rows = numbers(seed=1)[0]  # in doubles, which lie within rounding of thresholds
    expected = ortcy.Predictor(converted).contributions(rows, X)
    np.testing.assert_allclose(saved.contributions(rows, X), expected, atol=1e-6)
    with pytest.raises(ortcy.ModelError, match="before `accelerate`"):
        saved.apply(X)


@pytest.mark.parametrize("last", [boosting(), linear_model.Ridge()], ids=name_of)
def test_a_fused_pipeline_is_refused(last):
    pipeline = make_pipeline(preprocessing.StandardScaler(), last).fit(X, Y)
    # A converted pipeline with trees keeps its original.
    converted = [ortcy.convert(pipeline)] if hasattr(last, "coef_") else []
    for model in (*converted, to_onnx(pipeline, X[:1])):
        with pytest.raises(ortcy.ModelError, match="`accelerate` has fused it"):
            ortcy.Predictor(ortcy.accelerate(model)).contributions(X, X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "name", "in_export"),
    [
        (make_pipeline(PCA(), svm.SVR()), "this SVR", "SVMRegressor node"),
        (MLPRegressor(hidden_layer_sizes=(3,), max_iter=2), "this MLPRegressor", "MatMul node"),
        (
            ensemble.VotingRegressor([("a", svm.SVR()), ("b", linear_model.Ridge())]),
            "this VotingRegressor",
            "",
        ),
        (CalibratedClassifierCV(svm.SVC(), cv=2), "this CalibratedClassifierCV", ""),
        (lightgbm.LGBMRegressor(linear_tree=True, verbose=-1, **FEW), "linear trees", ""),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_models_are_refused_by_name(estimator, name, in_export):
    predictor = ortcy.Predictor(estimator.fit(X, classes(Y, 2)))
    for call in (lambda: predictor.contributions(X, X), predictor.contribution_names):
        with pytest.raises(ortcy.ModelError, match=name):
            call()
    if in_export:
        with pytest.raises(ortcy.ModelError, match=in_export):
            ortcy.Predictor(to_onnx(estimator, X[:1])).contributions(X, X)


def test_an_export_of_a_blend_is_refused():
    blend = ensemble.VotingRegressor([("a", boosting()), ("b", linear_model.Ridge())]).fit(X, Y)
    with pytest.raises(ortcy.ModelError, match="only a part"):
        ortcy.Predictor(to_onnx(blend, X[:1])).contributions(X, X)


@pytest.mark.parametrize("estimator", [boosting(), linear_model.Ridge()], ids=name_of)
def test_rows_that_the_library_refuses_are_refused(estimator):
    predictor, gaps = ortcy.Predictor(estimator.fit(X, Y)), np.full((1, 4), np.nan)
    for rows, background in ((gaps, X), (X, gaps), (X[:, :3], X)):
        with pytest.raises(ortcy.InputError):
            predictor.contributions(rows, background)


def test_a_linear_booster():
    model = xgboost.XGBRegressor(booster="gblinear", **FEW).fit(X, Y)
    values = ortcy.Predictor(model).contributions(X, X)
    np.testing.assert_allclose(values[:, :-1], (X - X.mean(axis=0)) * model.coef_, atol=1e-5)
    np.testing.assert_allclose(values.sum(axis=1), model.predict(X), atol=1e-5)


def test_records_no_rows_threads_and_pickles():
    frame, y = customers()
    predictor = ortcy.Predictor(lightgbm.LGBMRegressor(verbose=-1, **FEW).fit(frame, y))
    size = len(pickle.dumps(predictor))
    records = frame[:8].astype(object).where(frame.notna(), None).to_dict("records")
    with ThreadPoolExecutor(4) as pool:
        singles = np.concatenate(list(pool.map(predictor.contributions, records)))
    packed = pickle.dumps(predictor)
    assert len(packed) == size
    np.testing.assert_array_equal(singles, pickle.loads(packed).contributions(frame)[:8])
    assert predictor.contributions(frame[:0]).shape == (0, 6)
    assert predictor.apply(frame[:0]).shape == (0, 5)


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"format": None},
        {"input": 3},
        {"input": "elsewhere"},
        {"feature_count": 2**40},
        {"margins": []},
        {"margins": [[1, 1, 0]]},
        {"margins": [[0, "1", 0]]},
        {"margins": [[0]]},
        {"players": [0, 1, 2, -1]},
        {"players": [0]},
        {"sharers": [[0], [1], [2], [9]]},
        {"origins": [0, 1, 2, 4]},
        {"names": ["one"]},
        {"tree_count": 7},
    ],
    ids=str,
)
def test_damaged_metadata(change):
    model = ortcy.convert(boosting().fit(X, Y))
    (entry,) = [entry for entry in model.metadata_props if entry.key == "ortcy.explained"]
    entry.value = json.dumps(json.loads(entry.value) | change)
    predictor = ortcy.Predictor(model)
    assert predictor.predict(X).shape == Y.shape
    with pytest.raises(ortcy.ModelError, match=r"ortcy\.explained"):
        predictor.contributions(X)
