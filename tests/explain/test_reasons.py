"""Reasons, importances, plots, prepared backgrounds and the limits on memory."""

import pickle
import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
import xgboost
from booster_data import classes
from scipy import sparse
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn_data import numbers, people

import ortcy
from ortcy._explain import table

X, Y = numbers()
FEW = {"n_estimators": 8, "random_state": 0}
FRAME, RISK = people(120)
FRAME = FRAME[["age", "city", "debt", "member", "shop"]].fillna({"city": "none"})
OUTCOME = np.where(np.median(RISK) < RISK, "bad", "good")


def booster():
    return lightgbm.LGBMClassifier(verbose=-1, min_child_samples=5, **FEW)


@pytest.fixture(scope="module")
def lender():
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["city"]), remainder="passthrough")
    return ortcy.Predictor(make_pipeline(steps, booster()).fit(FRAME, OUTCOME))


def expected_reasons(pushes, names, count):
    """List the names of each row's largest positive entries."""
    return [[names[i] for i in np.argsort(-row)[:count] if row[i] > 1e-7] for row in pushes]


def columns_of(reasons):
    return [[reason.column for reason in row] for row in reasons]


@pytest.mark.parametrize(("toward", "sign"), [("bad", -1), ("good", 1)])
def test_no_reason_is_in_the_applicants_favour(lender, toward, sign):
    values, reasons = lender.contributions(FRAME)[:, :-1], lender.reasons(FRAME, 3, toward=toward)
    assert columns_of(reasons) == expected_reasons(values * sign, list(FRAME), 3)
    assert min(map(len, reasons)) < 3
    for row, listed in enumerate(reasons):
        for column, value, contribution, side in listed:
            assert value == (None if pd.isna(FRAME[column][row]) else FRAME[column][row])
            assert (contribution, side) == (values[row, list(FRAME).index(column)], toward)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("model", "count"),
    [
        (booster(), 2),
        (booster(), 3),
        (ensemble.RandomForestClassifier(**FEW), 2),
        (FixedThresholdClassifier(booster(), threshold=0.3), 2),
    ],
)
def test_by_default_reasons_speak_for_the_predicted_class(model, count):
    predictor = ortcy.Predictor(model.fit(X, classes(Y, count)))
    labels, values = model.predict(X), predictor.contributions(X)[..., :-1]
    values = np.stack([-values, values], axis=1) if values.ndim == 2 else values
    reasons, names = predictor.reasons(X, 2), predictor.contribution_names()
    assert columns_of(reasons) == expected_reasons(values[np.arange(len(X)), labels], names, 2)
    assert all(x.toward == label for row, label in zip(reasons, labels, strict=True) for x in row)


def test_a_bare_booster_and_a_regressor():
    model = booster().fit(X, classes(Y, 2))
    bare, wrapped = ortcy.Predictor(model.booster_), ortcy.Predictor(model)
    for output in ("margin", "probability"):
        assert bare.reasons(X, output=output) == wrapped.reasons(X, output=output)
    predictor = ortcy.Predictor(linear_model.Ridge().fit(X, Y))
    is_high = predictor.predict(X) > Y.mean()
    reasons = predictor.reasons(X, 1, background=X)
    assert [x.toward for (x,) in reasons] == np.where(is_high, "higher", "lower").tolist()
    lowering = predictor.reasons(X, toward="lower", background=X)
    assert max(x.contribution for row in lowering for x in row) < 0


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_each_output_has_its_reasons():
    model = MultiOutputClassifier(booster()).fit(X, np.c_[classes(Y, 2), classes(X[:, 0], 3)])
    reasons = ortcy.Predictor(model).reasons(X, 1)
    assert [[x.toward for (x,) in row] for row in reasons] == model.predict(X).tolist()
    assert {x.column for _, (x,) in reasons} == {"x0"}


@pytest.mark.parametrize("count", [2, 3])
def test_each_of_xgboosts_labels_has_its_reasons(count):
    model = xgboost.XGBClassifier(**FEW).fit(X, X[:, :count] > X[:, :count].mean(axis=0))
    for predictor in map(ortcy.Predictor, (model, model.get_booster())):
        reasons = predictor.reasons(X, 1, output="probability")
        assert [[x.toward for (x,) in row] for row in reasons] == model.predict(X).tolist()


def test_arguments_that_do_not_fit(lender):
    with pytest.raises(ValueError, match=r"toward 'late'; choose one of \['bad', 'good'\]"):
        lender.reasons(FRAME, toward="late")
    with pytest.raises(ValueError, match="at least 1"):
        lender.reasons(FRAME, 0)
    for rows in (None, 3, {"age": [1, 2], "city": ["Oslo"]}):
        with pytest.raises(ortcy.InputError):
            lender.reasons(rows, toward="bad")
    assert lender.reasons(FRAME[:0]) == []


