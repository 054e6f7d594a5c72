"""Tree models in ortcy, onnxruntime, their training libraries and other engines.

    pip install ".[bench]"
    python benchmarks/forests.py [--chart forests.svg]

Speeds are multiples of `InferenceSession.run`, on one thread unless a column says otherwise.
Every engine's answers are checked before it is timed. ORTCY_ISA picks the instruction set.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import forest_peers
import numpy as np
import onnxruntime
import workloads

import ortcy
from ortcy.kernels import _isa

FORESTS = [name for name in workloads.WORKLOADS if not name.startswith("text")]

LOAD_SCRIPT = """
import gc, json, os, sys, time
import onnxruntime, ortcy, ortcy._rewrite

def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
ortcy.get_ort_version()
before, start = resident(), time.perf_counter()
if sys.argv[1] == "ortcy":
    session = ortcy.OrtSession(sys.argv[2], intra_op_num_threads=1)
else:
    session = onnxruntime.InferenceSession(sys.argv[2], options)
seconds = time.perf_counter() - start
gc.collect()
print(json.dumps([seconds, resident() - before]))
"""


def stock_session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # some converters declare a wrong output shape
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def agrees(scores: np.ndarray, expected: np.ndarray) -> bool:
    """Exports round their thresholds, so a peer may take another path for a row in 100."""
    scores = np.reshape(scores, (len(expected), -1))
    close = np.isclose(scores, expected[:, -scores.shape[1] :], rtol=1e-3, atol=1e-3)
    return bool(close.all(axis=1).mean() >= 0.99)


def load_peers(workload: workloads.Workload, names: list[str], expected: np.ndarray) -> dict:
    estimator = workload.estimator
    makers: dict[str, Any] = {
        name: forest_peers.ENGINES[name] for name in names if name != "library"
    }
    if "library" in names:
        makers[forest_peers.library_of(estimator)] = forest_peers.training_library
    peers = {}
    for name, make in makers.items():
        try:
            predict = make(estimator)
        except Exception as error:  # a peer that is missing, or refuses the model, is left out
            print(f"  {name} is left out: {type(error).__name__}: {error}", file=sys.stderr)
            continue
        if predict and agrees(predict(workload.rows), expected):
            peers[name] = predict
        elif predict:
            print(f"  {name} is left out: its answers differ", file=sys.stderr)
    return peers


def call_on_each(predict: Callable[[np.ndarray], object], rows: list[np.ndarray]) -> None:
    for row in rows:
        predict(row)


def measure(workload: workloads.Workload, peers: list[str], rounds: int) -> dict[str, Any]:
    stock, rows = stock_session(workload.model), workload.rows
    ours, threaded = (
        ortcy.OrtSession(workload.model, intra_op_num_threads=n, log_severity_level=3)
        for n in (1, 2)
    )
    name = stock.get_inputs()[0].name
    singles = [rows[i : i + 1] for i in range(len(rows) // 10)]
    expected = stock.run(None, {name: rows})
    one_by_one = zip(*(ours.run([row]) for row in singles), strict=True)
    for answers in (ours.run([rows]), threaded.run([rows]), map(np.concatenate, one_by_one)):
        for got, wanted in zip(answers, expected, strict=True):
            np.testing.assert_allclose(got, wanted[: len(got)], rtol=1e-5, atol=1e-6)

    sides = {"onnxruntime": lambda x: stock.run(None, {name: x}), "ortcy": lambda x: ours.run([x])}
    sides |= load_peers(workload, peers, expected[-1])
    batch = time_in_turn({side: partial(run, rows) for side, run in sides.items()}, rounds)
    # Some libraries take milliseconds a call, so peers get a shorter list of rows.
    fed = {side: singles if side in ("onnxruntime", "ortcy") else singles[:50] for side in sides}
    calls = {side: partial(call_on_each, run, fed[side]) for side, run in sides.items()}
    single = time_in_turn(calls, rounds)
    # Timed apart, since a pool spins for a while after each run and would slow the next side.
    pair = {"one": sides["ortcy"], "two": lambda x: threaded.run([x])}
    both = time_in_turn({side: partial(run, rows) for side, run in pair.items()})
    return {
        "batch": {side: seconds / len(rows) for side, seconds in batch.items()},
        "single": {side: seconds / len(fed[side]) for side, seconds in single.items()},
        "threads": both["one"] / both["two"],
    }


def speeds_in(times: dict[str, float]) -> tuple[float, str, float]:
    """Returns ortcy's speed, and the name and the speed of the fastest other engine."""
    speeds = {side: times["onnxruntime"] / seconds for side, seconds in times.items()}
    ours = speeds.pop("ortcy")
    best = max(speeds, key=speeds.__getitem__)
    return ours, best, speeds[best]


