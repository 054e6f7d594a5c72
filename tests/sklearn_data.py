"""Tables for fitting scikit-learn's estimators, and the comparison that their tests share."""

import re
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from stock import stock_session, stock_session_with_kernels

import ortcy

METHODS = ("predict_proba", "decision_function", "predict", "transform")


def numbers(rows=200, seed=0, dtype=np.float64, gaps=0.0):
    """Values of one decimal, so that new rows lie on the thresholds between old ones."""
    rng = np.random.default_rng(seed)
    x = rng.normal([5, -1, 0, 20], [2, 1, 1, 5], (rows, 4)).round(1)
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] / 10 + rng.normal(size=rows) / 5
    x[rng.random(x.shape) < gaps] = np.nan
    return x.astype(dtype), y


def people(rows=300, seed=0, dtype=np.float64):
    """With gaps in numbers and in text, and rare categories. Other seeds bring unseen ones."""
    rng = np.random.default_rng(seed)
    x, y = numbers(rows, seed, dtype, gaps=0.1)
    cities = np.array(
        ["Oslo", "Lima", "Zürich", "NA", "007", "Pune", f"new {seed}", np.nan], object
    )
    city = rng.choice(8, rows, p=[0.3, 0.2, 0.15, 0.1, 0.1, 0.03, 0.02, 0.1])
    frame = pd.DataFrame(x, columns=["age", "debt", "score", "net income"]).assign(
        city=cities[city],
        plan=rng.choice(["basic", "plus"], rows),
        shop=rng.choice([40, 7, -3, 1000 + seed], rows),
        member=rng.random(rows) < 0.4,
    )
    return frame, y + np.sin(city) + frame.member.to_numpy() + (frame.shop == 7).to_numpy()


def name_of(estimator):
    return re.sub(r" at 0x\w+", "", " ".join(repr(estimator).split()))[:90]


def dense(answer):
    if isinstance(answer, list):
        return np.hstack(answer)
    return np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer)


def assert_agrees(ours, theirs, tolerance=1e-5):
    ours, theirs = dense(ours), dense(theirs)
    assert ours.shape == theirs.shape
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs.astype(float), rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(ours, theirs)


def untied(estimator, x):
    """The rows whose label does not hang on the last bits."""
    method = next((m for m in METHODS[:2] if hasattr(estimator, m)), None)
    if method is None or type(estimator).__name__.endswith("SVC"):
        return slice(None)
    scores = getattr(estimator, method)(x)
    parts = scores if isinstance(scores, list) else [scores]
    best = [np.sort(np.c_[p, -p] if p.ndim == 1 else p)[:, -2:] for p in parts]
    return np.all([np.ptp(pair, axis=1) > 1e-6 for pair in best], axis=0)


def fitted(estimator, x, y=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return clone(estimator).fit(x, y)


def assert_same(estimator, x, *, fused=True, tolerance=None, **options):
    """Of Predictor and of plain onnxruntime. `fused` asserts that the model is one program.

    By default, answers that are computed in float64 throughout must agree to 1e-10 of the
    largest answer, which is 1e-12 of terms that are a hundred times as large.
    """
    converted = ortcy.convert(estimator, **options)
    predictor = ortcy.Predictor(converted)
    methods = [name for name in METHODS[:3] if hasattr(estimator, name)] or ["transform"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = {name: getattr(estimator, name)(x) for name in methods}
        rows = untied(estimator, x)
    direct = ortcy.Predictor(estimator, **options)
    has_float32 = re.search("XGB|init=", repr(estimator))  # a booster gives its init float32
    is_wide = getattr(x, "dtype", None) == np.float64 and not has_float32
    for method, answers in expected.items():
        allowed = tolerance or 1e-5
        if tolerance is None and is_wide and dense(answers).dtype == np.float64:
            allowed = 1e-10 * np.abs(np.nan_to_num(dense(answers), posinf=0, neginf=0)).max(
                initial=1
            )
        compared = rows if method == "predict" else slice(None)
        for served in (direct, predictor):
            ours = dense(getattr(served, method)(x))
            assert_agrees(ours[compared], dense(answers)[compared], allowed)
    assert hasattr(predictor, "predict_proba") == hasattr(estimator, "predict_proba")

    description = predictor._model.description
    setting = predictor._model.precisions.setting_for(x)
    converted = predictor._model.original.parsed(description.switches, setting)
    feeds = predictor._model.served.reader.read(x)
    has_text = any(opset.domain == "ai.ortcy" for opset in converted.opset_import)
    plain = (stock_session_with_kernels if has_text else stock_session)(converted)
    results = plain.run(
        None, {port.name: x for port, x in zip(converted.graph.input, feeds, strict=True)}
    )
    first = methods[0]
    assert_agrees(
        results[predictor._positions[first][0]], expected[first], 10 * (tolerance or 1e-5)
    )
    if fused:
        assert predictor._model.served.run_directly(x, [0]) is not None, predictor.session.explain()
    return predictor
