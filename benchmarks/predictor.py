"""Predictor against the training library's own prediction.

    pip install ".[bench]"
    python benchmarks/predictor.py

Speeds are multiples of the library's `predict_proba` or `predict`, on one thread, on the same frame
or array. For a record, the library gets a ready one-row frame. Where skl2onnx exports the model,
the last column compares Predictor with that export in OrtSession, on a batch of float32.
"""

from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import workloads
from forests import call_on_each
from pipeline_workloads import CATEGORY_WORKLOADS, SAMPLE_WORKLOADS, WORKLOADS, PipelineWorkload
from threadpoolctl import threadpool_limits

import ortcy
from ortcy.kernels import _isa

ALL = CATEGORY_WORKLOADS | WORKLOADS | SAMPLE_WORKLOADS
SINGLE_ROWS = 20
COLUMNS = ["Batch", "One row", "Record", "µs a record", "Against the export"]


def as_records(frame: Any) -> list[dict[str, Any]]:
    """As JSON gives them."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def against_export(workload: PipelineWorkload, answer: Any, rounds: int) -> float:
    """Predictor's speed on a batch, as a multiple of the export's in OrtSession."""
    session = ortcy.OrtSession(workload.model, intra_op_num_threads=1)
    data = workload.feeds if workload.frame is not None else workload.feeds["X"]
    sides = {"ours": partial(answer, data), "export": partial(session.run, workload.feeds)}
    times = time_in_turn(sides, 3 * rounds)
    return times["export"] / times["ours"]


def measure(workload: PipelineWorkload, rounds: int) -> list[str]:
    """Returns the cells of a workload's row, in the order of COLUMNS."""
    estimator, frame = workload.estimator, workload.frame
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    ours = getattr(ortcy.Predictor(estimator, intra_op_num_threads=1), method)
    theirs = getattr(estimator, method)
    if type(estimator).__name__.startswith("CatBoost"):
        theirs = partial(theirs, thread_count=1)
    batch = workload.feeds["X"] if frame is None else frame
    rows = {"one row": [batch[i : i + 1].copy() for i in range(SINGLE_ROWS)]}
    rows |= {} if frame is None else {"record": as_records(frame[:SINGLE_ROWS])}
    expected = theirs(batch)
    for answers in (ours(batch), *(np.concatenate([*map(ours, x)]) for x in rows.values())):
        np.testing.assert_allclose(answers, expected[: len(answers)], rtol=1e-5, atol=1e-5)

    times = time_in_turn({"ours": partial(ours, batch), "theirs": partial(theirs, batch)}, rounds)
    cells = [multiple(times["theirs"] / times["ours"])]
    sides = {way: partial(call_on_each, ours, given) for way, given in rows.items()}
    times = time_in_turn(sides | {"theirs": partial(call_on_each, theirs, rows["one row"])}, rounds)
    cells += [multiple(times["theirs"] / times[way]) for way in rows]
    cells += ["", ""] if frame is None else [rounded(times["record"] / SINGLE_ROWS * 1e6)]
    return [*cells, multiple(against_export(workload, ours, rounds)) if workload.model else ""]


def main() -> None:
    parser = workloads.command_line(__doc__, ALL, rounds=7)
    arguments = parser.parse_args()

    def row(name: str) -> list[str]:
        fields = workloads.trained(name, ALL[name], arguments.folder, arguments.seed)
        return [f"`{name}`", *measure(PipelineWorkload(*fields), arguments.rounds)]

    print(f"{cpu_name()}, {_isa.selected()}")
    with threadpool_limits(1):
        print_table(["Workload", *COLUMNS], map(row, arguments.names))


if __name__ == "__main__":
    main()
