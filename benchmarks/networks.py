"""Small neural networks against `InferenceSession.run`, for one row and for batches.

python benchmarks/networks.py [--threads N]
"""

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import ortcy

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import network_models as models

NETWORKS = {
    "MLP 24-64-64-6": models.mlp,
    "MLP 64-256-128-10": partial(models.mlp, (64, 256, 128, 10), "Relu"),
    "Embeddings and MLP": models.tabular,
    "DeepFM": models.deepfm,
    "Residual MLP with GELU": models.residual,
    "GRU, one step": partial(models.gru, "N"),
    "LSTM of two layers, one step": partial(models.lstm, "N"),
    "GRU, 8 steps": partial(models.gru, "N", 8),
}
BATCHES = (10, 100, 1000, 10_000)


def measure(model, threads: int) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Each side's idle threads would otherwise spin through the other side's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    stock = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = ortcy.OrtSession(model, sess_options=options)
    cells = []
    for rows in (1, *BATCHES):
        feeds = models.feeds_for(model, rows)
        sides = {"stock": partial(stock.run, None, feeds), "ours": partial(ours.run, None, feeds)}
        for got, expected in zip(sides["ours"](), sides["stock"](), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
        if rows == 1:
            sides["bound"] = ours.bind(feeds)
        seconds = time_in_turn(sides, rounds=21 if rows == 1 else 7, turn_seconds=0.01)
        if rows == 1:
            cells += [rounded(time * 1e6) for time in seconds.values()]
        cells.append(multiple(seconds["stock"] / seconds["ours"]))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="0 leaves it to onnxruntime")
    threads = parser.parse_args().threads
    print(f"{cpu_name()}, onnxruntime {onnxruntime.__version__}, threads: {threads or 'default'}\n")
    header = ["Network", "onnxruntime, µs", "`run`, µs", "Bound, µs", "1 row"]
    rows = [[name, *measure(make(), threads)] for name, make in NETWORKS.items()]
    print_table([*header, *(f"{count:,} rows" for count in BATCHES)], rows)


if __name__ == "__main__":
    main()
