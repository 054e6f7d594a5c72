"""What a run from Cython, and a node written in Cython or Python, cost on 16 floats.

The unit is one `Run` from C of a model with one Add node. A node's cost is the slope between a
chain of one node and a longer chain. The goals are at most 1.1 for a bound run, 0.25 for a Cython
node beyond a built-in one, and 4.17 for a Python node.
"""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import cpu_name, print_table, rounded, time_in_turn

# isort: split
import numpy as np
import onnx.parser

import ortcy

CHAIN = 51
RUNS = 400  # in each compiled loop, so that calling it does not count
X = np.arange(16, dtype=np.float32)


def build_loops(folder):
    for name in ("embedding_loops.pyx", "embedding_loop.h"):
        shutil.copy2(Path(__file__).with_name(name), folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-q", "-i", "embedding_loops.pyx"]
    flags = {"CPPFLAGS": f"-I{ortcy.get_include()}"}
    subprocess.run(command, cwd=folder, env=os.environ | flags, check=True)
    sys.path.insert(0, folder)
    return importlib.import_module("embedding_loops")


def chain(op_type, length, implementation=None):
    """A session of `length` nodes in a row, and what it should answer."""
    names = ["x", *(f"t{i}" for i in range(length - 1)), "y"]
    prefix, operand = "my.ops." if implementation else "", ", x" if op_type == "Add" else ""
    nodes = [f"{names[i + 1]} = {prefix}{op_type} ({names[i]}{operand})" for i in range(length)]
    shapes = ", ".join(f"float[16] {name}" for name in names[1:-1])
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18, "my.ops": 1]>'
        f"chain (float[16] x) => (float[16] y) <{shapes}> {{ {' '.join(nodes)} }}"
    )
    inputs = [np.float32] * (2 if operand else 1)
    declare = ortcy.custom_op("my.ops", op_type, inputs=inputs, outputs=[np.float32])
    operators = [declare(implementation)] if implementation else []
    session = ortcy.OrtSession(model, intra_op_num_threads=1, custom_ops=operators)
    return session, X * (length + 1 if operand else (-1) ** length)


def checked(loop, session, expected, runs):
    y = np.zeros_like(X)
    loop(session, X, y, 1)
    np.testing.assert_array_equal(y, expected)
    return partial(loop, session, X, y, runs)


def measure(loops):
    one_add = chain("Add", 1)
    ways = {"C": loops.from_c, "bound": loops.bound, "unbound": loops.unbound}
    sides = {name: checked(loop, *one_add, RUNS) for name, loop in ways.items()}
    operators = {
        "Add": {"built-in": None, "Cython": loops.Add, "Python": lambda a, b: a + b},
        "Neg": {"built-in": None, "Cython": loops.Neg, "Python": lambda x: -x},
    }
    for op_type, implementations in operators.items():
        for kind, implementation in implementations.items():
            for length in (1, CHAIN):
                case = chain(op_type, length, implementation)
                sides[f"{op_type} {kind} {length}"] = checked(loops.from_c, *case, RUNS // length)
    times = time_in_turn(sides, rounds=31, turn_seconds=0.01)

    unit = times["C"] / RUNS

    costs = {
        "`Run` from C": unit,
        "`Binding.run` from Cython": times["bound"] / RUNS,
        "`run_buffers` from Cython": times["unbound"] / RUNS,
    }
    for op_type, implementations in operators.items():
        node = {}
        for kind in implementations:
            short, long = (times[f"{op_type} {kind} {n}"] / (RUNS // n) for n in (1, CHAIN))
            node[kind] = (long - short) / (CHAIN - 1)
        costs[f"{op_type} in Cython, beyond the built-in"] = node["Cython"] - node["built-in"]
        costs[f"{op_type} in Python"] = node["Python"]
    print(f"{cpu_name()}, onnxruntime {ortcy.get_ort_version()}")
    rows = [[what, rounded(t * 1e6), f"{t / unit:.2f}"] for what, t in costs.items()]
    print_table(["What", "µs", "Cost"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-folder", help="keep the compiled loops here between runs")
    with tempfile.TemporaryDirectory() as temporary:
        measure(build_loops(parser.parse_args().build_folder or temporary))
