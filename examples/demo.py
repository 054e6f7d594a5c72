"""Serves one scikit-learn pipeline by itself, in onnxruntime and in ortcy, and compares them.

The pipeline begins with a pandas function, which ortcy compiles too. skl2onnx cannot convert that,
so onnxruntime gets its results ready-made.

The table is scikit-learn's copy of the diabetes data of Efron, Hastie, Johnstone and Tibshirani.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import timeit
from functools import partial

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import ortcy


def add_features(patients):
    patients = patients.copy()
    patients["cholesterol_ratio"] = patients["s1"] / patients["s3"]
    patients["weight"] = np.where(patients["bmi"] >= 30, "obese", "not obese")
    return patients


table, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
table = table.astype(np.float32).assign(sex=table.sex.map("group {:.0f}".format).astype(object))
columns = make_column_transformer(
    (
        make_pipeline(SimpleImputer(), StandardScaler()),
        [*table.columns.drop("sex"), "cholesterol_ratio"],
    ),
    (OneHotEncoder(), ["sex", "weight"]),
)
forest = RandomForestRegressor(max_depth=8, random_state=0)
pipeline = make_pipeline(FunctionTransformer(add_features), columns, forest)
pipeline.fit(table[::2], progress[::2])
unseen = table[1::2]

model = ortcy.Predictor(pipeline, sample=table, intra_op_num_threads=1)
print(model.explain(), end="\n\n")
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
exported = to_onnx(pipeline[1:], add_features(table).astype({"weight": object}))
stock = onnxruntime.InferenceSession(exported.SerializeToString(), options)


def calls(frame):
    feeds = {name: column.to_numpy()[:, None] for name, column in add_features(frame).items()}
    return {
        "scikit-learn": partial(pipeline.predict, frame),
        "onnxruntime": partial(stock.run, None, feeds),
        "ortcy": partial(model.predict, frame),
    }


answers = {name: np.ravel(call()) for name, call in calls(unseen).items()}
np.testing.assert_allclose(answers["ortcy"], answers["scikit-learn"], rtol=1e-5)
for name in ("onnxruntime", "ortcy"):
    same = np.isclose(answers[name], answers["scikit-learn"], rtol=1e-5).sum()
    print(f"{name} gives scikit-learn's answer for {same} of {len(unseen)} unseen rows.")

one_row = calls(unseen[:1]) | {"ortcy": partial(model.predict, unseen.to_dict("records")[0])}
batch = calls(unseen.sample(10_000, replace=True, random_state=0))
print(f"\n{'one thread':12}", *(f"{name:>15}" for name in batch))
for title, sides, repeats in [("10,000 rows", batch, 1), ("one record", one_row, 20)]:
    turns = [[timeit.timeit(call, number=repeats) for call in sides.values()] for _ in range(5)]
    print(f"{title:12}", *(f"{t:12,.1f} us" for t in np.median(turns, axis=0) / repeats * 1e6))
