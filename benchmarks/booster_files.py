"""How soon a booster's own file answers: its load, and the whole start of a fresh process.

    pip install ".[bench]"
    python benchmarks/booster_files.py

A load is compared with the library's own. A start runs from a fresh process to the first answer,
and is compared with onnxruntime's on a tiny model. For `export`, OrtSession and onnxruntime open
the same ONNX file of trees. A speed below 1 means that ortcy takes longer.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import catboost
import lightgbm
import numpy as np
import workloads
import xgboost
from pipeline_workloads import CATEGORY_WORKLOADS
from sklearn.ensemble import GradientBoostingRegressor

import ortcy

NAMES = ("xgb_binary", "lgb_regression", "catboost_categories", "export")
READ_ROW = "import pickle; row, tiny_row = pickle.load(open('rows', 'rb'))"
PREDICTOR = "import ortcy; ortcy.Predictor('model.ubj', intra_op_num_threads=1).predict(row)"
SESSION = "import ortcy; ortcy.OrtSession('small.onnx').run(None, {'X': tiny_row})"
STOCK = "import onnxruntime as o; o.InferenceSession('small.onnx').run(None, {'X': tiny_row})"


def save(name: str, path: str, folder: Path, seed: int) -> tuple[Any, Callable[[], object]]:
    """Saves a workload's file. Returns a row for it, and how the library loads it."""
    if name in CATEGORY_WORKLOADS:
        *_, frame, estimator = workloads.trained(name, CATEGORY_WORKLOADS[name], folder, seed)
        estimator.save_model(path)
        return frame[:1].to_dict("records")[0], lambda: catboost.CatBoost().load_model(path)
    _, rows, estimator = workloads.load(name, folder, seed)
    if hasattr(estimator, "booster_"):
        estimator.booster_.save_model(path)
        return rows[:1], partial(lightgbm.Booster, model_file=path)
    estimator.save_model(path)
    return rows[:1], partial(xgboost.Booster, {"nthread": 1}, model_file=path)


def race(ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> list[str]:
    times = time_in_turn({"ours": ours, "theirs": theirs}, rounds)
    return [rounded(times["ours"] * 1e3), multiple(times["theirs"] / times["ours"])]


def measure(name: str, scratch: Path, arguments: Any) -> list[str]:
    x, y, _ = workloads.table(arguments.seed, 500, 8)
    trees = GradientBoostingRegressor(n_estimators=100 if name == "export" else 1).fit(x, y)
    (scratch / "small.onnx").write_bytes(workloads.scikit(trees, x).model)
    cells, row, script = ["", ""], None, SESSION
    if name != "export":
        path, script = str(scratch / "model.ubj"), PREDICTOR  # only XGBoost minds the suffix
        row, load = save(name, path, arguments.folder, arguments.seed)
        ours = partial(ortcy.Predictor, path, intra_op_num_threads=1)
        cells = race(ours, load, arguments.rounds)
    (scratch / "rows").write_bytes(pickle.dumps((row, np.array(x[:1]))))
    ours, theirs = (
        partial(subprocess.check_call, [sys.executable, "-c", f"{READ_ROW}; {code}"], cwd=scratch)
        for code in (script, STOCK)
    )
    return [*cells, *race(ours, theirs, arguments.rounds)]


def main() -> None:
    arguments = workloads.command_line(__doc__, NAMES, rounds=9).parse_args()

    def row(name: str) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            return [f"`{name}`", *measure(name, Path(scratch), arguments)]

    print(cpu_name())
    print_table(["File", "Load, ms", "Speed", "Start, ms", "Speed"], map(row, arguments.names))


if __name__ == "__main__":
    main()
