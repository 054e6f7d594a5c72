"""Small tables for training boosters, and the comparison that their tests share."""

import numpy as np
import pandas as pd
from stock import stock_session, stock_session_with_kernels

import ortcy

CITIES = ["Oslo", "Lima", "New York", "Kyiv", "Pune", "Graz", "NA", "007"]


def numbers(rows=300, seed=0, gaps=0.1):
    """Values of one decimal, so that many lie on thresholds, with zeros and gaps; and a target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)).round(1)
    x[rng.random(x.shape) < 0.15] = 0
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + x[:, 3]
    x[:, :3][rng.random((rows, 3)) < gaps] = np.nan
    return x, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def customers(rows=400, seed=0, cities=CITIES):
    """A frame with categories of text and of integers, neither in sorted order."""
    rng = np.random.default_rng(seed)
    x, y = numbers(rows, seed)
    city, shop = rng.integers(-1, len(cities), rows), rng.integers(5, size=rows)
    frame = pd.DataFrame(
        {
            "age": x[:, 0],
            "city": pd.Categorical.from_codes(city, cities),
            "net income": x[:, 3].astype(np.float32),
            "shop": pd.Categorical.from_codes(shop, [40, 7, -3, 1000, 12]),
            "visits": rng.integers(9, size=rows),
        }
    )
    return frame, y + 2 * np.sin(city * 2.0) + np.cos(shop * 2.0) + frame.visits.to_numpy() / 4


def around(thresholds, dtype, width=4, rows=600):
    """Rows made of the thresholds, their neighbours in `dtype`, and the corners of floats."""
    with np.errstate(over="ignore"):
        exact = np.asarray(thresholds, np.float64).astype(dtype)
    exact = exact[np.isfinite(exact)]
    near = [exact, np.nextafter(exact, dtype("inf")), np.nextafter(exact, dtype("-inf"))]
    corners = np.array([0, -0.0, np.nan, 1e-35, -1e-35, 1e-36, 1e30, -1e30], dtype)
    values = np.concatenate([*near, np.repeat(corners, 1 + len(exact) // 10)])
    return np.random.default_rng(0).choice(values, (rows, width))


def assert_close(ours, theirs):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    if theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=3e-6)
    else:
        np.testing.assert_array_equal(ours, theirs)


def assert_same_answers(estimator, x, raw, *, model=None, direct=True, **options):
    """Of Predictor, and of the converted model in plain onnxruntime. `raw` asks for margins."""
    converted = ortcy.convert(estimator if model is None else model, **options)
    predictor = ortcy.Predictor(converted)
    expected = {"predict": estimator.predict(x), "decision_function": estimator.predict(x, **raw)}
    assert hasattr(predictor, "predict_proba") == hasattr(estimator, "predict_proba")
    if hasattr(estimator, "predict_proba"):
        expected["predict_proba"] = estimator.predict_proba(x)
        np.testing.assert_array_equal(predictor.classes_, estimator.classes_)
    feeds = predictor._model.served.reader.read(x)
    names = [port.name for port in converted.graph.input]
    is_standard = all(node.op_type != "CityHash" for node in converted.graph.node)
    open_plain = stock_session if is_standard else stock_session_with_kernels
    plain = open_plain(converted).run(None, dict(zip(names, feeds, strict=True)))
    for method, answers in expected.items():
        assert_close(getattr(predictor, method)(x), answers)
        assert_close(plain[predictor._positions[method][0]], answers)
    if direct:
        assert predictor._model.served.run_directly(x, [0]) is not None
    return predictor
