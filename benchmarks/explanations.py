"""Predictor's contributions and leaves against the training library's own.

    pip install ".[bench]"
    python benchmarks/explanations.py

Speeds are multiples of the library's, on one thread, on the same frame or array. XGBoost and
CatBoost get their DMatrix or Pool ready made. "apply" also shows its time over a prediction's.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from timing import cpu_name, time_in_turn  # isort: skip

import numpy as np
import workloads
from pipeline_workloads import CATEGORY_WORKLOADS, PipelineWorkload
from threadpoolctl import threadpool_limits

import ortcy
from ortcy.kernels import _isa

NAMES = [
    *("xgb_binary", "lgb_regression", "lgb_multiclass", "lgb_categories"),
    *("xgb_depth10", "catboost_regression"),
]
Call = Callable[[], Any]


def load(name: str, folder: Path, seed: int) -> tuple[Any, Any]:
    """The estimator, and rows for it."""
    if name in CATEGORY_WORKLOADS:
        fields = workloads.trained(name, CATEGORY_WORKLOADS[name], folder, seed)
        return PipelineWorkload(*fields).estimator, PipelineWorkload(*fields).frame
    workload = workloads.load(name, folder, seed)
    return workload.estimator, workload.rows


def library_calls(estimator: Any, rows: Any) -> tuple[Call, Call]:
    """Those for contributions and for leaves."""
    if hasattr(estimator, "get_booster"):
        from xgboost import DMatrix

        call = partial(estimator.get_booster().predict, DMatrix(rows, enable_categorical=True))
        return partial(call, pred_contribs=True), partial(call, pred_leaf=True)
    if hasattr(estimator, "booster_"):
        call = partial(estimator.booster_.predict, rows, num_threads=1)
        return partial(call, pred_contrib=True), partial(call, pred_leaf=True)
    from catboost import Pool

    pool = Pool(rows, cat_features=estimator.get_cat_feature_indices())
    return (
        partial(estimator.get_feature_importance, pool, type="ShapValues", thread_count=1),
        partial(estimator.calc_leaf_indexes, pool, thread_count=1),
    )


def race(ours: Call, theirs: Call, count: int, rounds: int) -> str:
    answers = ours()
    np.testing.assert_allclose(answers, theirs().reshape(answers.shape), rtol=0, atol=1e-4)
    times = time_in_turn({"ours": ours, "theirs": theirs}, rounds)
    return f"{times['ours'] / count * 1e6:.1f} us {times['theirs'] / times['ours']:.1f}x"


def measure(estimator: Any, rows: Any, rounds: int) -> dict[str, str]:
    predictor = ortcy.Predictor(estimator, intra_op_num_threads=1)
    cells = {}
    for way, given in (("batch", rows), ("one row", rows[:1].copy())):
        theirs, _ = library_calls(estimator, given)
        cells[way] = race(partial(predictor.contributions, given), theirs, len(given), rounds)
    leaves = partial(predictor.apply, rows)
    cells["apply"] = race(leaves, library_calls(estimator, rows)[1], len(rows), rounds)
    times = time_in_turn({"apply": leaves, "predict": partial(predictor.predict, rows)})
    return cells | {"over a prediction": f"{times['apply'] / times['predict']:.2f}"}


def main() -> None:
    parser = workloads.command_line(__doc__, NAMES, rounds=3)
    parser.add_argument("--rows", type=int, default=1_000)
    arguments = parser.parse_args()

    print(f"{cpu_name()}, {_isa.selected()}")
    for name in arguments.names:
        estimator, rows = load(name, arguments.folder, arguments.seed)
        with threadpool_limits(1):
            cells = measure(estimator, rows[: arguments.rows].copy(), arguments.rounds)
        print(f"{name:20}", "   ".join(f"{way} {cell}" for way, cell in cells.items()), flush=True)


if __name__ == "__main__":
    main()
