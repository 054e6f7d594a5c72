"""`ortcy predict` against a pandas script with LightGBM's own `predict_proba`, end to end.

    pip install ".[bench]"
    python benchmarks/files.py

Each side is a process of its own on all cores, timed from its start to its end. It reads a file of
customers for `lgb_categories`, and writes id, label and probabilities in the same format.
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import cpu_name, multiple, print_table, rounded  # isort: skip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import workloads
from pipeline_workloads import CATEGORY_WORKLOADS, LEVELS, NUMBERS, PipelineWorkload

SCRIPT = f"""
import pickle, sys
import pandas as pd

source, target = sys.argv[1:]
model = pickle.load(open("model.pickle", "rb"))
if source.endswith(".csv"):
    rows = pd.read_csv(source, dtype=dict.fromkeys({list(LEVELS)}, "category"))
else:
    rows = pd.read_parquet(source)
chances = model.predict_proba(rows.drop(columns="id"))
scores = rows[["id"]].assign(prediction=model.classes_[chances.argmax(axis=1)])
scores[["probability_0", "probability_1"]] = chances
(scores.to_csv if target.endswith(".csv") else scores.to_parquet)(target, index=False)
"""
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
PIECE_ROWS = 1_000_000


def write_rows(path: Path, frame: pd.DataFrame, rows: int, seed: int) -> None:
    """Each column is drawn by itself and its numbers are moved a little, so no row repeats."""
    rng, writer = np.random.default_rng(seed), None
    for first in range(0, rows, PIECE_ROWS):
        size = min(PIECE_ROWS, rows - first)
        piece = {name: frame[name].array[rng.integers(len(frame), size=size)] for name in frame}
        for name in NUMBERS:
            piece[name] = (piece[name] + rng.normal(0, 0.01, size)).astype(np.float32)
        table = pa.table(pd.DataFrame({"id": np.arange(first, first + size), **piece}))
        if writer is None and path.suffix == ".csv":
            plain = pa.csv.WriteOptions(quoting_style="none")
            writer = pa.csv.CSVWriter(path, table.schema, write_options=plain)
        writer = writer or pa.parquet.ParquetWriter(path, table.schema)
        writer.write(table)
    writer.close()


def run(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    environment = {name: x for name, x in os.environ.items() if name != "OMP_NUM_THREADS"}
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-S", "-c", PEAK, sys.executable, *command], cwd=folder, env=environment
    )
    return time.perf_counter() - start, int(peak) / 1024


def check(ours: Path, theirs: Path) -> None:
    read = pd.read_csv if ours.suffix == ".csv" else pd.read_parquet
    got, expected = read(ours), read(theirs)
    is_clear = (expected.probability_1 - 0.5).abs() > 1e-5
    assert list(got) == list(expected) and got.id.equals(expected.id)
    assert (got.prediction == expected.prediction)[is_clear].all()
    np.testing.assert_allclose(got.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formats", nargs="*", default=["csv", "parquet"])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--alone", action="store_true", help="run only ortcy, as for its memory")
    parser.add_argument("--folder", type=Path, default=workloads.FOLDER, help="for trained models")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    name = "lgb_categories"
    fields = workloads.trained(name, CATEGORY_WORKLOADS[name], options.folder, options.seed)
    workload, cores = PipelineWorkload(*fields), len(os.sched_getaffinity(0))
    print(f"{cpu_name()}, {cores} cores, {options.rows:,} rows")
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        workload.estimator.booster_.save_model(folder / "model.txt")
        model = workload.estimator.set_params(n_jobs=cores)
        (folder / "model.pickle").write_bytes(pickle.dumps(model))
        rows = []
        for kind in options.formats:
            source, ours, theirs = (f"{stem}.{kind}" for stem in ("rows", "ours", "theirs"))
            write_rows(folder / source, workload.frame, options.rows, options.seed)
            sides = {
                "ortcy": ["-m", "ortcy", "predict", "model.txt", source, "--keep=id", "-o", ours]
            }
            sides |= {} if options.alone else {"pandas": ["-c", SCRIPT, source, theirs]}
            rounds = [[run(side, folder) for side in sides.values()] for _ in range(options.rounds)]
            (seconds, peak), *peers = np.median(rounds, axis=0)
            rows.append([f"`.{kind}`", rounded(seconds), rounded(peak), "", ""])
            if peers:
                check(folder / ours, folder / theirs)
                speed = statistics.median(b[0] / a[0] for a, b in rounds)
                rows[-1][-2:] = multiple(speed), rounded(peers[0][1])
    print_table(["Format", "Seconds", "Peak MB", "Speed", "pandas' peak MB"], rows)


if __name__ == "__main__":
    main()
