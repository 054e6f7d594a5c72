"""Writes the first inputs of one target: `python fuzz/seeds.py TARGET FOLDER`.

A seed is an operator's name, its attributes and its inputs, in the layout of node.cpp.
"""

import struct
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import built_programs
import pipeline_models
import random_graphs
import tree_models

from ortcy.kernels import dense_to_sparse

SCALAR, LIST, TEXT, TENSOR, INPUT = range(5)
LARGEST_SEED = 32768
rng = np.random.default_rng(0)


def strings(values):
    return np.array(values, object)


def floats(values):
    return np.array(values, np.float32)


TEXTS = strings(["É b, é a!", "b", "", "a b a INTERNATIONALISATION 中文 🙂 \u212a" * 3, "Ⱥ a_1"])
NORMALIZER = {
    "format": 1,
    "case": "LOWER",
    "case_pairs": np.array([ord(letter) for letter in "ÉéȺⱥ\u212ak"]),
    "stop_case": "UPPER",
    "stop_case_pairs": np.array([ord("é"), ord("É")]),
    "stop_words": strings(["B", "INTERNATIONALISATION"]),
    "keep_stopped": 1,
}
RUNS = {"tokens": "runs", "token_bytes": [48, 57, 97, 122, 128, 255], "min_token_length": 1}
NGRAMS = {
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 1,
    "ngram_counts": [0, 3, 7],
    "ngram_indexes": [5, 0, 1, 2, 4, 3],
}
POOL = np.array([0, 1, 2, 0, 1, 1, 0, 0, 1, 0])
WORDS = strings(["a", "b", "internationalisation"])
TEXT_READER = NORMALIZER | RUNS | NGRAMS | {"pad_value": "b", "pool_strings": WORDS[POOL]}
STEPS = [
    {"steps": "add_up,select,l1", "step_0": floats(range(6)), "step_1": np.arange(6)},
    {"steps": "log1p,multiply,divide,l2", "step_1": floats(range(6)), "step_2": floats([2])},
    {"steps": "above,non_zero", "step_0": floats([1])},
]


def field(name, role, value):
    if role == TEXT:
        kind, rank, columns, data = onnx.TensorProto.STRING, 0, 0, value
    else:
        kind, rank = helper.np_dtype_to_tensor_dtype(value.dtype), value.ndim
        columns = value.shape[1] if rank > 1 else 0
        is_text = value.dtype == object
        data = b"".join(s.encode() + b"\xff" for s in value.flat) if is_text else value.tobytes()
    return f"{name}\n".encode() + struct.pack("<BBBHI", role, kind, rank, columns, len(data)) + data


def attribute(name, value):
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
        is_widened = value.dtype == np.uint8 and not name.endswith("pool_text")
        value = value.astype(np.int64) if is_widened else value
    if isinstance(value, np.ndarray):
        return field(name, TENSOR, value)
    items = value if isinstance(value, list) else [value]
    if items and isinstance(items[0], str | bytes):
        return field(
            name, TEXT, b",".join(s if isinstance(s, bytes) else s.encode() for s in items)
        )
    dtype = np.float32 if items and isinstance(items[0], float) else np.int64
    return field(name, LIST if items is value else SCALAR, np.array(items, dtype))


def encode(op_type, attributes, *inputs):
    fields = [attribute(*item) for item in attributes.items() if "hitrates" not in item[0]]
    return b"".join([f"{op_type}\n".encode(), *fields, *(field("", INPUT, x) for x in inputs)])


def compressed(matrix):
    rows, columns = np.nonzero(matrix)
    offsets = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return offsets, columns, floats(matrix[rows, columns]), np.array(matrix.shape)


