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
    direct = ortcy.Predictor(estimator)
    assert ("symmetric(" in direct.session.explain()[0].listing) == (name != "one_hot")
    for size in (1, 7, 33, 300):
        np.testing.assert_allclose(direct.predict(new[:size]), estimator.predict(new[:size]), 1e-12)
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
    new = shops(50, 1)[0]
    expected = on_shops.predict_proba(new)
    monkeypatch.setitem(sys.modules, "catboost", None)
    assert_close(ortcy.Predictor(tmp_path / "model.cbm").predict_proba(new), expected)
    content = (tmp_path / "model.cbm").read_bytes()
    for size in (6, 200, *range(len(content) - 200, len(content), 20)):
        with pytest.raises(ortcy.ModelError, match="cut short"):
            ortcy.Predictor(content[:size])
    for later in (content.replace(b"CBM1", b"CBM2"), content.replace(b"Model_v1", b"Model_v2")):
        with pytest.raises(ortcy.ModelError, match="release of CatBoost that this ortcy does not"):
            ortcy.Predictor(later)


def saved(model, form, folder):
    model.save_model(str(folder / "model"), form)
    return folder / "model"


@pytest.mark.parametrize("name", ["stumps", "two_targets", "Lossguide", "nested_classes"])
def test_trees_in_json(name, tmp_path):
    estimator = CASES[name][0].fit(X, CASES[name][1])
    predictor = ortcy.Predictor(saved(estimator, "json", tmp_path))
    assert_close(predictor.predict(NEW), estimator.predict(NEW))
    np.testing.assert_array_equal(predictor.apply(NEW), estimator.calc_leaf_indexes(NEW))


def test_counters_that_differ_only_in_their_classes_of_targets():
    frame, y = shops(300, 0)
    kinds = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=3"]
    estimator = Regressor(simple_ctr=kinds, iterations=20).fit(frame, y, cat_features=CATEGORIES)
    assert_close(ortcy.Predictor(estimator).predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("form", ["json", "cbm"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_file_of_summed_classifiers_gives_labels(form, count, tmp_path):
    labels = np.array(["low", "mid", "top"], object)[classes(Y, count)]
    halves = [Classifier().fit(X[i::2], labels[i::2]) for i in (0, 1)]
    model = cb.to_classifier(cb.sum_models(halves, [0.5, 0.5]))
    same(model, NEW, model=saved(model, form, tmp_path))


def test_the_file_of_a_focal_loss_gives_labels(tmp_path):
    model = Classifier(loss_function="Focal:focal_alpha=0.3;focal_gamma=2").fit(X, Y > 1)
    same(model, NEW, model=saved(model, "cbm", tmp_path))


def test_the_cut_holds_for_several_labels():
    model = Classifier(loss_function="MultiLogloss").fit(X, (BOTH > 0).astype(int))
    model.set_probability_threshold(0.2)
    same(model, NEW)


@pytest.mark.parametrize("form", ["json", "cbm"])
def test_dropped_features(form, tmp_path):
    frame, y = shops(300, 0)
    frame.insert(0, "constant", 0.0)
    frame.insert(1, "same", 7)
    frame["last"] = 1.0
    model = Regressor(max_ctr_complexity=2, iterations=20)
    model.fit(frame, y, cat_features=["same", *CATEGORIES]).drop_unused_features()
    for source in (model, saved(model, form, tmp_path)):
        assert_close(ortcy.Predictor(source).predict(frame), model.predict(frame))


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


def test_an_infinite_border():
    counts = classes(Y, 4)[:, None]
    rows = np.where(counts, counts, -np.inf)
    same(Regressor().fit(rows, Y), rows)


def test_a_ranker_is_compared_on_a_sample():
    ranker = cb.CatBoostRanker(**SMALL).fit(X, classes(Y, 3), group_id=np.arange(len(X)) // 10)
    assert_close(ortcy.Predictor(ranker, sample=NEW).predict(NEW), ranker.predict(NEW))


def test_combinations_of_many_categories(isa):
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=(3000, 2))
    frame = pd.DataFrame(
        {"user": codes[:, 0], "item": codes[:, 1].astype(str), "x": X[codes[:, 0], 3]}
    )
    frame, y = pd.concat([frame[:700]] * 3 + [frame]), np.sin(codes.prod(axis=1))
    estimator = Regressor(iterations=12, max_ctr_complexity=3)
    estimator.fit(frame[:3000], np.r_[np.tile(y[:700], 3), y[:900]], cat_features=["user", "item"])
    rows = frame.assign(user=frame.user + (frame.x > 1) * 1000)
    predictor = ortcy.Predictor(estimator)
    np.testing.assert_allclose(predictor.predict(rows), estimator.predict(rows), 1e-12)


@pytest.mark.parametrize("y", [Y, BOTH], ids=["one_output", "two_outputs"])
def test_deep_trees_on_more_borders_than_a_byte_counts(y, isa, tmp_path):
    loss = "RMSE" if y.ndim == 1 else "MultiRMSE"
    estimator = Regressor(depth=9, iterations=2, nan_mode="Max", loss_function=loss).fit(X, y)
    document = json.loads(saved(estimator, "json", tmp_path).read_bytes())
    borders, rng = np.arange(-300, 300) / 128, random.Random(0)
    for feature in document["features_info"]["float_features"]:
        feature["borders"] = borders.tolist()
    for split in (split for tree in document["oblivious_trees"] for split in tree["splits"]):
        split["split_index"] = index = rng.randrange(4 * 600)
        split |= {"float_feature_index": index // 600, "border": borders[index % 600]}
    (tmp_path / "model").write_text(json.dumps(document))
    estimator = cb.CatBoostRegressor().load_model(str(tmp_path / "model"), "json")
    predictor, rows = ortcy.Predictor(tmp_path / "model"), around(borders, np.float32)
    np.testing.assert_allclose(predictor.predict(rows), estimator.predict(rows), 1e-12)
    np.testing.assert_array_equal(predictor.apply(rows), estimator.calc_leaf_indexes(rows))
