"""Whether the cost of loading a Predictor stays in proportion to the model, at ten times the size.

    pip install ".[bench]"
    python benchmarks/large_loads.py

The time includes the first answer, and the check against the library. The peak is what the process
gains meanwhile, which is read from Linux's /proc.
"""

import pickle
import time
from functools import partial
from typing import Any

from timing import cached, cpu_name, multiple, print_table, rounded  # isort: skip

import numpy as np
import pandas as pd
from forest_predictor import load, peak_bytes_of
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC
from xgboost import XGBRegressor


def xgboost_categories(size: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 2000, 20_000)
    frame = pd.DataFrame({"shop": pd.Categorical(codes), "price": rng.normal(size=len(codes))})
    model = XGBRegressor(n_estimators=25 * size, learning_rate=0.3 / size, enable_categorical=True)
    return model.fit(frame, rng.normal(size=2000)[codes] + frame.price), frame[:50]


def quantiles(size: int) -> tuple[Any, Any]:
    x = np.random.default_rng(0).normal(size=(1000, 300 * size))
    return QuantileTransformer().fit(x), x[:50]


def svc(size: int) -> tuple[Any, Any]:
    """Its coefficients grow with the square of the classes."""
    rng, classes = np.random.default_rng(0), round(80 * size**0.5)
    labels = rng.permutation(30 * classes) % classes
    x = rng.normal(size=(classes, 20))[labels] + rng.normal(size=(len(labels), 20))
    return SVC().fit(x, labels), x[:50]


MODELS = {"xgboost_categories": xgboost_categories, "quantiles": quantiles, "svc_classes": svc}


def measure(name: str, size: int) -> list[str]:
    model, rows = cached(f"{name}_{size}", partial(MODELS[name], size))
    method = "predict" if hasattr(model, "predict") else "transform"

    def first_answer() -> Any:
        return getattr(load(model, allow_python=False), method)(rows)

    np.testing.assert_allclose(first_answer(), getattr(model, method)(rows), rtol=1e-6, atol=1e-9)
    start = time.perf_counter()
    first_answer()
    seconds, pickled = time.perf_counter() - start, len(pickle.dumps(model))
    peak = peak_bytes_of(first_answer)
    figures = map(rounded, (pickled / 1e6, seconds, peak / 1e6))
    return [f"`{name}`", f"{size}x", *figures, multiple(peak / pickled)]


def main() -> None:
    print(cpu_name())
    header = ["Model", "Size", "Pickle, MB", "Seconds", "Peak MB", "Peak against the pickle"]
    print_table(header, (measure(name, size) for name in MODELS for size in (1, 10)))


if __name__ == "__main__":
    main()
