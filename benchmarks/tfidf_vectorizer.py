"""TfIdfVectorizer of onnx-extended's domain against onnxruntime's own, on one thread.

python benchmarks/tfidf_vectorizer.py
"""

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import ortcy

DOMAIN = "onnx_extended.ortops.optim.cpu"
ROWS, TOKENS, TERMS = 256, 200, 50_000


def attributes_for(corpus: np.ndarray) -> dict[str, object]:
    """A pool of the most frequent 1-grams and 2-grams, half of each."""
    pairs = np.lib.stride_tricks.sliding_window_view(corpus, 2)
    pool = []
    for ngrams in (corpus, pairs):
        distinct, counts = np.unique(ngrams, axis=0, return_counts=True)
        pool += distinct[np.argsort(-counts)[: TERMS // 2]].ravel().tolist()
    return {
        "mode": "TFIDF",
        "min_gram_length": 1,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "ngram_counts": [0, TERMS // 2],
        "ngram_indexes": list(range(TERMS)),
        "pool_int64s": pool,
        "weights": np.linspace(1, 9, TERMS).tolist(),
    }


def session(domain: str, **attributes: object) -> onnxruntime.InferenceSession:
    graph = helper.make_graph(
        [helper.make_node("TfIdfVectorizer", ["X"], ["Y"], domain=domain, **attributes)],
        "tfidf",
        [helper.make_tensor_value_info("X", TensorProto.INT64, [None, None])],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, None)],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for library in ortcy.get_ort_ext_libs() if domain else ():
        options.register_custom_ops_library(library)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def decoded(encoding: np.ndarray) -> np.ndarray:
    words = encoding.view(np.uint32)
    count = words[10]
    dense = np.zeros(ROWS * TERMS, np.float32)
    dense[words[12 : 12 + count]] = encoding[12 + count : 12 + 2 * count]
    return dense.reshape(ROWS, TERMS)


def main() -> None:
    rng = np.random.default_rng(0)
    attributes = attributes_for(rng.zipf(1.2, 500_000) % 30_000)
    feeds = {"X": rng.zipf(1.2, (ROWS, TOKENS)) % 30_000}
    sessions = {
        "onnxruntime": session("", **attributes),
        "dense": session(DOMAIN, **attributes),
        "sparse": session(DOMAIN, sparse=1, **attributes),
    }
    expected, dense, sparse = (side.run(None, feeds)[0] for side in sessions.values())
    np.testing.assert_allclose(dense, expected, rtol=1e-5)
    np.testing.assert_array_equal(decoded(sparse), dense)

    sides = {name: lambda side=side: side.run(None, feeds) for name, side in sessions.items()}
    block = np.empty_like(dense).view(np.uint8)
    seconds = time_in_turn(sides | {"zeroing alone": lambda: block.fill(0)})
    print(f"{cpu_name()}; {ROWS} rows of {TOKENS} tokens, {TERMS:,} terms")
    stock = seconds["onnxruntime"]
    rows = [[name, rounded(time * 1e3), multiple(stock / time)] for name, time in seconds.items()]
    print_table(["TfIdfVectorizer", "ms", "Speed"], rows)


if __name__ == "__main__":
    main()
