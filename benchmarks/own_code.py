"""Predictor against scikit-learn, on models that hold the user's own pandas and numpy code.

    pip install ".[bench]"
    python benchmarks/own_code.py

No model is given a sample. For a record, scikit-learn gets a ready frame of one row. The names in
each call are new to ortcy's cache. In the last two models, a step has to run in Python.
"""

import re
import statistics
from collections.abc import Iterator
from itertools import count, cycle
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import ortcy

ROWS = 5000
BATCHES = 16  # whose names are more than a cache holds
AMOUNTS = ["price", "weight", "items", "age"]
PLAIN = [*AMOUNTS, "origin", "carrier"]
ZONES = {"Oslo": "north", "Riga": "north", "Rome": "south"}


def orders(rng: np.random.Generator) -> pd.DataFrame:
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(3e7, size=ROWS), "s")
    due = placed + pd.to_timedelta(rng.integers(1, 20, ROWS), "D")
    titles = rng.choice(["Mr", "Mrs", "Ms", "Dr"], ROWS)
    words = ["leave", "at", "the", "Door", "call", "first", "fragile", "before", "10", "floor", "3"]
    return pd.DataFrame(
        {
            "price": rng.lognormal(4, 1, ROWS).round(2),
            "weight": rng.uniform(0.1, 30, ROWS).round(1),
            "items": rng.integers(1, 9, ROWS),
            "age": np.where(rng.random(ROWS) < 0.1, np.nan, rng.integers(18, 90, ROWS)),
            "origin": rng.choice([*ZONES, "Lima", "Pune"], ROWS),
            "carrier": rng.choice(["post", "van", "air"], ROWS),
            "placed": placed,
            "due": due.strftime("%Y-%m-%d"),
            "name": [f"Lee, {title}. Kim {row}" for row, title in enumerate(titles)],
            "note": [" ".join(rng.choice(words, 6)) for _ in range(ROWS)],
        }
    )


def ratios(X: pd.DataFrame) -> pd.DataFrame:
    X = X[PLAIN].copy()
    X["unit_price"] = X["price"] / X["items"]
    X["is_bulky"] = ((X["weight"] > 20) | X["carrier"].isin(["van"])).astype(int)
    X["band"] = pd.cut(X["age"], [0, 30, 60, 120], labels=["young", "middle", "old"]).astype(str)
    return X


def dates(X: pd.DataFrame) -> pd.DataFrame:
    placed, due = X["placed"], pd.to_datetime(X["due"])
    return X[PLAIN].assign(
        month=placed.dt.month,
        hour=placed.dt.hour,
        is_weekend=(due.dt.day_of_week >= 5).astype(int),
        days=(due - placed).dt.days,
    )


def titles(X: pd.DataFrame) -> pd.DataFrame:
    title = X["name"].str.extract(r" (\w+)\.", expand=False).str.lower().replace({"ms": "mrs"})
    return X[PLAIN].assign(title=title, length=X["name"].str.len())


def routes(X: pd.DataFrame) -> pd.DataFrame:
    return X[PLAIN].assign(route=X["origin"].map(ZONES).fillna("far") + "/" + X["carrier"])


def row_by_row(X: pd.DataFrame) -> pd.DataFrame:
    fee = X.apply(lambda row: row["weight"] * (3 if row["carrier"] == "air" else 1), axis=1)
    return X[PLAIN].assign(fee=fee, size=X["items"].apply(lambda n: "few" if n < 4 else "many"))


def tidy(text: str) -> str:
    return re.sub(r"\d+", "number", text.lower())


def against_the_batch(X: pd.DataFrame) -> pd.DataFrame:
    return X[PLAIN].assign(price=X["price"] - X["price"].median())


class Dummies(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: pd.DataFrame, y: Any = None) -> "Dummies":
        self.columns_ = pd.get_dummies(X[PLAIN]).columns
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.get_dummies(X[PLAIN]).reindex(columns=self.columns_, fill_value=0)


class Blend(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: pd.DataFrame, y: Any) -> "Blend":
        self.classes_, self.trees_ = np.unique(y), booster().fit(X[AMOUNTS], y)
        self.linear_ = LogisticRegression().fit(np.log1p(X[AMOUNTS].fillna(40)), y)
        return self

    def predict_proba(self, X: pd.DataFrame) -> Any:
        linear = self.linear_.predict_proba(np.log1p(X[AMOUNTS].fillna(40)))
        return 0.3 * linear + 0.7 * self.trees_.predict_proba(X[AMOUNTS])

    def predict(self, X: pd.DataFrame) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def booster() -> Any:
    return XGBClassifier(max_depth=4, n_jobs=1)


def after(function: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(FunctionTransformer(function), columns, booster())


def models() -> Iterator[tuple[str, Any]]:
    yield "Ratios and bins", after(ratios)
    yield "Dates", after(dates)
    yield "`.str` on names", after(titles)
    yield "Two texts joined", after(routes)
    yield "`apply` to each row", after(row_by_row)
    yield "A class of dummies", make_pipeline(Dummies(), booster())
    yield "A blend", Blend()
    notes = make_column_transformer((TfidfVectorizer(preprocessor=tidy), "note"))
    yield "A preprocessor", make_pipeline(notes, LogisticRegression())
    yield "A first stage in Python", after(against_the_batch)
    ranks = FunctionTransformer(lambda X: X.rank(pct=True))
    branches = make_column_transformer((ranks, ["price"]), (OneHotEncoder(), ["origin"]))
    yield "A branch in Python", make_pipeline(branches, booster())


def measured(model: Any, frame: pd.DataFrame, batches: Iterator[Any]) -> tuple[float, ...]:
    """Returns the seconds for a record, and the speed-ups for a record and for a batch."""
    predictor = ortcy.Predictor(model, intra_op_num_threads=1)
    row, serial = frame[:1].copy(), count()
    record = row.to_dict("records")[0] | {"placed": row["placed"].iloc[0].to_pydatetime()}
    for data, ready in ((record, row), (frame, frame)):
        expected = model.predict_proba(ready)
        np.testing.assert_allclose(predictor.predict_proba(data), expected, atol=1e-6)

    def new_record() -> None:
        record["name"] = f"Ray, Dr. Al {next(serial)}"
        predictor.predict_proba(record)

    one = time_in_turn({"ours": new_record, "theirs": lambda: model.predict_proba(row)}, rounds=9)
    many = time_in_turn(
        {
            "ours": lambda: predictor.predict_proba(next(batches)),
            "theirs": lambda: model.predict_proba(frame),
        },
        rounds=9,
    )
    return one["ours"], one["theirs"] / one["ours"], many["theirs"] / many["ours"]


def main() -> None:
    print(cpu_name())
    rng = np.random.default_rng(0)
    frame = orders(rng)
    is_late = frame["weight"] / 10 + (frame["carrier"] == "post") + rng.normal(size=ROWS) > 2
    batches = cycle([frame.assign(name=frame["name"] + f" {n}") for n in range(BATCHES)])
    results = {name: measured(x.fit(frame, is_late * 1), frame, batches) for name, x in models()}
    traced = list(results.values())[:-2]
    results["Median without Python"] = tuple(map(statistics.median, zip(*traced, strict=True)))
    print_table(
        ["Model", "One record, µs", "One record", f"{ROWS:,} rows"],
        ([name, rounded(t * 1e6), *map(multiple, gains)] for name, (t, *gains) in results.items()),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
