"""MLflow's folders. The tests that need the package mlflow run where it is installed."""

import lightgbm
import numpy as np
import onnx
import pytest
import xgboost
from booster_data import assert_close, classes, numbers
from catboost import CatBoostClassifier
from sklearn.linear_model import Ridge

import ortcy
from ortcy._cli import main

pytestmark = pytest.mark.unsanitized

X, Y = numbers(100, gaps=0)
LABELS = classes(Y, 3)


@pytest.fixture(scope="module")
def booster():
    return lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(X, LABELS)


def test_a_folder_names_its_file(booster, tmp_path):
    booster.booster_.save_model(tmp_path / "trees.lgb")
    manifest = tmp_path / "MLmodel"
    manifest.write_text("flavors:\n  python_function: {}\n  lightgbm:\n    data: trees.lgb\n")
    for model in (tmp_path, ortcy.convert(tmp_path)):
        assert_close(ortcy.Predictor(model).predict_proba(X), booster.predict_proba(X))
    for text, cause in (
        ("flavors: {pytorch: {}}", r"flavors \['pytorch'\]"),
        ("flavors: {lightgbm: {}}", "damaged"),
        ("flavors: [", "damaged"),
        ("", "damaged"),
    ):
        manifest.write_text(text)
        with pytest.raises(ortcy.ModelError, match=cause):
            ortcy.Predictor(tmp_path)


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("mlflow", reason="MLflow is too large for the test extra")


def test_mlflows_own_flavors(mlflow, booster):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    catboost = CatBoostClassifier(iterations=3, **quiet).fit(X, LABELS)
    xgb = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, LABELS)
    for flavor, stored, model in (
        ("lightgbm", booster.booster_, booster),
        ("xgboost", xgb, xgb),
        ("catboost", catboost, catboost),
        ("onnx", onnx.load_from_string(ortcy.convert(booster).SerializeToString()), booster),
    ):
        getattr(mlflow, flavor).save_model(stored, flavor, pip_requirements=[])
        assert_close(ortcy.Predictor(flavor).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("form", ["cloudpickle", "skops"])
def test_a_folder_of_scikit_learn_needs_trust(mlflow, form, capsys):
    pytest.importorskip(form)
    model = Ridge().fit(X, Y)
    mlflow.sklearn.save_model(model, "ridge", serialization_format=form, pip_requirements=[])
    assert main(["convert", "ridge", "-o", "ridge.onnx"]) == 2
    assert "--trust-pickle" in capsys.readouterr().err
    assert main(["convert", "ridge", "-o", "ridge.onnx", "--trust-pickle"]) == 0
    assert_close(ortcy.Predictor("ridge.onnx").predict(X), model.predict(X))


def test_the_flavor(mlflow, booster):
    from ortcy.mlflow import load_model, log_model, save_model

    predictor = ortcy.Predictor(booster)
    signature = mlflow.models.infer_signature(X, params={"method": "predict"})
    save_model(predictor, "saved", signature=signature)
    with pytest.raises(FileExistsError, match="not empty"):
        save_model(predictor, "saved")
    with mlflow.start_run():
        logged = log_model(predictor, "model", signature=signature).model_uri
    for uri in ("saved", logged):
        function = mlflow.pyfunc.load_model(uri)
        assert_close(function.predict(X), booster.predict(X))
        assert_close(function.predict(X, {"method": "predict_proba"}), booster.predict_proba(X))
        np.testing.assert_array_equal(load_model(uri).apply(X), booster.predict(X, pred_leaf=True))
