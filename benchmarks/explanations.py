"""Predictor's explanations against the training library's own, and against the `shap` package's.

    pip install ".[bench]"
    python benchmarks/explanations.py

Speeds are multiples of the peer's for each row, on one thread. XGBoost and CatBoost get their
DMatrix or Pool ready made. A peer whose time is proportional to the rows gets only a few of them.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import pandas as pd
import shap
import workloads
from pipeline_workloads import CATEGORY_WORKLOADS, PipelineWorkload
from threadpoolctl import threadpool_limits

import ortcy
from ortcy.kernels import _isa

PATH_DEPENDENT = [
    *("xgb_binary", "lgb_regression", "lgb_multiclass", "lgb_categories", "catboost_regression"),
]
# With the rows of a batch, which are fewer where a row takes long.
INTERVENTIONAL = {"xgb_binary": 2000, "lgb_regression": 2000, "xgb_depth10": 256, "rf_digits": 2000}
INTERACTIONS = ["xgb_binary"]
BACKGROUND_ROWS = 100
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


def race(ours: Call, theirs: Call, rounds: int) -> tuple[float, float]:
    """Gives each side's seconds a row. `theirs` may answer for only the first of our rows."""
    answers, expected = ours(), theirs()
    checked = answers[: len(expected)]
    np.testing.assert_allclose(checked, expected.reshape(checked.shape), rtol=0, atol=1e-4)
    times = time_in_turn({"ours": ours, "theirs": theirs}, rounds)
    return times["ours"] / len(answers), times["theirs"] / len(expected)


def microseconds(seconds: float) -> str:
    return rounded(seconds * 1e6)


def path_dependent(estimator: Any, rows: Any, rounds: int) -> Iterator[str]:
    predictor = ortcy.Predictor(estimator, intra_op_num_threads=1)
    batch, row = rows[:1000].copy(), rows[:1].copy()
    # CatBoost prepares tables in each call, so it needs the whole batch to be at its best.
    few = batch if hasattr(estimator, "get_cat_feature_indices") else batch[:32]
    ours, theirs = race(
        partial(predictor.contributions, batch), library_calls(estimator, few)[0], rounds
    )
    yield from (microseconds(ours), multiple(theirs / ours))
    for call, peer in (
        (partial(predictor.contributions, row), library_calls(estimator, row)[0]),
        (partial(predictor.apply, batch), library_calls(estimator, batch)[1]),
    ):
        ours, theirs = race(call, peer, rounds)
        yield multiple(theirs / ours)


def woodelf_seconds(estimator: Any, background: Any, rows: Any, expected: np.ndarray) -> float:
    """Woodelf prepares in each call, so it gets the whole batch, and is timed only once."""
    from woodelf import WoodelfExplainer

    names = [f"f{i}" for i in range(rows.shape[1])]
    explainer = WoodelfExplainer(estimator, pd.DataFrame(background, columns=names))
    start = time.perf_counter()
    values = explainer.shap_values(pd.DataFrame(rows, columns=names), verbose=False)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-4)
    return seconds / len(rows)


def interventional(name: str, estimator: Any, rows: Any, rounds: int) -> Iterator[str]:
    predictor = ortcy.Predictor(estimator, intra_op_num_threads=1)
    batch, typical = rows[: INTERVENTIONAL[name]], rows[-BACKGROUND_ROWS:]
    start = time.perf_counter()
    background = predictor.prepare_background(typical)
    predictor.contributions(batch[:1], background)
    yield rounded(time.perf_counter() - start)

    explainer = shap.TreeExplainer(estimator, typical)

    def our_values(count: int | None = None) -> np.ndarray:
        return predictor.contributions(batch[:count], background)[..., :-1]

    def shap_values(count: int) -> np.ndarray:
        return np.moveaxis(explainer.shap_values(batch[:count], check_additivity=False), 1, -1)

    ours, theirs = race(our_values, partial(shap_values, 3), rounds)
    yield from (microseconds(ours), multiple(theirs / ours))
    our_row, their_row = race(partial(our_values, 1), partial(shap_values, 1), rounds)
    yield multiple(their_row / our_row)
    has_woodelf = name == "xgb_binary" and find_spec("woodelf")
    yield (
        multiple(theirs / woodelf_seconds(estimator, typical, batch, our_values()))
        if has_woodelf
        else ""
    )


def interactions(estimator: Any, rows: Any, rounds: int) -> Iterator[str]:
    from xgboost import DMatrix

    predictor = ortcy.Predictor(estimator, intra_op_num_threads=1)
    peer = partial(estimator.get_booster().predict, DMatrix(rows[:3]), pred_interactions=True)
    ours, theirs = race(partial(predictor.interactions, rows[:1000]), peer, rounds)
    yield from (microseconds(ours), multiple(theirs / ours))


def main() -> None:
    names = list(dict.fromkeys([*PATH_DEPENDENT, *INTERVENTIONAL]))
    arguments = workloads.command_line(__doc__, names, rounds=3).parse_args()
    rounds = arguments.rounds

    def table(header: list[str], names: Any, measure: Callable[..., Iterator[str]]) -> None:
        chosen = [name for name in names if name in arguments.names]
        models = ((name, *load(name, arguments.folder, arguments.seed)) for name in chosen)
        print_table(header, ([f"`{model[0]}`", *measure(*model)] for model in models))

    print(f"{cpu_name()}, {_isa.selected()}")
    with threadpool_limits(1):
        table(
            ["Path-dependent", "µs a row", "Batch", "One row", "`apply`"],
            PATH_DEPENDENT,
            lambda _, *model: path_dependent(*model, rounds),
        )
        table(
            [
                "Interventional",
                "Seconds to prepare",
                "µs a row",
                "Batch",
                "One row",
                "Woodelf's batch",
            ],
            INTERVENTIONAL,
            partial(interventional, rounds=rounds),
        )
        table(
            ["Interactions", "µs a row", "Batch"],
            INTERACTIONS,
            lambda _, *model: interactions(*model, rounds),
        )


if __name__ == "__main__":
    main()
