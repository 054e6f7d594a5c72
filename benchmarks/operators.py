"""Adam, float8 conversion and CustomGemm against their peers, on one thread.

ORTCY_ISA chooses the instruction set. Arguments choose among: adam cast gemm.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, time_in_turn  # isort: skip

import ml_dtypes
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import ortcy
from ortcy.kernels import _isa

TUTORIAL = "onnx_extended.ortops.tutorial.cpu"
FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
rng = np.random.default_rng(0)


def row(name: str, peer: str, ratio: float, goal: float) -> list[str]:
    if ratio < goal:
        print(f"{name} misses its goal of {multiple(goal)}", file=sys.stderr)
    return [name, peer, multiple(ratio)]


def adam() -> Iterator[list[str]]:
    x, g, v, h, total = (rng.random(1 << 24, np.float32) for _ in range(5))
    new_v, new_h = 0.9 * v + 0.1 * g, 0.999 * h + 0.001 * g * g
    expected = x - 1e-3 * (1 - 0.999**5) ** 0.5 / (1 - 0.9**5) * new_v / (np.sqrt(new_h) + 1e-6)
    step = partial(ortcy.kernels.adam, 1e-3, 5, [x], [g], [v], [h], out=[x, v, h])
    for actual, wanted in zip(step(), (expected, new_v, new_h), strict=True):
        assert np.allclose(actual, wanted, rtol=1e-4, atol=1e-6)
    times = time_in_turn({"ours": step, "peer": partial(np.add, total, g, out=total)})
    # Adam reads four arrays and writes three; the addition reads two and writes one.
    ratio = (7 / times["ours"]) / (3 / times["peer"])
    yield row("Adam in place, 16M floats", "`np.add`, in bytes a second", ratio, 0.85)


def cast() -> Iterator[list[str]]:
    """Gives the lowest speed among the types."""
    for size, names in ((1 << 20, FLOAT8), (1 << 24, FLOAT8[:1])):
        x, speeds = rng.standard_normal(size, np.float32), []
        for name in names:
            dtype = getattr(ml_dtypes, name)
            sides = {
                "ours": partial(ortcy.kernels.cast, x, dtype),
                "peer": partial(x.astype, dtype),
            }
            assert sides["ours"]().tobytes() == sides["peer"]().tobytes()
            ours, peer = time_in_turn(sides, rounds=5).values()
            speeds.append(peer / ours)
        yield row(f"`cast` to float8, {size >> 20}M floats", "ml_dtypes", min(speeds), 15)


def gemm_call(op_type: str, a: NDArray[Any], b: NDArray[Any], constant_b: bool) -> Any:
    code = helper.np_dtype_to_tensor_dtype(a.dtype)
    feeds = {"a": a} if constant_b else {"a": a, "b": b}
    graph = helper.make_graph(
        [
            helper.make_node(
                op_type, ["a", "b"], ["y"], domain="" if op_type == "Gemm" else TUTORIAL
            )
        ],
        op_type,
        [helper.make_tensor_value_info(name, code, a.shape) for name in feeds],
        [helper.make_tensor_value_info("y", code if a.itemsize == 2 else 1, a.shape)],
        [numpy_helper.from_array(b, "b")] if constant_b else [],
    )
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid(TUTORIAL, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.register_custom_ops_library(*ortcy.get_ort_ext_libs())
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    # InferenceSession takes float8 only as an OrtValue.
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
    values = {name: wrap(x.view(f"u{x.itemsize}"), code) for name, x in feeds.items()}
    return partial(session.run_with_ort_values, None, values)


def gemm() -> Iterator[list[str]]:
    # Every type holds these values exactly.
    a, b = rng.standard_normal((2, 512, 512)).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
    operators = {
        "Gemm": (np.float32, 1),
        "CustomGemmFloat": (np.float32, 1.1),
        "CustomGemmFloat16": (np.float16, 1.3),
        "CustomGemmFloat8E4M3FN": (ml_dtypes.float8_e4m3fn, 1.3),
    }
    for constant_b in (False, True):
        operands = {name: (a.astype(t), b.astype(t)) for name, (t, _) in operators.items()}
        sides = {name: gemm_call(name, *pair, constant_b) for name, pair in operands.items()}
        for call in sides.values():
            np.testing.assert_allclose(call()[0].numpy(), a @ b, rtol=1e-3, atol=1e-3)
        times = time_in_turn(sides)
        peer = times.pop("Gemm")
        for name, ours in times.items():
            label = f"{name}{', constant B' if constant_b else ''}"
            yield row(label, "Gemm", peer / ours, 1 / operators[name][1])


if __name__ == "__main__":
    benchmarks = {"adam": adam, "cast": cast, "gemm": gemm}
    print(f"{cpu_name()}, {_isa.selected()}, onnxruntime {onnxruntime.__version__}")
    rows = (cells for choice in sys.argv[1:] or benchmarks for cells in benchmarks[choice]())
    print_table(["Operator", "Peer", "Speed"], rows)
