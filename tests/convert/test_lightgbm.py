"""Converted models against LightGBM itself."""

import json
import re
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from booster_data import (
    CITIES,
    around,
    assert_close,
    assert_same_answers,
    classes,
    customers,
    numbers,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import ortcy
from ortcy._importers.boosters.decimals import read_decimals

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

X, Y = numbers()
NEW = numbers(seed=1)[0]
SMALL = {"n_estimators": 6, "num_leaves": 8, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
SMALL |= {"min_data_per_group": 5, "cat_smooth": 1, "learning_rate": 0.5}
Regressor, Classifier = partial(lgb.LGBMRegressor, **SMALL), partial(lgb.LGBMClassifier, **SMALL)
same = partial(assert_same_answers, raw={"raw_score": True})
POSITIVE, UNIT = np.exp(Y / 2), 1 / (1 + np.exp(-Y))
FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
CASES = {
    **{n: (Regressor(objective=n), Y) for n in ("l2", "l1", "huber", "fair", "quantile", "mape")},
    **{n: (Regressor(objective=n), POSITIVE) for n in ("poisson", "gamma", "tweedie")},
    **{n: (Regressor(objective=n), UNIT) for n in ("cross_entropy", "cross_entropy_lambda")},
    "sqrt": (Regressor(reg_sqrt=True), Y),
    "far_from_zero": (Regressor(), Y + 1e6),
    "custom": (Regressor(objective=lambda y, raw: (raw - y, np.ones_like(y))), Y),
    "dart": (Regressor(boosting_type="dart", drop_rate=0.5, skip_drop=0), Y),
    "forest": (Regressor(**FOREST), Y),
    "forest_classes": (Classifier(**FOREST), classes(Y, 3)),
    "no_branches": (Regressor(min_child_samples=1000), Y),
    "linear": (Regressor(linear_tree=True), Y),
    "linear_classes": (Classifier(linear_tree=True), classes(Y, 3)),
    "binary": (Classifier(), Y > 1),
    "sigmoid": (Classifier(sigmoid=0.7), np.where(Y > 1, "yes", "no")),
    "one_class": (Classifier(), np.full(300, 5)),
    "multiclass": (Classifier(), np.array([-4.0, 2.0, 9.0])[classes(Y, 3)]),
    "one_versus_all": (Classifier(objective="multiclassova"), classes(Y, 3).astype(np.int8)),
}


@pytest.mark.parametrize("name", CASES)
def test_objectives_and_boosters(name):
    estimator, y = CASES[name]
    predictor = same(estimator.fit(X, y), NEW)
    expected = estimator.predict(NEW).dtype
    assert predictor.predict(NEW).dtype == (object if expected.kind == "U" else expected)


def test_ranking():
    same(lgb.LGBMRanker(**SMALL).fit(X, classes(Y, 3), group=[30] * 10), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rule", [{}, {"zero_as_missing": True}, {"use_missing": False}], ids=str)
def test_rows_at_the_thresholds(dtype, rule, isa):
    estimator = Regressor(n_estimators=15, **rule).fit(X, Y + np.isnan(X[:, 0]) * 5)
    lines = re.findall(r"\nthreshold=(.*)", estimator.booster_.model_to_string())
    rows = around(" ".join(lines).split(), dtype)
    rows[:20, 0], rows[20:40, 1] = np.inf, -np.inf
    same(estimator, rows)


def test_doubles_that_floats_cannot_tell_apart():
    x = 1e9 + np.arange(300.0)[:, None]
    estimator = Regressor().fit(x, np.sin(x[:, 0] / 9))
    same(estimator, x)
    same(estimator, x.astype(np.int64), direct=False)  # which LightGBM rounds to float32
    same(estimator, pd.DataFrame(x.astype(np.int64)))


@pytest.mark.parametrize("rule", [{}, {"zero_as_missing": True}], ids=str)
def test_absent_entries_are_zeros(rule):
    same(Classifier(**rule).fit(X, Y > 0), sparse.csr_matrix(NEW))


def test_files_and_bare_boosters(tmp_path):
    estimator = Classifier(n_estimators=40, early_stopping_round=3)
    booster = estimator.fit(X, classes(Y, 3), eval_set=[(NEW, classes(Y, 3))]).booster_
    booster.save_model(path := tmp_path / "model.txt")
    for model in (path, booster, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")):
        same(estimator, NEW, model=model, sample=NEW)
    with pytest.raises(ortcy.ModelError, match=r"a LightGBM model; open it with ortcy\.Predictor"):
        ortcy.OrtSession(path)


def test_codes_of_categories():
    x = np.c_[np.random.default_rng(0).integers(40, size=300), X[:, 1:]]
    estimator = Regressor().fit(x, np.cos(x[:, 0]), categorical_feature=[0])
    rows = np.c_[np.resize([*range(45), np.nan, -1, -0.5, 0.5, 7.9, 1e9], 300), NEW[:, 1:]]
    same(estimator, rows)


def test_categories_go_by_name_and_unseen_ones_are_missing():
    frame, y = customers(cities=["Zürich", *CITIES])
    estimator = Classifier().fit(frame, y > 1)
    new = customers(seed=1, cities=["Bern", *CITIES[::-1], "Zürich"])[0]
    new["shop"] = new.shop.cat.rename_categories({7: 8})
    predictor = same(estimator, new)
    assert predictor.feature_names_in_.tolist() == estimator.feature_name_
    plain = new.astype({"city": object, "shop": int})[list(new)[::-1]]
    assert_close(predictor.predict_proba(plain), estimator.predict_proba(new))


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["number", "count", "text", "ordered", "same"]), min_size=1, max_size=5
    )
)
def test_lists_of_categories_find_their_columns_or_ask_for_a_sample(kinds):
    rng = np.random.default_rng(len(kinds))
    codes = rng.integers(4, size=(len(kinds), 200))
    makers = {
        "number": lambda c: c + 0.5,
        "count": lambda c: c,
        "text": lambda c: pd.Categorical.from_codes(c, rng.permutation(list("abcd"))),
        "ordered": lambda c: pd.Categorical.from_codes(c, rng.permutation(4), ordered=True),
        "same": lambda c: pd.Categorical.from_codes(c * 0, ["only"]),
    }
    frame = pd.DataFrame({f"c{i}": makers[kind](codes[i]) for i, kind in enumerate(kinds)})
    estimator = Regressor().fit(frame, np.sin(codes * 2.0).sum(axis=0))
    same(estimator, frame, sample=frame, direct=False)
    try:
        same(estimator, frame, direct=False)
    except ortcy.ModelError as error:
        assert "pass a sample" in str(error)
        assert {"ordered", "same"} & set(kinds)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shrinkage=", "slope=1\nshrinkage=", r"trees\[0\] has the field 'slope'"),
        ("objective=regression", "objective=newest", "'newest' is unknown"),
        ("objective=regression", "objective=regression cube", "unknown setting 'cube'"),
        ("version=v4", "version=v9", "a release of LightGBM that this ortcy does not know"),
        ("end of trees", "", "cut short"),
        ("max_feature_idx=3", "max_feature_idx=3000000000", "number of features"),
    ],
)
def test_what_is_unknown_or_damaged_is_refused_by_name(old, new, message):
    text = Regressor(n_estimators=1).fit(X, Y).booster_.model_to_string()
    assert old in text
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.convert(text.replace(old, new, 1).encode())


