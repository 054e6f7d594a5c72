"""Whole pipelines in ortcy and in onnxruntime.

    pip install ".[bench]"
    python benchmarks/pipelines.py

Speeds are multiples of `InferenceSession.run` on the same dict of arrays, on one thread. For a
frame or a record, onnxruntime still gets the ready arrays. ORTCY_ISA picks the instruction set.
"""

from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, time_in_turn  # isort: skip

import numpy as np
import onnxruntime
import workloads
from forests import call_on_each, stock_session
from pipeline_workloads import WORKLOADS, PipelineWorkload

import ortcy
from ortcy.kernels import _isa

SINGLE_ROWS = 200
COLUMNS = ["Batch", "Frame", "One row", "Record", "Second thread"]


def check(answers: Any, expected: list[np.ndarray]) -> None:
    for got, wanted in zip(answers, expected, strict=True):
        np.testing.assert_allclose(got, wanted[: len(got)], rtol=1e-4, atol=1e-5)


def as_record(feeds: dict[str, np.ndarray]) -> dict[str, Any]:
    """One row as JSON gives it."""
    values = {name: array.item() for name, array in feeds.items()}
    return {name: value if value == value else None for name, value in values.items()}


def measure(workload: PipelineWorkload, rounds: int) -> list[str]:
    """Returns the cells of a workload's row, in the order of COLUMNS."""
    stock = partial(stock_session(workload.model).run, None)
    ours, threaded = (ortcy.OrtSession(workload.model, intra_op_num_threads=n).run for n in (1, 2))
    feeds, frame = workload.feeds, workload.frame
    singles = [{name: x[i : i + 1] for name, x in feeds.items()} for i in range(SINGLE_ROWS)]
    batches = {"Batch": feeds} | ({} if frame is None else {"Frame": frame})
    rows = {"One row": singles} | ({} if frame is None else {"Record": [*map(as_record, singles)]})
    expected = stock(feeds)
    for given in batches.values():
        check(ours(given), expected)
        check(threaded(given), expected)
    for given in rows.values():
        check(map(np.concatenate, zip(*map(ours, given), strict=True)), expected)

    sides = {way: partial(ours, given) for way, given in batches.items()}
    times = time_in_turn(sides | {"stock": partial(stock, feeds)}, rounds)
    speeds = {way: times["stock"] / times[way] for way in sides}
    sides = {way: partial(call_on_each, ours, given) for way, given in rows.items()}
    times = time_in_turn(sides | {"stock": partial(call_on_each, stock, singles)}, rounds)
    speeds |= {way: times["stock"] / times[way] for way in sides}
    # Timed apart, since a pool spins for a while after each run and would slow the next side.
    times = time_in_turn({"one": partial(ours, feeds), "two": partial(threaded, feeds)})
    speeds["Second thread"] = times["one"] / times["two"]
    return [multiple(speeds[column]) if column in speeds else "" for column in COLUMNS]


def main() -> None:
    parser = workloads.command_line(__doc__, WORKLOADS, rounds=9)
    arguments = parser.parse_args()

    def row(name: str) -> list[str]:
        fields = workloads.trained(name, WORKLOADS[name], arguments.folder, arguments.seed)
        return [f"`{name}`", *measure(PipelineWorkload(*fields), arguments.rounds)]

    print(f"{cpu_name()}, {_isa.selected()}, onnxruntime {onnxruntime.__version__}")
    print_table(["Workload", *COLUMNS], map(row, arguments.names))


if __name__ == "__main__":
    main()