def test_every_container_gives_the_same_reasons(lender, monkeypatch):
    expected = lender.reasons(FRAME)
    monkeypatch.setattr(table, "_PIECE_VALUES", 500)
    plain = FRAME.astype(object).where(FRAME.notna(), None)
    records, arrow = plain.to_dict("records"), pa.Table.from_pandas(FRAME[FRAME.columns[::-1]])
    streams = [pl.from_arrow(arrow).lazy(), arrow.to_reader(50)]
    tables = [FRAME, arrow, pl.from_arrow(arrow), plain.to_dict("list"), plain.to_numpy().tolist()]
    for rows in (records, *tables, *streams):
        assert lender.reasons(rows) == expected
    assert lender.reasons(records[7]) == expected[7:8]
    records[100]["age"] = "old"
    with pytest.raises(ortcy.InputError) as caught:
        lender.contributions(records)
    assert (caught.value.row, caught.value.column) == (100, "age")


def test_matrices_give_their_values():
    predictor = ortcy.Predictor(booster().fit(X, classes(Y, 2)))
    expected = predictor.reasons(X)
    assert all(x.value == X[i, int(x.column[1:])] for i, row in enumerate(expected) for x in row)
    assert predictor.reasons(sparse.coo_matrix(X)) == expected
    assert predictor.reasons(X[5]) == predictor.reasons(X[5].tolist()) == expected[5:6]


def test_a_background_is_prepared_once(lender, monkeypatch):
    typical = FRAME[:20].copy()
    expected, prepared = lender.contributions(FRAME, typical), lender.prepare_background(typical)
    with monkeypatch.context() as patch:
        patch.setattr("ortcy._explain.members.TreeExplainer", None)
        for background in (typical.copy(), prepared):
            np.testing.assert_array_equal(lender.contributions(FRAME, background), expected)
    typical.loc[:, "debt"] = 9.0
    assert not np.allclose(lender.contributions(FRAME, typical), expected)
    assert lender.importances(FRAME, prepared, output="probability") == lender.importances(
        FRAME, FRAME[:20], output="probability"
    )
    with pytest.raises(ortcy.InputError, match="another Predictor"):
        pickle.loads(pickle.dumps(lender)).contributions(FRAME, prepared)


def test_importances(lender, monkeypatch):
    means = pd.Series(np.abs(lender.contributions(FRAME)[:, :-1]).mean(axis=0), list(FRAME))
    monkeypatch.setattr(table, "_PIECE_VALUES", 500)
    importances = lender.importances(FRAME)
    assert list(importances) == means.sort_values(ascending=False).index.tolist()
    assert importances == pytest.approx(means.to_dict())


def test_the_plots_of_shap_take_an_explanation(lender):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    explanation, values = lender.shap_explanation(FRAME), lender.contributions(FRAME)
    np.testing.assert_array_equal(explanation[:, "debt"].values, values[:, 2])
    np.testing.assert_array_equal(explanation.base_values, values[:, -1])
    assert explanation[0].data.tolist()[1] == FRAME.city[0]
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.scatter(explanation[:, "debt"], show=False)
    axes = shap.plots.waterfall(explanation[0], show=False)
    assert f"{FRAME.city[0]} = city" in [
        x.get_text() for y in axes.figure.axes for x in y.get_yticklabels()
    ]
    pyplot.close("all")


def test_an_explanation_of_several_classes_is_laid_out_as_shaps():
    model = ensemble.RandomForestClassifier(**FEW).fit(X, classes(Y, 3))
    ours, theirs = ortcy.Predictor(model).shap_explanation(X), shap.TreeExplainer(model)(X)
    for name in ("values", "base_values", "data"):
        np.testing.assert_allclose(
            getattr(ours[:, :, 1], name), getattr(theirs[:, :, 1], name), atol=1e-5
        )


@pytest.mark.parametrize("last", [linear_model.Ridge(), ensemble.ExtraTreesRegressor(**FEW)])
def test_texts_stay_sparse(last):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.zipf(1.3, 9)) for _ in range(300)]
    model = make_pipeline(HashingVectorizer(n_features=2**15), last).fit(texts[:30], rng.random(30))
    predictor = ortcy.Predictor(model)
    predictor.contributions(texts[:1], texts[:9])
    tracemalloc.start()
    values, (_, peak) = predictor.contributions(texts, texts[:9]), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20
    np.testing.assert_allclose(values.sum(axis=1), model.predict(texts), atol=1e-5)


def test_a_result_past_the_limit_is_refused_before_it_is_made():
    predictor = ortcy.Predictor(booster().fit(X, classes(Y, 2)))
    endless = np.broadcast_to(X[0], (2**27, 4))
    with pytest.raises(ortcy.InputError, match=r"134,217,728 rows would take 5\.0 GiB.*fewer rows"):
        predictor.contributions(endless)
    with pytest.raises(ortcy.InputError, match="limit is 4 GiB"):
        predictor.interactions(endless[: 2**25])
    with pytest.raises(ortcy.InputError, match="background's features"):
        predictor.contributions(X, np.broadcast_to(X[0], (2**29, 4)))