@pytest.mark.parametrize("line_end", ["  \n", "\r", "\r\n"])
def test_a_file_that_an_editor_has_saved(line_end):
    x, y = numbers()
    model = lgb.LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1).fit(x, y)
    content = model.booster_.model_to_string().replace("\n", line_end).encode()
    assert_close(ortcy.Predictor(content).predict(x), model.predict(x))


def test_a_wrapper_that_stops_predicting_early_is_refused():
    estimator = Classifier(pred_early_stop=True, pred_early_stop_freq=1, pred_early_stop_margin=1)
    with pytest.raises(ortcy.ModelError, match="pred_early_stop"):
        ortcy.convert(estimator.fit(X, Y > 0))
    same(estimator.set_params(pred_early_stop=False), NEW)


@pytest.mark.parametrize(
    ("settings", "y"),
    [
        ({"objective": "poisson"}, POSITIVE),
        ({"objective": "binary", **FOREST}, Y > 0),
        ({"objective": "multiclass", "num_class": 3}, classes(Y, 3)),
    ],
    ids=["poisson", "forest", "classes"],
)
def test_a_cross_validation_answers_with_the_mean_of_its_folds(settings, y, tmp_path):
    settings = {**settings, "num_leaves": 4, "num_threads": 1, "verbose": -1}
    results = lgb.cv(
        settings, lgb.Dataset(X, y), 4, nfold=3, stratified=False, return_cvbooster=True
    )
    folds = results["cvbooster"]
    mean = np.mean(folds.predict(NEW), axis=0)
    assert_close(ortcy.Predictor(folds).predict(NEW), mean)
    folds.save_model(tmp_path / "folds.json")
    assert not hasattr(ortcy.Predictor(folds), "transform")
    for source in (tmp_path / "folds.json", ortcy.convert(folds)):
        stored = ortcy.Predictor(source)
        answers = getattr(stored, "predict_proba", stored.predict)(NEW)
        assert_close(answers[:, 1] if answers.ndim > mean.ndim else answers, mean)


def test_a_dump_is_named():
    dump = Regressor(n_estimators=1).fit(X, Y).booster_.dump_model()
    with pytest.raises(ortcy.ModelError, match=r"dump_model.*save_model"):
        ortcy.Predictor(json.dumps(dump).encode())


def test_decimals_are_read_as_python_reads_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-30, 22, 20_000)
    words = [f"{x:{form}}" for x in values.tolist() for form in (".17g", ".6g", ".18f", ".27f")]
    words += [
        "0",
        "-0",
        "inf",
        "-inf",
        "1e400",
        "5.",
        ".5",
        "9007199254740993",
        "4503599627370497.5",
    ]
    numbers, counts = read_decimals([" ".join(words), "", " 7  8 "], False)
    assert numbers.tobytes() == np.array([*map(float, words), 7, 8]).tobytes()
    assert counts.tolist() == [len(words), 0, 2]
    for word in ("-", "1.2.3", "1x", "1\0", "\0", "1-2", "é"):
        with pytest.raises(ValueError):
            read_decimals([word], False)
