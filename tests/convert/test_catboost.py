"""Converted models against CatBoost itself."""

import json
import random
import sys
from functools import partial

import catboost as cb
import numpy as np
import pandas as pd
import pytest
from booster_data import around, assert_close, assert_same_answers, classes, customers, numbers
from onnx import parser
from scipy import sparse

import ortcy

X, Y = numbers()
NEW = numbers(seed=1)[0]
SMALL = {"iterations": 8, "depth": 4, "learning_rate": 0.5, "thread_count": 1, "verbose": 0}
SMALL |= {"allow_writing_files": False}
Regressor = partial(cb.CatBoostRegressor, **SMALL)
Classifier = partial(cb.CatBoostClassifier, **SMALL)
same = partial(assert_same_answers, raw={"prediction_type": "RawFormulaVal"})
BOTH = np.c_[Y, X[:, 3]]
CASES = {
    **{n: (Regressor(loss_function=n), Y) for n in ("RMSE", "MAE", "RMSEWithUncertainty")},
    "poisson": (Regressor(loss_function="Poisson"), np.exp(Y / 3)),
    "tweedie": (Regressor(loss_function="Tweedie:variance_power=1.5"), np.exp(Y / 3)),
    "quantiles": (Regressor(loss_function="MultiQuantile:alpha=0.1,0.9"), Y),
    "two_targets": (Regressor(loss_function="MultiRMSE"), BOTH),
    "stumps": (Regressor(depth=0), Y),
    **{n: (Regressor(grow_policy=n), Y) for n in ("Depthwise", "Lossguide")},
    "nested_classes": (Classifier(grow_policy="Depthwise"), classes(Y, 3)),
    "binary": (Classifier(), classes(Y, 2)),
    "booleans": (Classifier(), Y > 1),
    "floats": (Classifier(), np.where(Y > 1, 2.5, -1.0)),
    "words": (Classifier(), np.array(["low", "mid", "top"], object)[classes(Y, 3)]),
    "cross_entropy": (Classifier(loss_function="CrossEntropy"), 1 / (1 + np.exp(-Y))),
    "one_versus_all": (Classifier(loss_function="MultiClassOneVsAll"), classes(Y, 3)),
    "multilabel": (Classifier(loss_function="MultiLogloss"), (BOTH > 0).astype(int)),
    "three_labels": (Classifier(loss_function="MultiLogloss"), (np.c_[BOTH, -Y] > 0).astype(int)),
}


