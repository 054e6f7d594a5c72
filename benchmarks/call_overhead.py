"""What a call costs: one Add node on 16 floats, and a one-row frame.

python benchmarks/call_overhead.py
"""

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import itertools

import numpy as np
import onnxruntime
import pandas as pd
from onnx import parser

import ortcy

HEADER = '<ir_version: 9, opset_import: ["": 19]>'
COLUMNS = [f"c{index}" for index in range(8)]


def sessions(graph: str) -> tuple[onnxruntime.InferenceSession, ortcy.OrtSession]:
    model = parser.parse_model(HEADER + graph).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    stock = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return stock, ortcy.OrtSession(model, intra_op_num_threads=1)


def compare(title: str, sides: dict) -> None:
    """The first side is the baseline."""
    answers = [call()[0] for call in sides.values()]
    for answer in answers:
        np.testing.assert_array_equal(answer, answers[0])
    seconds = time_in_turn(sides, rounds=15, turn_seconds=0.02)
    baseline = next(iter(seconds.values()))
    rows = [[name, rounded(t * 1e6), multiple(baseline / t)] for name, t in seconds.items()]
    print_table([title, "µs", "Speed"], rows)


def one_node() -> None:
    stock, ours = sessions("g (float[1, 16] X) => (float[1, 16] Y) { Y = Add(X, X) }")
    x = np.arange(16, dtype=np.float32).reshape(1, 16)
    wide, frame = x.astype(np.float64), pd.DataFrame(x.astype(np.float64))
    bound = ours.bind([x], [np.empty_like(x)])
    sides = {
        "`InferenceSession.run`": lambda: stock.run(None, {"X": x}),
        "`run([x])`": lambda: ours.run([x]),
        '`run(None, {"X": x})`': lambda: ours.run(None, {"X": x}),
        "A binding": lambda: bound(),  # in a lambda, as the others are
        "float64 input": lambda: ours.run([wide]),
        "A pandas frame": lambda: ours.run(frame),
    }
    compare("One Add node on 16 floats", sides)


def one_input_a_column() -> None:
    inputs = ", ".join(f"float[N, 1] {name}" for name in COLUMNS)
    body = f"Y = Concat<axis = 1>({', '.join(COLUMNS)})"
    stock, ours = sessions(f"g ({inputs}) => (float[N, 8] Y) {{ {body} }}")
    frame = pd.DataFrame(
        {name: [index if index % 2 else 0.5] for index, name in enumerate(COLUMNS)}
    )

    def by_hand() -> dict[str, np.ndarray]:
        return {name: frame[name].to_numpy(np.float32).reshape(-1, 1) for name in COLUMNS}

    feeds = by_hand()
    # Each has its own index of columns, as the frames of separate requests do.
    frames = itertools.cycle([pd.DataFrame(frame.to_dict("list")) for _ in range(8)])
    sides = {
        "`InferenceSession.run`, ready arrays": lambda: stock.run(None, feeds),
        "The same, converting by hand": lambda: stock.run(None, by_hand()),
        "Ready arrays": lambda: ours.run(feeds),
        "A pandas frame": lambda: ours.run(next(frames)),
    }
    compare("One row for 8 inputs", sides)


if __name__ == "__main__":
    print(f"{cpu_name()}, onnxruntime {ortcy.get_ort_version()}, one thread")
    one_node()
    one_input_a_column()
