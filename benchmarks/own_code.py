"""Predictor against scikit-learn, on pipelines that hold some of the user's own pandas code.

    pip install ".[bench]"
    python benchmarks/own_code.py

"traced" is compiled whole. In "first stage" a function of the whole frame runs in Python, and in
"branch stage" one of a single column does. For a record, scikit-learn gets a ready one-row frame.
"""

from functools import partial
from typing import Any

from timing import cpu_name, time_in_turn  # isort: skip

import numpy as np
import pandas as pd
from containers import customers
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import ortcy

ROWS = 5000


def with_ratios(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(
        amount_1=frame["amount_1"] / (frame["count_0"] + 1),
        amount_2=frame["amount_2"].fillna(0).clip(-2, 2) * frame["kind_0"].isin(["word 1"]),
    )


def with_lengths(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(count_1=frame["kind_0"].str.len())


def lengths(texts: pd.DataFrame) -> pd.DataFrame:
    return texts["kind_0"].str.len().to_frame()


def pipeline(frame: pd.DataFrame, first: Any = None, branch: Any = None) -> Any:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(frame)[:12]),
        (OneHotEncoder(), list(frame)[12:]),
        (FunctionTransformer(branch) if branch else "drop", ["kind_0"]),
    )
    steps = [FunctionTransformer(first)] if first else []
    target = frame["amount_0"] + frame["amount_1"] * frame["count_0"] / 25 > frame["amount_2"]
    return make_pipeline(*steps, columns, XGBClassifier(n_jobs=1)).fit(frame, target)


def main() -> None:
    print(cpu_name())
    frame = customers(np.random.default_rng(0), ROWS)
    models = {
        "traced": pipeline(frame, first=with_ratios),
        "first stage": pipeline(frame, first=with_lengths),
        "branch stage": pipeline(frame, branch=lengths),
    }
    row = frame[:1].copy()
    cases = {"record": (row.to_dict("records")[0], row), f"{ROWS:,} rows": (frame, frame)}
    for name, model in models.items():
        predictor, cells = ortcy.Predictor(model, sample=frame, intra_op_num_threads=1), []
        for case, (data, ready) in cases.items():
            ours, theirs = (
                partial(predictor.predict_proba, data),
                partial(model.predict_proba, ready),
            )
            np.testing.assert_allclose(ours(), theirs(), atol=1e-6)
            times = time_in_turn({"ours": ours, "theirs": theirs}, rounds=9)
            cells.append(f"{case} {times['theirs'] / times['ours']:,.1f}x")
        in_python = [report.step for report in predictor.explain() if not report.compiled]
        print(f"{name:14}", "   ".join(cells), f"  in Python: {in_python}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
