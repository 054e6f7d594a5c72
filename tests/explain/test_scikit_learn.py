"""Contributions of scikit-learn's models and pipelines, against the shap package."""

import numpy as np
import pytest
import shap
from booster_data import classes
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn_data import dense, name_of, numbers, people
from xgboost import DMatrix, XGBRegressor

import ortcy

FEW = {"n_estimators": 5, "random_state": 0}


def by_shap(estimator, x):
    explainer = shap.TreeExplainer(estimator)
    values = explainer.shap_values(x)
    bias = np.broadcast_to(explainer.expected_value, values[:, :1].shape)
    return np.moveaxis(np.concatenate([values, bias], axis=1), 1, -1)


@pytest.mark.parametrize(
    ("estimator", "labels", "gaps"),
    [
        (tree.DecisionTreeRegressor(random_state=0), 0, 0.1),
        (tree.DecisionTreeClassifier(random_state=0), 3, 0),
        (ensemble.RandomForestRegressor(**FEW), 0, 0.1),
        (ensemble.RandomForestClassifier(**FEW), 2, 0),
        (ensemble.ExtraTreesClassifier(**FEW), 4, 0),
        (ensemble.GradientBoostingRegressor(**FEW), 0, 0),
        (ensemble.GradientBoostingClassifier(**FEW), 2, 0),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), 0, 0.1),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 3, 0.1),
    ],
    ids=name_of,
)
def test_trees(estimator, labels, gaps):
    x, y = numbers(gaps=gaps)
    predictor = ortcy.Predictor(estimator.fit(x, classes(y, labels) if labels else y))
    np.testing.assert_allclose(predictor.contributions(x), by_shap(estimator, x), atol=1e-5)
    if hasattr(estimator, "apply"):
        np.testing.assert_array_equal(predictor.apply(x), estimator.apply(x).reshape(len(x), -1))


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (ensemble.GradientBoostingClassifier(**FEW), "decision_function"),
        (ensemble.AdaBoostClassifier(**FEW), "decision_function"),
        (ensemble.BaggingClassifier(max_features=3, **FEW), "predict_proba"),
        (
            ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[2]),
            "decision_function",
        ),
    ],
    ids=name_of,
)
def test_trees_that_shap_does_not_read(estimator, method):
    x, y = numbers()
    x[:, 2] = np.abs(x[:, 2] * 4).round()
    y = classes(y, 3)
    values = ortcy.Predictor(estimator.fit(x, y)).contributions(x)
    np.testing.assert_allclose(values.sum(axis=2), getattr(estimator, method)(x), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("estimator", "labels"),
    [(linear_model.Ridge(), 0), (linear_model.LogisticRegression(max_iter=500), 3)],
    ids=name_of,
)
def test_linear_models(estimator, labels, dtype):
    x, y = numbers(100, dtype=dtype)
    predictor = ortcy.Predictor(estimator.fit(x, classes(y, labels) if labels else y))
    rows = numbers(20, seed=1, dtype=dtype)[0]
    values, theirs = predictor.contributions(rows, x), shap.LinearExplainer(estimator, x)
    expected = np.moveaxis(theirs.shap_values(rows), 1, -1)
    np.testing.assert_allclose(values[..., :-1], expected, atol=1e-5)
    np.testing.assert_allclose(values[0, ..., -1], theirs.expected_value, atol=1e-5)


def preparation(**options):
    scaled = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    return make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["shop", "city"]),
        (scaled, ["score", "age", "debt"]),
        **options,
    )


def added_up(values, names, columns):
    owners = [next(c for c in columns if c in name.split("__")[1]) for name in names]
    return np.c_[values[:, :-1] @ np.equal.outer(owners, columns), values[:, -1]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("last", ["forest", "sparse booster", "linear"])
def test_pipelines_answer_in_the_users_columns(last, dtype):
    frame, y = people(dtype=dtype)
    steps = preparation(sparse_threshold=float(last == "sparse booster"))
    estimator = {
        "forest": ensemble.RandomForestRegressor(**FEW),
        "sparse booster": XGBRegressor(**FEW),
        "linear": linear_model.Ridge(),
    }[last]
    pipeline = make_pipeline(steps, estimator).fit(frame, y)
    rows = people(50, seed=1, dtype=dtype)[0]
    features, background = steps.transform(rows), frame if last == "linear" else None
    if last == "forest":
        expected = by_shap(estimator, features)
    elif last == "linear":
        means = steps.transform(frame).mean(axis=0)
        bias = np.repeat(estimator.predict([means]), len(rows))
        expected = np.c_[(features - means) * estimator.coef_, bias]
    else:
        expected = estimator.get_booster().predict(DMatrix(features), pred_contribs=True)

    predictor, names = ortcy.Predictor(pipeline), steps.get_feature_names_out().tolist()
    assert predictor.contribution_names(by_column=False) == names
    assert predictor.contribution_names() == list(frame)
    values = predictor.contributions(rows, background, by_column=False)
    np.testing.assert_allclose(values, expected, atol=1e-5)
    values = predictor.contributions(rows[rows.columns[::-1]], background)
    np.testing.assert_allclose(values, added_up(expected, names, list(frame)), atol=1e-5)
    if last != "linear":
        np.testing.assert_array_equal(predictor.apply(rows), estimator.apply(features))


def test_a_feature_of_several_columns_stays_by_itself():
    x, y = numbers()
    steps = make_column_transformer((PCA(2), [0, 1, 2]), remainder="passthrough")
    pipeline = make_pipeline(steps, tree.DecisionTreeRegressor(max_depth=4)).fit(x, y)
    predictor = ortcy.Predictor(pipeline)
    assert predictor.contribution_names() == ["x0", "x1", "x2", "x3", "pca__pca0", "pca__pca1"]
    expected = by_shap(pipeline[-1], steps.transform(x))[:, [2, 0, 1, 3]]
    np.testing.assert_allclose(predictor.contributions(x), np.c_[x[:, :3] * 0, expected], atol=1e-5)


@pytest.mark.parametrize("last", [tree.DecisionTreeRegressor(), linear_model.Ridge()], ids=name_of)
def test_words(last):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["red", "green", "blue", "dull", "odd"], 4)) for _ in range(60)]
    pipeline = make_pipeline(TfidfVectorizer(), last).fit(texts, [t.count("red") for t in texts])
    predictor, features = ortcy.Predictor(pipeline), dense(pipeline[0].transform(texts))
    assert predictor.contribution_names(False) == ["blue", "dull", "green", "odd", "red"]
    if hasattr(last, "coef_"):
        expected = (features - features.mean(axis=0)) * last.coef_
    else:
        expected = by_shap(last, features)[:, :-1]
    values = predictor.contributions(texts, texts, by_column=False)
    np.testing.assert_allclose(values[:, :-1], expected, atol=1e-5)
    total = predictor.contributions(texts, texts)
    np.testing.assert_allclose(total, np.c_[expected.sum(axis=1), values[:, -1]], atol=1e-5)
