"""A RowProgram comes from a file, so the kernel checks all of it."""

from functools import partial

import numpy as np
import onnx
import pytest
from built_programs import instructions_case, neighbors_case, sparse_case, symmetric_case
from network_models import feeds_for, lstm, tabular
from onnx import TensorProto, helper, numpy_helper
from pipeline_models import on_frame, on_matrix
from text_models import model_of

import ortcy
from ortcy._compile.instructions import Kind, Opcode
from ortcy._compile.network import compile_network
from ortcy._ir.ops import Function

FLOAT = Kind.FLOAT
LOAD = [Opcode.LOAD, FLOAT, 0, 2, 2, 0, 1]
STORE = [Opcode.STORE, FLOAT, 0, 0, 1, 2]
ADD = [Opcode.MAP, FLOAT, Function.Add, 1, 2, 0, 1]
BEST = [Opcode.BEST, FLOAT, Function.Max, 1, 2, 0, 1]
JOIN = [Opcode.JOIN, FLOAT, 0, 1, 2, 0, 1]
SPARSE_ADD = [Opcode.SPARSE_MAP, FLOAT, Function.Add, 1, 2, 2, 3]
REASON = np.array(["a reason"], object)


def program(*instructions, output=TensorProto.FLOAT, **changes):
    """Written by hand from ortcy/kernels/rows/FORMAT.md."""
    attributes = {
        "format": 1,
        "input_types": [TensorProto.FLOAT],
        "input_widths": [2],
        "code": np.array([word for instruction in instructions for word in instruction], np.int32),
        "integers": np.array([1, -1]),
    } | changes
    for name, value in attributes.items():
        attributes[name] = numpy_helper.from_array(value) if hasattr(value, "dtype") else value
    node = helper.make_node("RowProgram", ["X"], ["Y"], domain="ai.ortcy", **attributes)
    return model_of([node], {"X": (TensorProto.FLOAT, [None, None])}, {"Y": output})