def cells_of(result: dict[str, Any]) -> list[str]:
    cells = []
    for mode in ("batch", "single"):
        ours, peer, theirs = speeds_in(result[mode])
        cells += [multiple(ours), f"{peer} {multiple(theirs)}"]
    return [*cells, multiple(result["threads"])]


def load_cells(model: bytes) -> list[str]:
    """Each side loads the file in a fresh process, after its imports. Needs Linux."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model)
        cells = []
        for side in ("ortcy", "onnxruntime"):
            command = [sys.executable, "-c", LOAD_SCRIPT, side, str(path)]
            seconds, size = json.loads(subprocess.check_output(command))
            cells.append(f"{rounded(seconds)} s, {rounded(size / 1e6)} MB")
    return cells


def draw(results: dict[str, dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 0.5 * len(results) + 1.6), layout="constrained")
    titles = {"batch": "A batch", "single": "One row a call"}
    for axes, (mode, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        for place, result in enumerate(results.values()):
            ours, peer, theirs = speeds_in(result[mode])
            bars = axes.barh([place - 0.2, place + 0.2], [ours, theirs], 0.38)
            bars[0].set_color("#1f6fb2")
            bars[1].set_color("#b0b7bd")
            labels = [f"ortcy {ours:.1f}x", f"{peer} {theirs:.1f}x"]
            axes.bar_label(bars, labels, padding=3, fontsize=8)
        axes.set(title=title, xscale="log", xlabel="speed as a multiple of onnxruntime")
        axes.set_xlim(0.7, axes.get_xlim()[1] * 3)
        axes.set_yticks(range(len(results)), list(results))
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.suptitle(f"ortcy and the fastest other engine: one thread, {cpu_name()}", fontsize=10)
    figure.savefig(path)


def main() -> None:
    parser = workloads.command_line(__doc__, FORESTS, rounds=7)
    parser.add_argument(
        "--peers",
        nargs="*",
        default=["library", "oneDAL", "YDF"],
        choices=["library", *forest_peers.ENGINES],
        help="tl2cgen and lleaves compile for minutes, and need the bench-compilers extra",
    )
    parser.add_argument("--load", nargs="*", default=["rf_deep"], help="whose loading to measure")
    parser.add_argument("--chart", type=Path, help="where to draw the results")
    arguments = parser.parse_args()

    results, loads = {}, []

    def row(name: str) -> list[str]:
        workload = workloads.load(name, arguments.folder, arguments.seed)
        results[name] = measure(workload, arguments.peers, arguments.rounds)
        if name in arguments.load:
            loads.append([f"`{name}`", *load_cells(workload.model)])
        return [f"`{name}`", *cells_of(results[name])]

    print(f"{cpu_name()}, {_isa.selected()}, onnxruntime {onnxruntime.__version__}")
    header = ["Workload", "Batch", "Best peer", "One row", "Best peer", "Second thread"]
    print_table(header, map(row, arguments.names))
    if loads:
        print_table(["Load time, memory kept", "ortcy", "onnxruntime"], loads)
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
