"""The time from a fresh process to its first answer, for a model saved after `accelerate`.

    pip install ".[bench]"
    python benchmarks/cold_start.py

onnxruntime starts on the model as it was before `accelerate`. A speed above 1 means that ortcy
starts sooner.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import onnx
import workloads
from pipeline_workloads import CATEGORY_WORKLOADS, WORKLOADS, PipelineWorkload

import ortcy

ALL = CATEGORY_WORKLOADS | WORKLOADS
NAMES = ("xgb_categories", "lgb_categories", "onehot_logistic", "onehot_rf")
READ_ROW = "import pickle; row, feeds = pickle.load(open('row', 'rb'))"
SCRIPTS = {
    "ortcy": "import ortcy; ortcy.Predictor('fast.onnx').predict(row)",
    "onnxruntime": "import onnxruntime as o; o.InferenceSession('plain.onnx').run(None, feeds)",
}


def measure(workload: PipelineWorkload, folder: Path, rounds: int) -> dict[str, float]:
    model = ortcy.convert(workload.estimator)
    onnx.save(model, folder / "plain.onnx")
    onnx.save(ortcy.accelerate(model), folder / "fast.onnx")
    frame = workload.frame
    row = workload.feeds["X"][:1] if frame is None else frame[:1].to_dict("records")[0]
    arrays = ortcy.Predictor(model)._model.served.reader.read(row)
    feeds = {port.name: array for port, array in zip(model.graph.input, arrays, strict=True)}
    (folder / "row").write_bytes(pickle.dumps((row, feeds)))
    start = partial(subprocess.check_call, cwd=folder)
    commands = {name: [sys.executable, "-c", f"{READ_ROW}; {x}"] for name, x in SCRIPTS.items()}
    return time_in_turn({name: partial(start, x) for name, x in commands.items()}, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES, help=f"of {', '.join(ALL)}")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    def row(name: str) -> list[str]:
        workload = PipelineWorkload(*workloads.trained(name, ALL[name], workloads.FOLDER, 0))
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = measure(workload, Path(folder), arguments.rounds).values()
        return [f"`{name}`", rounded(ours * 1e3), multiple(theirs / ours)]

    print(cpu_name())
    print_table(["Workload", "ms to the first answer", "Speed"], map(row, arguments.names))


if __name__ == "__main__":
    main()
