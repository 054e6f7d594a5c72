"""`Predictor.save`, against the training libraries."""

import os
import pickle
import sys

import lightgbm
import numpy as np
import onnx
import pytest
import xgboost
from booster_data import assert_close, classes, customers, numbers
from outside import EXAMPLES, call
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from stock import stock_session, stock_session_with_kernels

import ortcy

FRAME, TARGET = customers(200)


@pytest.fixture(scope="module")
def booster():
    model = lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1)
    return model.fit(FRAME, np.array(["low", "mid", "high"])[classes(TARGET, 3)])


@pytest.fixture
def path(booster, tmp_path):
    ortcy.Predictor(booster).save(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_file_predicts_explains_and_gives_leaves(booster, path):
    ortcy.Predictor(path).save(path.with_name("again.onnx"))
    assert path.with_name("again.onnx").read_bytes() == path.read_bytes()
    copy = pickle.loads(pickle.dumps(ortcy.Predictor(path)))
    for predictor in (ortcy.Predictor(path), ortcy.Predictor(path.read_bytes()), copy):
        assert_close(predictor.predict(FRAME), booster.predict(FRAME))
        assert_close(predictor.predict_proba(FRAME), booster.predict_proba(FRAME))
        assert_close(predictor.apply(FRAME), booster.predict(FRAME, pred_leaf=True))
        values = predictor.contributions(FRAME).reshape(len(FRAME), -1)
        assert_close(values, booster.predict(FRAME, pred_contrib=True))


def test_the_file_is_onnx(path):
    onnx.checker.check_model(path)
    names = [port.name for port in stock_session_with_kernels(path.read_bytes()).get_inputs()]
    assert names == [port.name for port in ortcy.OrtSession(path).get_inputs()]


@pytest.mark.unsanitized
def test_predicting_imports_neither_onnx_nor_the_library(path):
    code = (
        "import sys, ortcy; ortcy.Predictor('model.onnx').predict([[1, 'Oslo', 2, 7, 3]]);"
        "print('imported:', sorted({'onnx', 'lightgbm', 'sklearn', 'pandas'} & set(sys.modules)))"
    )
    assert "imported: []" in call([sys.executable, "-c", code], path.parent)


def test_a_pipeline_answers_in_both_precisions(tmp_path):
    frame = FRAME.astype({"city": object, "net income": float}).fillna({"city": "none"})
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((scaled, ["age", "net income"]), (OneHotEncoder(), ["city"]))
    model = make_pipeline(columns, xgboost.XGBRegressor(n_estimators=5, n_jobs=1))
    original = ortcy.Predictor(model.fit(frame, TARGET))
    original.save(tmp_path / "model.onnx")
    predictor = ortcy.Predictor(tmp_path / "model.onnx")
    for rows in (frame, frame.astype({"age": "float32", "net income": "float32"})):
        assert_close(predictor.predict(rows), model.predict(rows))
        assert_close(predictor.contributions(rows), original.contributions(rows))


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_bare_booster_still_predicts_probabilities(class_count, tmp_path):
    x, y = numbers(100)
    labels, is_binary = classes(y, class_count), class_count == 2
    settings = {} if is_binary else {"num_class": 3}
    objective = {"objective": "binary:logistic" if is_binary else "multi:softprob"}
    first = xgboost.train(settings | objective, xgboost.DMatrix(x, labels), 3)
    objective = {"objective": "binary" if is_binary else "multiclass", "verbose": -1}
    second = lightgbm.train(settings | objective, lightgbm.Dataset(x, labels), 3)
    for model, expected, early in (
        (first, first.inplace_predict(x), first.inplace_predict(x, iteration_range=(0, 2))),
        (second, second.predict(x), second.predict(x, num_iteration=2)),
    ):
        original = ortcy.Predictor(model)
        original.save(tmp_path / "model.onnx")
        predictor = ortcy.Predictor(tmp_path / "model.onnx")
        assert_close(predictor.predict(x), expected)
        assert_close(predictor.predict(x, iteration_range=(0, 2)), early)
        assert_close(predictor.contributions(x), original.contributions(x))
        assert_close(predictor.apply(x), original.apply(x))


def test_an_export(tmp_path):
    ortcy.Predictor(EXAMPLES / "model.onnx").save(tmp_path / "model.onnx")
    rows = np.random.default_rng(0).normal(size=(20, 8)).astype(np.float32)
    session = stock_session(onnx.load(EXAMPLES / "model.onnx"))
    expected = session.run(None, {session.get_inputs()[0].name: rows})[0]
    assert_close(ortcy.Predictor(tmp_path / "model.onnx").predict(rows), expected)


def sort_rows(x):
    return np.array([sorted(row) for row in x.tolist()])


def test_steps_in_python_are_named_and_the_old_file_stays(path):
    x, y = numbers(50, gaps=0)
    before = path.read_bytes()
    predictor = ortcy.Predictor(make_pipeline(FunctionTransformer(sort_rows), Ridge()).fit(x, y))
    with pytest.raises(ortcy.ModelError, match=r"in Python: FunctionTransformer.*pickle"):
        predictor.save(path)
    assert path.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_no_other(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.onnx"):
        ortcy.Predictor(EXAMPLES / "model.onnx").save(path)
    assert (os.listdir(path.parent), path.read_bytes()) == (["model.onnx"], before)


def test_damage_and_a_newer_format_are_refused(path):
    content = path.read_bytes()
    middle = content.index(b"RowProgram") + 300
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (flipped, content[:-40], content[:-40] + b"A" * 40):
        with pytest.raises(ortcy.ModelError, match="damaged or edited"):
            ortcy.Predictor(damaged)
    model = onnx.load(path)
    model.metadata_props[-1].value = "2 of another form"
    with pytest.raises(ortcy.ModelError, match="formats up to 1; upgrade"):
        ortcy.Predictor(model)
