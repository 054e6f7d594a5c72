"""Converted models against XGBoost itself. CI runs this file with several of its releases."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from booster_data import (
    CITIES,
    around,
    assert_close,
    assert_same_answers,
    classes,
    customers,
    numbers,
)
from scipy import sparse

import ortcy

RELEASE = tuple(map(int, xgb.__version__.split(".")[:2]))
X, Y = numbers()
NEW = numbers(seed=1)[0]
SMALL = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}
Regressor, Classifier = partial(xgb.XGBRegressor, **SMALL), partial(xgb.XGBClassifier, **SMALL)
same = partial(assert_same_answers, raw={"output_margin": True})
POSITIVE, UNIT, TWO_TARGETS = np.exp(Y / 2), 1 / (1 + np.exp(-Y)), np.c_[Y, -(Y**2)]
DART = {"booster": "dart", "rate_drop": 0.5}
VECTORS = {"multi_strategy": "multi_output_tree"}
CASES = {
    "squared": (Regressor(), Y),
    "absolute": (Regressor(objective="reg:absoluteerror"), Y),
    "huber": (Regressor(objective="reg:pseudohubererror"), Y),
    "squared_log": (Regressor(objective="reg:squaredlogerror"), POSITIVE),
    "poisson": (Regressor(objective="count:poisson"), POSITIVE),
    "gamma": (Regressor(objective="reg:gamma"), POSITIVE),
    "tweedie": (Regressor(objective="reg:tweedie"), POSITIVE),
    "cox": (Regressor(objective="survival:cox"), POSITIVE),
    "logistic": (Regressor(objective="reg:logistic"), UNIT),
    "quantile": (Regressor(objective="reg:quantileerror", quantile_alpha=0.3), Y),
    "quantiles": (Regressor(objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55]), Y),
    "two_targets": (Regressor(), TWO_TARGETS),
    "vector_leaves": (Regressor(**VECTORS), TWO_TARGETS),
    "dart": (Regressor(**DART), Y),
    "pruned": (Regressor(tree_method="exact", gamma=20), Y),
    "no_branches": (Regressor(gamma=1e9), Y),
    "no_trees": (Regressor(n_estimators=0), Y),
    "linear": (xgb.XGBRegressor(booster="gblinear", n_estimators=5, n_jobs=1), Y),
    "linear_classes": (xgb.XGBClassifier(booster="gblinear", n_estimators=5), classes(Y, 3)),
    "forest": (xgb.XGBRFClassifier(**SMALL), classes(Y, 3)),
    "binary": (Classifier(), Y > 1),
    "logitraw": (Classifier(objective="binary:logitraw"), Y > 1),
    "hinge": (Classifier(objective="binary:hinge"), Y > 1),
    "softprob": (Classifier(num_parallel_tree=2, subsample=0.7), classes(Y, 3)),
    "softprob_of_two": (Classifier(objective="multi:softprob", num_class=2), Y > 1),
    "softmax": (Classifier(objective="multi:softmax"), classes(Y, 4)),
    "dart_classes": (Classifier(**DART), classes(Y, 3)),
    "vector_classes": (Classifier(**VECTORS), classes(Y, 3)),
    "many_labels": (Classifier(), np.c_[Y > 0, Y > 1, Y < -1].astype(int)),
}
if RELEASE >= (3, 4):
    CASES["expectiles"] = Regressor(objective="reg:expectileerror", expectile_alpha=[0.2, 0.8]), Y


def document_of(estimator):
    return json.loads(estimator.get_booster().save_raw("json"))


def thresholds_of(estimator):
    trees = document_of(estimator)["learner"]["gradient_booster"]["model"]["trees"]
    return np.concatenate([tree["split_conditions"] for tree in trees])


@pytest.mark.filterwarnings("ignore:.*dart")
@pytest.mark.parametrize("name", CASES)
def test_objectives_and_boosters(name):
    estimator, y = CASES[name]
    same(estimator.fit(X, y), NEW)


def test_ranking_and_survival():
    same(xgb.XGBRanker(**SMALL).fit(X, classes(Y, 3), qid=np.arange(300) // 30), NEW)
    bounds = xgb.DMatrix(X, label_lower_bound=POSITIVE, label_upper_bound=POSITIVE * 2)
    booster = xgb.train({"objective": "survival:aft", "nthread": 1}, bounds, 4)
    assert_close(ortcy.Predictor(booster, sample=X).predict(NEW), booster.inplace_predict(NEW))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_at_the_thresholds_get_the_very_bits(dtype, isa):
    estimator = Regressor(n_estimators=20).fit(X, Y)
    rows = around(thresholds_of(estimator), dtype)
    rows[:20, 0], rows[20:40, 1] = np.inf, -np.inf
    np.testing.assert_array_equal(same(estimator, rows).predict(rows), estimator.predict(rows))


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.bin"])
@pytest.mark.filterwarnings("ignore:.*UBJSON")
def test_files(name, tmp_path):
    if RELEASE < (3, 0):
        Classifier.func._estimator_type = "classifier"  # which scikit-learn no longer provides
    estimator = Classifier().fit(X, classes(Y, 3))
    estimator.save_model(tmp_path / name)
    same(estimator, NEW, model=tmp_path / name)
    same(estimator, NEW, model=(tmp_path / name).read_bytes())
    with pytest.raises(ortcy.ModelError, match=r"ortcy\.Predictor"):
        ortcy.OrtSession(tmp_path / name)


def test_only_the_wrapper_stops_early():
    estimator = Regressor(n_estimators=30, early_stopping_rounds=5)
    estimator.fit(X, Y, eval_set=[(NEW, Y)], verbose=False)
    booster = estimator.get_booster()
    assert estimator.best_iteration + 1 < booster.num_boosted_rounds()
    same(estimator, NEW)
    assert_close(ortcy.Predictor(booster).predict(NEW), booster.inplace_predict(NEW))


def test_another_value_for_missing(tmp_path):
    estimator = Regressor(missing=0).fit(np.nan_to_num(X), Y)
    same(estimator, NEW)
    estimator.get_booster().save_model(tmp_path / "model.ubj")
    same(estimator, NEW, model=tmp_path / "model.ubj", missing=0)
    same(estimator, NEW, model=estimator.get_booster(), missing=0, sample=np.nan_to_num(X))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("estimator", [Regressor(), Classifier()], ids=["regressor", "classifier"])
def test_absent_entries_are_missing_and_stored_zeros_are_not(form, estimator):
    estimator.fit(X, Y > 0)
    rows = sparse.csr_matrix(np.nan_to_num(NEW))
    rows.data[::7] = 0
    predictor = same(estimator, rows)
    assert_close(predictor.predict(rows.asformat(form)), estimator.predict(rows))
    margins = predictor.decision_function
    assert not np.allclose(margins(rows), margins(rows.toarray()))


@pytest.mark.parametrize("one_hot", [1, 100])
def test_codes_of_categories(one_hot):
    x = np.c_[np.random.default_rng(0).integers(40, size=300), X[:, 1:]]
    x[::11, 0] = np.nan
    kinds = {"feature_types": list("cqqq"), "max_cat_to_onehot": one_hot}
    estimator = Regressor(enable_categorical=True, **kinds).fit(x, np.nan_to_num(np.sin(x[:, 0])))
    rows = np.c_[np.resize([*range(45), np.nan, -1, -0.5, 0.5, 7.9, 1e9, 3e38], 300), NEW[:, 1:]]
    same(estimator, rows)


def on_frame(cities=CITIES):
    frame, y = customers(cities=cities)
    estimator = Classifier(enable_categorical=True).fit(frame, y > 1)
    return estimator, frame, {} if RELEASE >= (3, 1) else {"sample": frame}


def test_categories_go_by_name():
    estimator, frame, options = on_frame()
    new = customers(seed=1)[0]
    predictor = same(estimator, new, **options)
    assert predictor.feature_names_in_.tolist() == list(frame)
    recoded = new.assign(
        city=new.city.cat.reorder_categories(sorted(CITIES)), shop=new.shop.astype(int)
    )
    assert_close(predictor.predict_proba(recoded[list(new)[::-1]]), estimator.predict_proba(new))


def test_an_array_holds_codes():
    estimator, frame, options = on_frame()
    codes = frame.assign(city=frame.city.cat.codes.replace(-1, np.nan), shop=frame.shop.cat.codes)
    rows = codes.to_numpy(float)
    rows[::9, 1] = 50
    expected = estimator.get_booster().inplace_predict(rows, validate_features=False)
    assert_close(ortcy.Predictor(estimator, **options).predict_proba(rows)[:, 1], expected)


@pytest.mark.parametrize(("column", "value"), [("city", "Bern"), ("shop", 8)])
def test_an_unseen_category_is_refused(column, value, capfd):
    estimator, frame, options = on_frame()
    predictor = ortcy.Predictor(estimator, **options)
    records = frame[:3].to_dict("records")
    records[2][column] = value
    for given in (records, pd.DataFrame(records), records[2]):
        with pytest.raises(
            ortcy.InputError, match=f"column '{column}'.* holds '?{value}.*never saw"
        ):
            predictor.predict(given)
    assert not capfd.readouterr().err


def test_names_beyond_ascii():
    estimator, frame, options = on_frame(["Zürich", "Łódź", "東京", *CITIES])
    if not (3, 1) <= RELEASE < (3, 3):
        same(estimator, frame, **options)
        return
    with pytest.raises(ortcy.ModelError, match="garbled the categories of column 'city'"):
        ortcy.convert(estimator)
    # The release's own recoding is wrong too, so it is asked by codes.
    codes = frame.assign(city=frame.city.cat.codes.replace(-1, np.nan), shop=frame.shop.cat.codes)
    booster = estimator.get_booster()
    expected = booster.inplace_predict(codes.to_numpy(float), validate_features=False)
    predictor = ortcy.Predictor(bytes(booster.save_raw()), sample=frame)
    assert_close(predictor.predict_proba(frame)[:, 1], expected)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("learner.leaf_scale", 2, "leaf_scale"),
        (
            "learner.gradient_booster.model.trees.0.slopes",
            [1],
            r"trees\[0\] has the field 'slopes'",
        ),
        ("version.0", 4, "a release of XGBoost that this ortcy does not know"),
        ("learner.objective.name", "reg:new", "reg:new"),
        ("learner.gradient_booster.name", "gbnew", "gbnew"),
        ("learner.gradient_booster.model.trees.0.split_type.0", 2, "split_type"),
        ("learner.gradient_booster.model.trees.0.left_children.1", 1, "cycle"),
        (
            "learner.gradient_booster.model.trees.0.split_indices.0",
            4,
            "feature that the model lacks",
        ),
        ("learner.learner_model_param.num_feature", "4000000000", "features"),
        ("learner.learner_model_param.num_class", "2000000000", "outputs"),
    ],
)
def test_what_is_unknown_or_damaged_is_refused_by_name(path, value, message):
    holder = document = document_of(Regressor(n_estimators=1).fit(X, Y))
    *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in outer:
        holder = holder[key]
    holder[last] = value
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.convert(json.dumps(document).encode())


def test_unfitted_models_and_subclasses_that_predict_otherwise_are_refused():
    class Doubled(xgb.XGBRegressor):
        def predict(self, x):
            return 2 * super().predict(x)

    with pytest.raises(ortcy.ModelError, match="not been fitted"):
        ortcy.convert(Regressor())
    with pytest.raises(ortcy.ModelError, match="Doubled overrides predict"):
        ortcy.convert(Doubled(**SMALL).fit(X, Y))


def test_a_tiny_base_score():
    same(Classifier(base_score=1e-9, min_child_weight=0).fit(X, Y > 0), NEW)


@pytest.mark.skipif(RELEASE < (3, 2), reason="earlier releases may refuse to train")
def test_labels_that_never_vary():
    estimator = Classifier().fit(X, np.c_[Y > 0, Y * 0, Y * 0 + 1].astype(int))
    expected = estimator.get_booster().predict(xgb.DMatrix(NEW), pred_contribs=True)
    assert_close(same(estimator, NEW).contributions(NEW), expected)


def test_columns_with_several_levels():
    columns = pd.MultiIndex.from_product([["price", 7], ["min", "max"]])
    frame = pd.DataFrame(X, columns=columns)
    estimator = Regressor().fit(frame, Y)
    predictor = ortcy.Predictor(estimator, sample=frame)
    assert_close(predictor.predict(frame.iloc[:, ::-1]), estimator.predict(frame))
    assert_close(predictor.predict(frame.to_dict("records")), estimator.predict(frame))


def test_a_sample_without_the_names_of_a_bare_booster():
    booster = xgb.train({"nthread": 1}, xgb.DMatrix(X, Y, feature_names=list("abcd")), 3)
    assert_close(ortcy.Predictor(booster, sample=NEW).predict(NEW), booster.inplace_predict(NEW))


def test_a_sample_that_the_library_cannot_read():
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ortcy.InputError, match="XGBRegressor fails on the sample"):
        ortcy.convert(Regressor().fit(frame, Y), sample=frame[["a", "b"]])


def test_categories_whose_names_an_old_file_lacks_are_not_taken_for_codes():
    frame = pd.DataFrame({"doors": pd.Categorical(classes(Y, 4) + 2), "age": X[:, 0]})
    estimator = Regressor(enable_categorical=True).fit(frame, Y)
    document = document_of(estimator) | {"version": [2, 1, 4]}
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    content, expected = json.dumps(document).encode(), estimator.predict(frame)
    predictor = ortcy.Predictor(content)
    assert_close(predictor.predict(np.c_[frame.doors.cat.codes, frame.age]), expected)
    for data in (
        frame,
        frame.astype({"doors": int}),
        frame.to_dict("records"),
        {"doors": 2, "age": 1},
    ):
        with pytest.raises(ortcy.InputError, match=r"no names for the categories of \['doors'\]"):
            predictor.predict(data)
    assert_close(ortcy.Predictor(content, sample=frame).predict(frame.to_dict("records")), expected)


@pytest.mark.skipif(RELEASE < (3, 1), reason="earlier releases keep no categories")
@pytest.mark.parametrize(("kind", "stored"), [(12, 40_000 - 2**16), (14, 40_000)])
def test_unsigned_categories_that_are_stored_as_signed_ones(kind, stored):
    frame = pd.DataFrame({"zip": pd.Categorical(np.where(Y > 0, 7, 40_000))})
    estimator = Regressor(enable_categorical=True).fit(frame, Y)
    document = document_of(estimator)
    (column,) = document["learner"]["gradient_booster"]["model"]["cats"]["enc"]
    column |= {"type": kind, "values": [7, stored]}
    assert_close(
        ortcy.Predictor(json.dumps(document).encode()).predict(frame), estimator.predict(frame)
    )


@pytest.mark.skipif(RELEASE < (3, 1), reason="earlier releases keep no categories")
def test_names_beyond_ascii_from_polars():
    pl = pytest.importorskip("polars")
    names = ["Lima", "Zürich", "Évry"]
    frame = pl.DataFrame({"city": pl.Series(names * 20, dtype=pl.Enum(names))})
    estimator = Regressor(enable_categorical=True).fit(frame, [0, 5, 9] * 20)
    predictor = ortcy.Predictor(bytes(estimator.get_booster().save_raw()), sample=frame[:1])
    assert_close(predictor.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("form", ["json", "text"])
def test_a_dump_is_named(form, tmp_path):
    Regressor().fit(X, Y).get_booster().dump_model(tmp_path / "dump", dump_format=form)
    with pytest.raises(ortcy.ModelError, match=r"a dump of XGBoost's trees.*save_model"):
        ortcy.Predictor(tmp_path / "dump")
