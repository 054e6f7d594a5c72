"""Runs a small boosted classifier in onnxruntime and in ortcy, and compares answers and times."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import ortcy

path = Path(__file__).with_name("model.onnx")
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
stock = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
fast = ortcy.OrtSession(path, intra_op_num_threads=1)
print(fast.explain())

rows = np.random.default_rng(1).standard_normal((10_000, 8)).astype(np.float32)
stock_labels, stock_scores = stock.run(None, {"X": rows})
labels, scores = fast.run(None, {"X": rows})
np.testing.assert_array_equal(labels, stock_labels)
np.testing.assert_allclose(scores, stock_scores, atol=1e-6)

print(f"\n{'label, P(1)':12} {'onnxruntime':>14} {'ortcy':>14}")
for i in range(5):
    answers = [(stock_labels[i], stock_scores[i, 1]), (labels[i], scores[i, 1])]
    print(f"row {i:<8}", *(f"{label:4}, {score:.6f}" for label, score in answers))
difference = np.abs(scores - stock_scores).max()
print(f"All {len(rows):,} labels are equal, and scores differ by at most {difference:.1e}.")

print(f"\n{'one thread':12} {'onnxruntime':>14} {'ortcy':>14}")
for title, batch, repeats in [("10,000 rows", rows, 2), ("one row", rows[:1], 2000)]:
    calls = [partial(session.run, None, {"X": batch}) for session in (stock, fast)]
    turns = [[timeit.timeit(call, number=repeats) for call in calls] for _ in range(7)]
    before, after = np.median(turns, axis=0) / repeats * 1e6
    print(f"{title:12} {before:11,.1f} us {after:11,.1f} us {before / after:6.1f}x")