def tree_nodes(prepare):
    """The name and attributes of recorded and random tree nodes, each with some rows."""
    models = [onnx.load(path) for path in sorted(tree_models.CASES.glob("*.onnx"))]
    for trees, depth, targets in [(1, 2, 1), (3, 3, 3), (20, 1, 1), (1, 9, 2), (70, 1, 2)]:
        weights = [(target, 0.5) for target in range(targets)]
        forest = tree_models.random_forest(rng, weights.copy, trees=trees, depth=depth)
        forest["n_targets"] = targets
        models.append(tree_models.tree_model("TreeEnsembleRegressor", forest))
    seen = set()
    for model in models:
        for node in prepare(model).graph.node:
            held = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            kind = (node.op_type, *held, node.ByteSize() // 256, str(held.get("decision")))
            if "Tree" in node.op_type and kind not in seen:
                seen.add(kind)
                rows = rng.choice([3, 40, 130])
                yield node, held, tree_models.awkward_rows(rng, rows, columns=20)


def trees():
    for node, attributes, rows in tree_nodes(lambda model: model):
        if node.domain == "ai.onnx.ml":
            yield encode(f"Read{node.op_type}", attributes, rows)
        if node.op_type != "TreeEnsemble" and "Sparse" not in node.op_type:
            yield encode(node.op_type, attributes, rows.astype(rng.choice(["f4", "f8"])))


def stored():
    for node, attributes, rows in tree_nodes(tree_models.rewritten):
        if node.domain == "ai.ortcy":
            yield encode(node.op_type, attributes, rows)
            other = tree_models.awkward_rows(
                rng, 5, np.dtype(rng.choice(["f8", "i4", "i8"])).type, 20
            )
            yield encode(node.op_type, attributes, other)
            yield encode(f"Sparse{node.op_type}", attributes, *compressed(rows[:3]))
    weights, part = floats(rng.random((6, 3))), floats([[0, 1, 2], [3, 0, 0]])
    parts = (part.astype(float), *compressed(part))
    for steps in STEPS:
        for source, attributes, inputs in [
            ("Texts", TEXT_READER, [TEXTS]),
            ("Tokens", NGRAMS | {"pool_int64s": POOL.tolist()}, [POOL.reshape(2, 5)]),
            ("Join", {"width": 6}, parts),
        ]:
            attributes = attributes | steps | {"format": 1, "bias": [1.0, 2.0, 3.0]}
            yield encode(f"{source}ToDense", attributes, *inputs)
            yield encode(f"{source}ToSparse", attributes, *inputs)
            yield encode(f"{source}Product", attributes, weights, *inputs)
    yield encode("JoinToDenseDouble", {"format": 1}, *parts)
    yield encode("JoinToSparseDouble", {"format": 1}, *parts)
    yield encode("JoinProductDouble", {"format": 1}, weights.astype(float), *parts)


def sparse():
    for shape in [(0, 3), (5,), (3, 4), (70, 4)]:
        dense = floats(rng.integers(-1, 2, shape))
        words = dense_to_sparse(dense)
        yield encode("DenseToSparse", {}, dense)
        yield encode("SparseToDense", {}, words)
        for op_type, prefix in [("Regressor", "target"), ("Classifier", "class")]:
            stump = tree_models.stump(prefix=prefix, classlabels_int64s=[0, 1])
            yield encode(f"TreeEnsemble{op_type}Sparse", stump, words)
    yield encode("JoinToSparse", {"format": 1}, *compressed(floats([[0, 1], [2, 3]])))


def ngrams():
    tokens = rng.integers(0, 4, (3, 20))
    for scale in (1, 1000):
        pool = NGRAMS | {"pool_int64s": (POOL * scale).tolist(), "weights": [0.5] * 6}
        for mode, is_sparse, dtype in [("TF", 0, "i8"), ("IDF", 1, "i4"), ("TFIDF", 1, "i8")]:
            attributes = pool | {"mode": mode, "sparse": is_sparse}
            yield encode("TfIdfVectorizer", attributes, (tokens * scale).astype(dtype))
        yield encode("TokensToSparse", pool | {"format": 1}, tokens * scale)
    words = NGRAMS | {"format": 1, "pool_strings": WORDS[POOL]}
    yield encode("TokensToSparse", words, WORDS[tokens % 3])


def tokenizer():
    for least in (1, 2):
        yield encode("CheckTokenizer", RUNS | {"min_token_length": least}, TEXTS)
    yield encode("NormalizeStrings", NORMALIZER, TEXTS)
    words = [word.encode() for word in WORDS[POOL]]
    packed = {
        "pool_text": np.frombuffer(b"".join(words), np.uint8),
        "pool_lengths": np.array([len(word) for word in words], np.int32),
    }
    yield encode("TextsToSparse", TEXT_READER | packed | {"format": 2}, TEXTS)
    for tokens in ("runs", "characters"):
        attributes = TEXT_READER | {"tokens": tokens, "flatten": 0}
        yield encode("TextsToSparse", attributes, TEXTS)
        yield encode("TextsToSparse", attributes, TEXTS[:4].reshape(2, 2))


def rows():
    cases = [pipeline_models.on_matrix(name) for name in pipeline_models.ON_MATRIX]
    cases += [pipeline_models.on_frame(name) for name in pipeline_models.ON_FRAME]
    for seed in range(30):
        graph = random_graphs.RandomGraph(seed, (np.float32, np.float64)[seed % 2], length=4)
        cases.append((graph.model()[0], graph.feeds(20)))
    x = rng.normal(size=(40, 3)).astype(np.float32)
    for estimator in (SVC(), SVC(kernel="poly", probability=True), KNeighborsClassifier(3, p=1)):
        estimator.fit(x, np.arange(40) % 3)
        cases.append((to_onnx(estimator, x, options={"zipmap": False}, target_opset=18), {"X": x}))
    cases = [(tree_models.rewritten(model), feeds) for model, feeds in cases]
    cases += [built_programs.instructions_case()[:2], built_programs.symmetric_case()[:2]]
    cases += [built_programs.sparse_case(returns_counts)[:2] for returns_counts in (False, True)]
    for model, feeds in cases:
        graph = model.graph
        types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
        for node in graph.node:
            if node.op_type == "RowProgram" and set(node.input) <= feeds.keys():
                held = {a.name: helper.get_attribute_value(a) for a in node.attribute}
                held["output_types"] = bytes(types[name] for name in node.output)
                count = rng.choice([2, 7, 20])
                yield encode(node.op_type, held, *(feeds[name][:count] for name in node.input))


if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    make = {f.__name__: f for f in (trees, stored, sparse, ngrams, tokenizer, rows)}[target]
    for index, seed in enumerate(make()):
        if len(seed) <= LARGEST_SEED:
            (folder / f"seed-{index}").write_bytes(seed)
