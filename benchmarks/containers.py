"""What the container of one row costs Predictor.

    pip install ".[bench]"
    python benchmarks/containers.py

A pipeline of 12 numbers and 8 texts gets one row in each container, and each time is also given as
a multiple of a record's. A linear model of 28 numbers compares a list with an array. "executor" is
the same pipeline without acceleration, against its session on inputs that are ready.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from forests import call_on_each
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ortcy

ROWS = 20  # different objects, as in a server, so that nothing is known by its address


def customers(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    columns: dict[str, Any] = {f"amount_{i}": rng.normal(size=rows) for i in range(8)}
    columns |= {f"count_{i}": rng.integers(50, size=rows) for i in range(4)}
    words = [f"word {i}" for i in range(12)]
    return pd.DataFrame(columns | {f"kind_{i}": rng.choice(words, rows) for i in range(8)})


def report(title: str, sides: Mapping[str, Callable[[], object]]) -> None:
    times = time_in_turn(sides)
    base = next(iter(times.values()))
    rows = [[name, rounded(t / ROWS * 1e6), multiple(t / base)] for name, t in times.items()]
    print_table([title, "µs", "Cost"], rows)


def on_each(call: Callable[[Any], object], forms: Mapping[str, list[Any]]) -> dict[str, Any]:
    return {name: partial(call_on_each, call, rows) for name, rows in forms.items()}


def main() -> None:
    print(cpu_name())
    rng = np.random.default_rng(0)
    frame = customers(rng, 2000)
    numbers, texts = list(frame)[:12], list(frame)[12:]
    steps = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), texts))
    pipeline = make_pipeline(steps, LogisticRegression()).fit(frame, frame.amount_0 > 0)
    records = [json.loads(json.dumps(record)) for record in frame[:ROWS].to_dict("records")]
    categories = frame.astype(dict.fromkeys(texts, "category"))
    forms = {
        "record": records,
        "pandas": [frame[i : i + 1].copy() for i in range(ROWS)],
        "pandas, objects": [pd.DataFrame([r]).astype(dict.fromkeys(texts, "O")) for r in records],
        "pandas, categories": [categories[i : i + 1].copy() for i in range(ROWS)],
        "polars": [pl.DataFrame([record]) for record in records],
        "arrow": [pa.Table.from_pylist([record]) for record in records],
        "list of a record": [[record] for record in records],
    }
    predict = ortcy.Predictor(pipeline, intra_op_num_threads=1).predict_proba
    for rows in forms.values():
        answers = np.concatenate(list(map(predict, rows)))
        np.testing.assert_allclose(answers, pipeline.predict_proba(frame[:ROWS]), atol=1e-5)
    report("20 mixed columns", on_each(predict, forms))

    plain = ortcy.Predictor(pipeline, intra_op_num_threads=1, accelerate=False)
    dtypes = {"tensor(string)": object, "tensor(float)": "f4", "tensor(double)": "f8"}
    ports = plain.session.get_inputs()
    feeds = [[np.array([[r[port.name]]], dtypes[port.type]) for port in ports] for r in records]
    sides = on_each(plain.session.run, {"ready inputs": feeds})
    report("executor", sides | on_each(plain.predict_proba, {"record": records}))

    x = rng.normal(size=(300, 28))
    predict = ortcy.Predictor(Ridge().fit(x, x[:, 0]), intra_op_num_threads=1).predict
    arrays = [x[i : i + 1] for i in range(ROWS)]
    report("28 numbers", on_each(predict, {"array": arrays, "list": [a.tolist() for a in arrays]}))


if __name__ == "__main__":
    main()