@pytest.mark.parametrize("name", CASES)
def test_losses_and_trees(name):
    estimator, y = CASES[name]
    same(estimator.fit(X, y), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_rows_at_the_borders(dtype, nan_mode, isa):
    estimator = Regressor(nan_mode=nan_mode).fit(X, Y)
    borders = np.concatenate(list(estimator.get_borders().values()))
    same(estimator, around(borders[np.abs(borders) < 1e30], dtype))


def test_scale_bias_and_the_cut_between_labels():
    estimator = Classifier().fit(X, Y > 0)
    estimator.set_scale_and_bias(0.7, 0.2)
    estimator.set_probability_threshold(0.8)
    same(estimator, NEW)


def test_sparse_rows():
    same(Regressor().fit(X, Y), sparse.csr_matrix(np.nan_to_num(NEW)))


def shops(rows, seed):
    frame, y = customers(rows, seed)
    rng = np.random.default_rng(seed)
    frame["city"] = frame.city.astype(object).fillna("Zürich")
    frame["member"] = rng.choice(["yes", "no"], rows)
    return frame, y + (frame.member == "yes") * np.sin(frame.shop.astype(int)) * 2


COUNTERS = {
    "default": {},
    "one_hot": {"one_hot_max_size": 20},
    "combinations": {"max_ctr_complexity": 4},
    "with_one_hot": {"max_ctr_complexity": 3, "one_hot_max_size": 5, "nan_mode": "Max"},
    "every_kind": {
        "max_ctr_complexity": 2,
        "simple_ctr": ["Buckets:TargetBorderCount=2", "BinarizedTargetMeanValue", "Counter"],
        "combinations_ctr": ["Borders:TargetBorderCount=3:Prior=0.3", "Counter"],
    },
}
CATEGORIES = ["city", "shop", "member"]


@pytest.mark.parametrize("name", COUNTERS)
def test_counters(name, isa):
    frame, y = shops(600, 0)
    estimator = Regressor(**COUNTERS[name], iterations=40, depth=5, learning_rate=0.2)
    new = shops(300, 1)[0].astype({"shop": int})
    new.loc[::7, "city"], new.loc[::11, "shop"] = "never seen", 5
    predictor = same(estimator.fit(frame, y, cat_features=CATEGORIES), new)
    assert_close(predictor.predict(new[new.columns[::-1]]), estimator.predict(new))
    assert_close(predictor.predict(new.to_dict("records")), estimator.predict(new))


@pytest.fixture(scope="module")
def on_shops():
    frame, y = shops(600, 0)
    return Classifier(max_ctr_complexity=3).fit(frame, classes(y, 3), cat_features=CATEGORIES)


@pytest.mark.parametrize("form", ["json", "cbm"])
def test_files(on_shops, form, tmp_path):
    on_shops.save_model(str(tmp_path / "model"), form)
    same(on_shops, shops(100, 1)[0], model=tmp_path / "model")


def test_a_cbm_file_without_the_library(on_shops, tmp_path, monkeypatch):
    on_shops.save_model(str(tmp_path / "model.cbm"))
    with pytest.raises(ortcy.ModelError, match="CatBoost cannot read it"):
        ortcy.convert((tmp_path / "model.cbm").read_bytes()[:200])
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(ortcy.ModelError, match="install catboost, or save the model as JSON"):
        ortcy.convert(tmp_path / "model.cbm")


def test_an_unknown_field_is_refused_by_name(on_shops, tmp_path):
    on_shops.save_model(str(tmp_path / "model.json"), "json")
    document = json.loads((tmp_path / "model.json").read_bytes())
    document["features_info"]["ctrs"][0]["decay"] = 0.5
    with pytest.raises(ortcy.ModelError, match="'decay'"):
        ortcy.convert(json.dumps(document).encode())


@pytest.mark.parametrize("value", [None, 1.5])
def test_what_catboost_refuses_as_a_category(on_shops, value):
    record = shops(1, 0)[0].to_dict("records")[0] | {"city": value}
    with pytest.raises(ortcy.InputError, match="column 'city'"):
        ortcy.Predictor(on_shops).predict(record)


@pytest.mark.parametrize("tail", ["Identity (hashes)", "Add (hashes, hashes)"])
def test_the_hash_of_texts_of_every_length(tail, tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("ab é", k=size)) for size in range(200)]
    pool = cb.Pool(pd.DataFrame({"word": words}), np.arange(200.0), cat_features=["word"])
    Regressor().fit(pool).save_model(str(tmp_path / "model"), "json", pool=pool)
    entries = json.loads((tmp_path / "model").read_bytes())["features_info"]["cat_features_hash"]
    hashes = {entry["value"]: entry["hash"] for entry in entries}
    model = parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 18, "ai.ortcy" : 1]>
        g (string[N] x) => (int64[N] y) {{ hashes = ai.ortcy.CityHash <format = 1> (x) y = {tail} }}
    """)
    expected = np.array([hashes[word] for word in words], np.uint32).astype(np.int32)
    (result,) = ortcy.OrtSession(model).run([np.array(words, object)])
    np.testing.assert_array_equal(result // tail.count("hashes"), expected)


@pytest.mark.parametrize("loss", ["MultiClass", "MultiClassOneVsAll"])
@pytest.mark.parametrize(
    ("declared", "labels"),
    [({"classes_count": 6}, [1, 2, 4]), ({"class_names": list("qazbc")}, list("bqz"))],
)
def test_declared_classes_without_training_rows(loss, declared, labels, isa):
    estimator = Classifier(loss_function=loss, **declared).fit(X, np.array(labels)[classes(Y, 3)])
    values = same(estimator, NEW, sample=NEW).contributions(NEW)
    is_trained = np.isin(estimator.classes_, labels)
    expected = estimator.get_feature_importance(cb.Pool(NEW), type="ShapValues", thread_count=1)
    assert_close(values[:, is_trained], expected)
    assert (values[:, ~is_trained] == [0, 0, 0, 0, -np.inf]).all()


def test_an_infinite_border_is_refused():
    counts = classes(Y, 4)[:, None]
    estimator = Regressor().fit(np.where(counts, counts, -np.inf), Y)
    with pytest.raises(ortcy.ModelError, match="infinite border"):
        ortcy.convert(estimator)


def test_a_ranker_is_compared_on_a_sample():
    ranker = cb.CatBoostRanker(**SMALL).fit(X, classes(Y, 3), group_id=np.arange(len(X)) // 10)
    assert_close(ortcy.Predictor(ranker, sample=NEW).predict(NEW), ranker.predict(NEW))
