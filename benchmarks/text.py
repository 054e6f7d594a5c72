"""Text pipelines in OrtSession, onnxruntime and scikit-learn, on one thread.

python benchmarks/text.py [--seed N] [--cache FOLDER] [WORKLOAD ...]
"""

from timing import cpu_name, multiple, print_table, time_in_turn  # isort: skip

import argparse
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import workloads

import ortcy


def in_cycle(call: Callable[[np.ndarray], object], batches: list) -> Callable[[], object]:
    upcoming = itertools.cycle(batches)
    return lambda: call(next(upcoming))


def compare(name: str, model: bytes, texts: np.ndarray, pipeline: Any) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    stock = onnxruntime.InferenceSession(model, options)
    fast = ortcy.OrtSession(model, intra_op_num_threads=1)
    sides = {
        "onnxruntime": lambda batch: stock.run(None, {"X": batch}),
        "scikit-learn": lambda batch: pipeline.predict_proba(batch[:, 0]),
        "ortcy": lambda batch: fast.run([batch]),
    }
    labels, scores = sides["ortcy"](texts)
    expected_labels, expected_scores = sides["onnxruntime"](texts)
    np.testing.assert_array_equal(labels, expected_labels)
    np.testing.assert_allclose(scores, expected_scores, atol=1e-5)

    cells = [f"`{name}`"]
    for batches in ([texts], np.split(texts, len(texts))):
        turns = {side: in_cycle(call, batches) for side, call in sides.items()}
        seconds = time_in_turn(turns, rounds=7, turn_seconds=0.1)
        cells += [multiple(seconds["onnxruntime"] / seconds[s]) for s in ("ortcy", "scikit-learn")]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["text_logistic", "text_forest"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--cache",
        type=Path,
        default=workloads.FOLDER,
        help="keeps the trained models in this folder",
    )
    arguments = parser.parse_args()
    print(cpu_name())
    load = partial(workloads.load, folder=arguments.cache, seed=arguments.seed)
    header = ["Workload", "1,000 texts", "scikit-learn", "One text", "scikit-learn"]
    print_table(header, (compare(name, *load(name)) for name in arguments.workloads))


if __name__ == "__main__":
    main()
