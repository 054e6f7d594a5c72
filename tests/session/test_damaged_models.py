"""A damaged file loads, if the damage is harmless, or else raises ModelError."""

import random
import warnings
from pathlib import Path

import numpy as np
import onnx
import outside
import pytest
from onnx import TensorProto
from small_models import stumps
from text_models import model_of, node, pool_attributes
from tree_models import load_case

import ortcy
from ortcy import ModelError, OrtSession

TESTS = Path(__file__).parents[1]


def counting(*nodes, source="X"):
    count = node("TfIdfVectorizer", source, "counts", **pool_attributes([(0,), (1,)]))
    inputs = {"X": (TensorProto.INT64, [None, None])}
    return model_of([count, *nodes], inputs, one=np.ones(1, np.float32))


def spoiled(model, word):
    data = model.SerializeToString()
    assert word in data
    return data.replace(word, b"\xff" + word[1:], 1)


def without_inputs(op_type):
    model = load_case("sk_isolation_forest")[0]
    next(node for node in model.graph.node if node.op_type == op_type).ClearField("input")
    return model


DAMAGED = {
    "an attribute's name": (spoiled(stumps(), b"nodes_nodeids"), "AttributeProto.name.*not UTF-8"),
    "an operator's name": (spoiled(stumps([1, 2, 3], True), b"TreeEnsemble"), "not UTF-8"),
    "a name that onnx's checker quotes": (
        spoiled(counting(node("Identity", "counts", "Y")), b"max_skip_count"),
        "not UTF-8",
    ),
    "no output": (
        counting(node("Add", "counts one", "more"), node("Log", "more", "")),
        "Log node.*is malformed",
    ),
    "no input": (without_inputs("Gather"), "Gather node.*is malformed"),
    "a ring": (
        counting(node("Identity", "a", "b"), node("Identity", "b", "a"), source="a"),
        "cannot load",
    ),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_the_error_names_the_damage(case):
    model, cause = DAMAGED[case]
    with pytest.raises(ModelError, match=cause):
        OrtSession(model, log_severity_level=4)


def test_damage_around_a_custom_operator():
    model = outside.model("g (float[N] x) => (float[N] y) { y = my.ops.Op <factor = 2.0> (x) }")
    operator = ortcy.custom_op("my.ops", "Op", inputs=["f"], outputs=["f"])(np.negative)
    with pytest.raises(ModelError, match="not UTF-8"):
        OrtSession(spoiled(model, b"factor"), custom_ops=[operator])


def mutated(data, rng):
    """Changes a byte in or before a name, or breaks one node."""
    if rng.random() < 0.5:
        changed = bytearray(data)
        starts = (rng.randrange(len(data)) for _ in range(1000))
        position = next(start for start in starts if data[start : start + 3].isalpha())
        changed[position - rng.randrange(3)] = rng.choice([0, 255, rng.randrange(256)])
        return bytes(changed)
    model = onnx.load_from_string(data)
    victim, other = rng.choices(model.graph.node, k=2)
    field = rng.choice([victim.input, victim.output, victim.attribute])
    if field and rng.random() < 0.6:
        del field[rng.randrange(len(field))]
    elif victim.input:
        victim.input[0] = other.output[0]
    return model.SerializeToString()


@pytest.mark.parametrize(
    "path",
    [
        "trees/cases/sk_adaboost_multi.onnx",
        "trees/cases/library_catboost_strings.onnx",
        "trees/cases/lgb_single_leaf_binary.onnx",
        "text/cases/text_tfidf_1_2_logreg/model.onnx",
        "released/0.1/join_trees.onnx",
    ],
)
def test_random_damage(path):
    data, rng, refused = (TESTS / path).read_bytes(), random.Random(0), 0
    for _ in range(60):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                session = OrtSession(
                    mutated(data, rng), 0, intra_op_num_threads=1, log_severity_level=4
                )
            assert session.classes_ is None or len(session.classes_)
        except ModelError as error:
            assert "report this as a bug" not in str(error)
            refused += 1
    assert refused > 10
