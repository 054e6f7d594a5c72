"""Nodes written from text/FORMAT.md: what format 1 means, and that faults in it are refused."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from stock import stock_session_with_kernels
from text_models import model_of, node

TEXTS = {
    "format": 1,
    "flatten": 1,
    "case": "LOWER",
    "case_pairs": np.array([[ord("É"), ord("é")]]),
    "stop_words": np.array(["b"], object),
    "keep_stopped": 1,
    "tokens": "runs",
    "token_bytes": [97, 122, 128, 255],
    "min_token_length": 1,
    "pad_value": "#",
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 0,
    "ngram_counts": [0, 2],
    "ngram_indexes": [2, 0, 1],
    "pool_strings": np.array(["é", "b", "é", "b"], object),
    "steps": "add_up,select,l1",
    "step_0": np.array([1, 5, 1.5], np.float32),
    "step_1": np.array([0, 2]),
    "bias": [10.0],
}
ROWS = {
    "offsets": np.array([0, 2, 2]),
    "columns": np.array([0, 2]),
    "values": np.array([1, 2], np.float32),
    "shape": np.array([2, 3]),
}


def run(op_type, feeds, **attributes):
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    inputs = {name: (helper.np_dtype_to_tensor_dtype(x.dtype), None) for name, x in feeds.items()}
    nodes = [node(op_type, " ".join(feeds), "Y", "ai.ortcy", **attributes)]
    model = model_of(nodes, inputs, {"Y": TensorProto.FLOAT})
    return stock_session_with_kernels(model).run(None, feeds)[0].tolist()


def score(**changes):
    feeds = {"W": np.array([4, 8], np.float32), "X": np.array([["É B, é!", "b"]], object)}
    return run("TextsProduct", feeds, **TEXTS | changes)


def test_format_1():
    assert score() == [10 + 4 * 0.25 + 8 * 0.75, 10]
    feeds = {"first": np.array([[7], [0]], np.float32), **ROWS}
    assert run("JoinToDense", feeds, format=1) == [[7, 1, 0, 2], [0, 0, 0, 0]]


def packed(lengths, dtype="i4"):
    text = np.frombuffer(b"abab", np.uint8)
    return {"format": 2, "pool_text": text, "pool_lengths": np.array(lengths, dtype)}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"format": 99, "tokens": 5}, "format 99.*upgrade"),
        ({"case": "TITLE"}, "'TITLE'"),
        ({"case_pairs": np.array([200])}, "odd number"),
        ({"case_pairs": np.array([200, 0x110000])}, "case pair"),
        ({"case_pairs": np.array([-1, 200])}, "case pair"),
        ({"case_pairs": np.array([1.0])}, "'case_pairs' must be a tensor of int64"),
        ({"stop_words": np.array([1])}, "'stop_words' must be a tensor of strings"),
        ({"tokens": "regex"}, "'regex'"),
        ({"token_bytes": [97]}, "pairs of a first and a last"),
        ({"token_bytes": [97, 200]}, "97 to 200"),
        ({"min_token_length": 0}, "must be positive"),
        (packed([1, 1, 1]), "does not add up"),
        (packed([1, 1, 1, 2]), "does not add up"),
        (packed([1, 4, -1, 0]), "does not add up"),
        (packed([1, 1, 1, 1], "i8"), "uint8 and of int32"),
        ({"pool_strings": None, "pool_int64s": [1, 2, 1, 2]}, "'pool_strings' is required"),
        ({"steps": "cube"}, "no step 'cube'"),
        ({"steps": "l1,add_up", "step_1": np.ones(1, np.float32)}, "straight after"),
        ({"step_0": np.ones(2, np.float32)}, "2 floats for 3 columns"),
        ({"step_0": None}, "0 floats for 3 columns"),
        ({"step_1": np.array([0, 3])}, "increasing columns below 3"),
        ({"step_1": np.array([1, 1])}, "increasing columns"),
        ({"step_1": np.array([1])}, r"rows of shape \[2, 1\] by weights of shape \[2\]"),
        ({"bias": [1.0, 2.0]}, "'bias' has 2 values for 1"),
    ],
)
def test_bad_attributes(fault, message):
    with pytest.raises(Exception, match=f"TextsProduct.*{message}"):
        score(**fault)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("offsets", [0, 2], "2 offsets"),
        ("offsets", [1, 2, 2], "from 0"),
        ("offsets", [0, 9, 2], "out of order"),
        ("offsets", [0, -1, 2], "out of order"),
        ("columns", [2, 0], "must increase"),
        ("columns", [-1, 0], "must increase"),
        ("columns", [0, 3], "below 3"),
        ("values", [1.0], "1 values"),
        ("shape", [2], "two numbers"),
        ("shape", [2, 2**40], r"2\^32 columns"),
        ("shape", None, "none was given"),
    ],
)
def test_bad_sparse_rows(name, value, message):
    feeds = dict(ROWS)
    if value is None:
        del feeds[name]
    else:
        feeds[name] = np.array(value, ROWS[name].dtype)
    with pytest.raises(Exception, match=f"JoinToDense.*{message}"):
        run("JoinToDense", feeds, format=1)