def test_a_program_written_by_hand():
    session = ortcy.OrtSession(program(LOAD, ADD, STORE))
    assert session.run_1_1(np.float32([[1, 2], [3, 4]])).tolist() == [3, 7]
    with pytest.raises(ortcy.OrtError, match=r"must have 2 columns, but its shape is \[1, 3\]"):
        session.run_1_1(np.float32([[1, 2, 3]]))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (program(LOAD, ADD, STORE, format=3), "upgrade ortcy"),
        (program(LOAD, ADD, STORE, output=TensorProto.INT64), "declare output 0 as float"),
        (program(LOAD, ADD, STORE, input_widths=[2, 2]), "an entry for each"),
        (program(LOAD, ADD, STORE, input_widths=[-1]), "more than 2\\^24 columns"),
        (program(LOAD, ADD, STORE, input_widths=[1]), "lie within the input"),
        (program(LOAD, ADD, STORE, input_types=[TensorProto.INT64]), "of another type"),
        (program(LOAD, ADD, STORE, integers=np.array([2, -1, 2])), "shape and operands disagree"),
        (program(LOAD, ADD, STORE, floats=np.float32([1])), "longer than the code needs"),
        (program(LOAD, ADD), "'integers' is longer"),
        (program(LOAD, ADD, STORE, input_shapes=[3, -1, 2]), "needs a rank and a shape"),
        (program(LOAD, ADD, STORE, input_shapes=[3, -1, -1, 2]), "and input_widths disagree"),
        (program(LOAD, ADD, STORE, input_shapes=[2, -1, 2, 1]), "input_shapes is longer"),
        (program(LOAD, [Opcode.EMBED, FLOAT, 1, 1, 1, 0], STORE), "of the wrong kind"),
        (program(LOAD, [Opcode.TIED_PRODUCT, FLOAT, 0, 1, 1, 0], STORE), "must name a product"),
        (program(LOAD, [Opcode.TIED_PRODUCT, FLOAT, 1, 1, 1, 0], STORE), "must follow the product"),
        (program(LOAD, ADD, STORE[:-1]), "'code' ends too early"),
        (program(LOAD, STORE), "an earlier column"),
        (program(LOAD, [99, *ADD[1:]], STORE), "its opcode is 99"),
        (program(LOAD, [*ADD[:2], 200, *ADD[3:]], STORE), "function is unknown"),
        (program(LOAD, [*ADD[:3], 2**24, *ADD[4:]], STORE), "its width is 16777216"),
        (program(LOAD, [*ADD[:3], 2, *ADD[4:]], STORE), "operands and its width disagree"),
        (program(LOAD, BEST, STORE), "of the wrong kind"),
        (program(LOAD, BEST, [Opcode.LOOKUP, FLOAT, 0, 1, 1, 2]), "'floats' ends too early"),
        (program(LOAD, BEST, [Opcode.TAKE, FLOAT, 0, 1, 2, 2, 0]), "more categories than"),
        (program(LOAD, [Opcode.FOREST, FLOAT, 0, 1, 1, 0], STORE), "no forest for it"),
        (program(LOAD, [Opcode.COUNT, FLOAT, 0, 1, 0]), "of another type"),
        (program(LOAD, [Opcode.EXPAND, FLOAT, 0, 1, 1, 0]), "must be sparse"),
        (program(LOAD, JOIN, [Opcode.CAST, FLOAT, 0, 1, 1, 2]), "needs dense columns"),
        (program(LOAD, JOIN, [Opcode.EXPAND, FLOAT, 0, 3, 1, 2]), "operand and its width disagree"),
        (program(LOAD, JOIN, [Opcode.SELECT, FLOAT, 0, 1, 1, 2]), "needs increasing columns"),
        (program(LOAD, JOIN, JOIN, SPARSE_ADD, integers=np.array([0, 0, 0, 1])), "same entries"),
        (
            program(LOAD, [Opcode.REQUIRE, FLOAT, 4, 0, 0], texts=REASON),
            "input that the node lacks",
        ),
        (
            program(
                LOAD, [Opcode.PRODUCT, FLOAT, 0, 1, 1, 0], STORE, floats=np.float32([np.inf, 0])
            ),
            "not finite",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_program_is_refused(model, message):
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.OrtSession(model)


def exported(make, name):
    model, feeds = make(name)
    return ortcy.accelerate(model), feeds


def network(make, *arguments):
    model = make(*arguments)
    return onnx.load_from_string(compile_network(model).serialized()), feeds_for(model, 20)


CASES = {
    "embeddings": partial(network, tabular),
    "recurrent": partial(network, lstm, "N", 3, 4),
    "one_hot_forest": partial(exported, on_frame, "one_hot_forest"),
    **{name: partial(exported, on_matrix, name) for name in ("ada_median", "mlp", "bins")},
    "instructions": instructions_case,
    "sparse": sparse_case,
    "symmetric": symmetric_case,
    "neighbors": neighbors_case,
    "sparse_output": partial(sparse_case, returns_counts=True),
}


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_program_is_refused_or_runs(name):
    model, feeds, *_ = CASES[name]()
    fused, rng = model.SerializeToString(), np.random.default_rng(0)
    feeds, refused = {key: values[:20] for key, values in feeds.items()}, 0
    for _ in range(50):
        damaged = onnx.load_from_string(fused)
        lists = [
            held for held in damaged.graph.node[0].attribute if held.name in ("code", "integers")
        ]
        held = lists[rng.integers(2)]
        words = numpy_helper.to_array(held.t).copy()
        words[rng.integers(len(words))] += rng.choice([-1, 1, 2, 256, 2**20])
        held.t.CopyFrom(numpy_helper.from_array(words))
        try:
            outputs = ortcy.OrtSession(damaged, log_severity_level=4).run(feeds)
        except ortcy.OrtError:
            refused += 1
        else:
            assert all(output.size % 20 == 0 for output in outputs)
    assert 0 < refused < 50
