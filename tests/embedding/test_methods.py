"""A Predictor's methods, called from Cython without the GIL."""

import gc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from network_models import mlp
from outside import cythonize, load
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import ortcy

pytestmark = pytest.mark.unsanitized

X = np.random.default_rng(0).normal(size=(1500, 70))
Y = (X[:, 0] > 0).astype(int) + (X[:, 3] > 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    source = Path(__file__).with_name("methods.pyx")
    module = load(cythonize(source, tmp_path_factory.mktemp("methods")))

    def run(method, rows, answers=None):
        if answers is None:
            answers = np.empty((len(rows), *method.row_shape), method.dtype)
        return module.run(method, rows, answers)

    return run


def some_columns(columns):
    return make_pipeline(make_column_transformer((StandardScaler(), columns)), Ridge())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), "predict_proba"),
        (RandomForestClassifier(3, max_depth=4, random_state=0), "predict"),
        (LGBMRegressor(n_estimators=3, verbose=-1), "predict"),
        (some_columns([5, 3]), "predict"),
        (some_columns(list(range(2, 69))), "predict"),
        (StandardScaler(), "transform"),
    ],
)
def test_the_answers_are_the_librarys(run, model, name, dtype):
    rows = X.astype(dtype)
    expected = getattr(model.fit(X[:200], Y[:200]), name)(rows)
    method = ortcy.Predictor(model, intra_op_num_threads=2).compiled_method(name, rows[:5])
    for count in (0, 1, 9, len(rows)):
        np.testing.assert_allclose(run(method, rows[:count]), expected[:count], 1e-4, 1e-5)


def test_a_row_that_the_model_refuses_is_named(run):
    method = ortcy.Predictor(Ridge().fit(X, Y)).compiled_method("predict", X)
    rows = X[:9].copy()
    rows[4, 2] = np.nan
    with pytest.raises(ortcy.InputError) as error:
        run(method, rows)
    assert (error.value.row, error.value.column) == (4, 2)


def test_a_method_outlives_its_predictor_but_not_its_session(run):
    model = Ridge().fit(X, Y)
    method = ortcy.Predictor(model).compiled_method("predict", X)
    gc.collect()
    np.testing.assert_allclose(run(method, X[:9]), model.predict(X[:9]))
    predictor = ortcy.Predictor(model)
    method = predictor.compiled_method("predict", X)
    predictor.session.close()
    with pytest.raises(ortcy.OrtError, match="closed"):
        run(method, X[:9])


def test_buffers_that_do_not_fit_are_refused(run):
    predictor = ortcy.Predictor(Ridge().fit(X, Y))
    method = predictor.compiled_method("predict", X)
    for rows, answers, message in [
        (X.astype("f4"), None, r"rows must be double \[rows, 70\]"),
        (X[:, :9].copy(), None, r"and are double \[1500, 9\]"),
        (X, np.empty(3), r"answers must be double \[rows\]"),
        (X, np.empty(1500, "f4"), "answers must be double"),
    ]:
        with pytest.raises(ortcy.InputError, match=message):
            run(method, rows, answers)
    predictor.session.close()
    with pytest.raises(ortcy.OrtError, match="closed"):
        run(method, X)


def test_a_model_that_needs_python_or_text_is_refused():
    in_python = make_pipeline(FunctionTransformer(lambda x: np.fft.fft(x).real), Ridge())
    words = np.array(["a", "b", "c"])[Y]
    for model, name, message in [
        (in_python.fit(X, Y), "predict", "runs in Python"),
        (LogisticRegression().fit(X, words), "predict", "labels are text"),
        (Ridge().fit(X, Y), "transform", "it has predict"),
        (mlp((70, 4, 1)), "predict", "run_buffers"),
    ]:
        with pytest.raises(ortcy.ModelError, match=message):
            ortcy.Predictor(model).compiled_method(name, X[:3])
    encoded = make_pipeline(OneHotEncoder(), Ridge()).fit(pd.DataFrame({"word": words}), Y)
    with pytest.raises(ortcy.OrtError):
        ortcy.Predictor(encoded).compiled_method("predict", X[:3, :1])
    with pytest.raises(ortcy.InputError, match="matrix of float32 or float64"):
        ortcy.Predictor(Ridge().fit(X, Y)).compiled_method("predict", X[0])
