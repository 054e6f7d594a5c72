"""Predictor against the packages around scikit-learn, on models that it compiles whole.

    pip install ".[test]"
    python benchmarks/packages.py

For a record, the package gets a ready frame of one row. Each side has one thread.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import category_encoders
import numpy as np
import pandas as pd
import skrub
import statsmodels.api as sm
import statsmodels.formula.api as smf
from feature_engine import encoding, imputation, outliers, transformation
from imblearn.ensemble import BalancedRandomForestClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import ortcy

ROWS = 5000


def loans() -> tuple[pd.DataFrame, pd.Series]:
    """Returns a table of 8 numbers and 4 texts, two of which have gaps, and who defaulted."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"amount_{i}": rng.lognormal(3, 0.6, ROWS).round(1) for i in range(8)})
    for index, count in enumerate((2, 5, 12, 30)):
        frame[f"kind_{index}"] = rng.choice([f"kind {i}" for i in range(count)], ROWS)
    risk = np.log(frame.amount_0 / frame.amount_1) + (frame.kind_1 == "kind 2")
    for name in ("amount_7", "kind_2"):
        frame[name] = frame[name].where(rng.random(ROWS) > 0.05)
    return frame, (risk + rng.normal(0, 0.5, ROWS) > 1).astype(int)


def models(X: pd.DataFrame, y: pd.Series) -> Iterator[tuple[str, Any]]:
    encoder = category_encoders.TargetEncoder
    yield "category_encoders, XGBoost", make_pipeline(encoder(), XGBClassifier(n_jobs=1)).fit(X, y)
    steps = (
        imputation.CategoricalImputer(),
        imputation.MeanMedianImputer(),
        encoding.RareLabelEncoder(0.03),
        encoding.MeanEncoder(),
        outliers.Winsorizer("iqr", variables=["amount_2", "amount_3"]),
        transformation.LogTransformer(["amount_0", "amount_1"]),
    )
    linear = StandardScaler(), LogisticRegression()
    yield "feature-engine, logistic", make_pipeline(*steps, *linear).fit(X, y)
    forest = BalancedRandomForestClassifier(50, random_state=0)
    yield "imbalanced-learn's forest", make_pipeline(encoder(), forest).fit(X, y)
    yield "skrub's tabular_pipeline", skrub.tabular_pipeline("classifier").fit(X, y)
    machine = ExplainableBoostingClassifier(interactions=3, outer_bags=1, max_rounds=200, n_jobs=1)
    yield "interpret's EBM", machine.fit(X, y)
    formula = "y ~ np.log(amount_0) * np.log(amount_1) + amount_2 + kind_1 + kind_3"
    yield "statsmodels' GLM", smf.glm(formula, X.assign(y=y), family=sm.families.Binomial()).fit()


def measure(name: str, model: Any, frame: pd.DataFrame) -> list[str]:
    predictor = ortcy.Predictor(model, allow_python=False, intra_op_num_threads=1)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    row, cells = frame[:1].copy(), [name]
    for data, ready, unit in ((row.to_dict("records")[0], row, 1e6), (frame, frame, 1e3)):
        ours = partial(getattr(predictor, method), data)
        theirs = partial(getattr(model, method), ready)
        np.testing.assert_allclose(ours(), theirs(), atol=1e-6)
        times = time_in_turn({"ours": ours, "theirs": theirs}, rounds=9)
        cells += [rounded(times["ours"] * unit), multiple(times["theirs"] / times["ours"])]
    return cells


def main() -> None:
    print(cpu_name())
    frame, target = loans()
    header = ["Model", "A record, µs", "Speed", f"{ROWS:,} rows, ms", "Speed"]
    print_table(header, (measure(*pair, frame) for pair in models(frame, target)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
