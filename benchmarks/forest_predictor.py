"""What Predictor takes to load a trained forest, and to score floats and doubles with it.

    pip install ".[bench]"
    python benchmarks/forest_predictor.py

A load's time is a multiple of the time to unpickle the estimator, and its peak memory a multiple of
the pickle's size. The memory is read from Linux's /proc. All runs on one thread.
"""

import ctypes
import gc
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from timing import cpu_name, time_in_turn  # isort: skip

import numpy as np
import workloads
from forests import FORESTS, call_on_each

import ortcy
from ortcy.kernels import _isa

SINGLE_ROWS = 200
load = partial(ortcy.Predictor, intra_op_num_threads=1)


def resident_bytes(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def peak_bytes_of(call: Callable[[], object]) -> int:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    call()
    return resident_bytes("VmHWM") - before


def measure_load(estimator: Any, rounds: int) -> list[float]:
    pickled = pickle.dumps(estimator)
    sides = {"ours": partial(load, estimator), "unpickle": partial(pickle.loads, pickled)}
    times = time_in_turn(sides, rounds)
    return [times["ours"] / times["unpickle"], peak_bytes_of(sides["ours"]) / len(pickled)]


def measure_calls(estimator: Any, batch: np.ndarray, rounds: int) -> list[float]:
    """Microseconds a row, in a batch and alone."""
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    answer = getattr(load(estimator), method)
    np.testing.assert_allclose(answer(batch), getattr(estimator, method)(batch), rtol=1e-5)
    rows = [batch[i : i + 1] for i in range(SINGLE_ROWS)]
    sides = {"batch": partial(answer, batch), "alone": partial(call_on_each, answer, rows)}
    times = time_in_turn(sides, rounds)
    return [1e6 * times["batch"] / len(batch), 1e6 * times["alone"] / SINGLE_ROWS]


def main() -> None:
    arguments = workloads.command_line(__doc__, FORESTS, rounds=5).parse_args()
    print(f"{cpu_name()}, {_isa.selected()}\n")
    print("| Model | Load | Peak | µs a row, float32 | alone | µs a row, float64 | alone |")
    print("|---" * 7 + "|")
    for name in arguments.names:
        _, rows, estimator = workloads.load(name, arguments.folder, arguments.seed)
        figures = measure_load(estimator, arguments.rounds)
        # No float holds these doubles, unless they are whole.
        for batch in (rows, rows.astype(float).round(6)):
            figures += measure_calls(estimator, batch, arguments.rounds)
        print(f"| `{name}` | " + " | ".join(f"{x:.2f}" for x in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
