"""The memory that one run over many texts and a large vocabulary takes. Linux only.

python benchmarks/text_memory.py [--texts N] [--terms N]
"""

from timing import cpu_name, print_table, rounded  # isort: skip

import argparse
import ctypes
import re
import time
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

import ortcy

ML = "ai.onnx.ml"


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def pipeline(words: np.ndarray, reader: str) -> ModelProto:
    """Normalized counts of `words`, into a product or into a tree that asks for the last word."""
    terms = len(words)
    pool = {"pool_strings": words.tolist(), "ngram_counts": [0], "ngram_indexes": range(terms)}
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    splitting = {"tokenexp": "[a-zA-Z0-9_]+", "mark": 0, "mincharnum": 1, "pad_value": "#"}
    nodes = [
        helper.make_node("StringNormalizer", ["X"], ["lower"], case_change_action="LOWER"),
        helper.make_node("Tokenizer", ["lower"], ["tokens"], domain="com.microsoft", **splitting),
        helper.make_node("TfIdfVectorizer", ["tokens"], ["counts"], mode="TF", **pool, **lengths),
        helper.make_node("Normalizer", ["counts"], ["shares"], domain=ML, norm="L1"),
    ]
    if reader == "linear":
        weights = numpy_helper.from_array(np.arange(terms, dtype=np.float32)[:, None])
        nodes.append(helper.make_node("Constant", [], ["weights"], value=weights))
        nodes.append(helper.make_node("MatMul", ["shares", "weights"], ["Y"]))
    else:
        stump = {
            "nodes_treeids": [0, 0, 0],
            "nodes_nodeids": [0, 1, 2],
            "nodes_featureids": [terms - 1, 0, 0],
            "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
            "nodes_values": [0.0, 0.0, 0.0],
            "nodes_truenodeids": [1, 0, 0],
            "nodes_falsenodeids": [2, 0, 0],
            "target_treeids": [0, 0],
            "target_nodeids": [1, 2],
            "target_ids": [0, 0],
            "target_weights": [0.0, 1.0],
            "n_targets": 1,
        }
        nodes.append(
            helper.make_node("TreeEnsembleRegressor", ["shares"], ["Y"], domain=ML, **stump)
        )
    graph = helper.make_graph(
        nodes,
        reader,
        [helper.make_tensor_value_info("X", TensorProto.STRING, [None])],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, [None, 1])],
    )
    opsets = [helper.make_opsetid(*o) for o in (("", 18), (ML, 3), ("com.microsoft", 1))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--terms", type=int, default=1_000_000)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    words = np.array([f"w{i:x}" for i in range(arguments.terms)], object)
    picks = [rng.integers(len(words), size=rng.integers(20, 200)) for _ in range(arguments.texts)]
    texts = np.array([" ".join(words[pick]) for pick in picks], object)
    expected = {
        "linear": [pick.mean() for pick in picks],
        "forest": [pick.max() == len(words) - 1 for pick in picks],
    }

    print(f"{cpu_name()}; {len(texts):,} texts of 20 to 200 words, {len(words):,} terms")
    rows = []
    for reader, answers in expected.items():
        session = ortcy.OrtSession(pipeline(words, reader), intra_op_num_threads=1)
        ctypes.CDLL(None).malloc_trim(0)  # or the run would reuse, unseen, what loading freed
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = megabytes("VmRSS"), time.perf_counter()
        (scores,) = session.run([texts])
        seconds, peak = time.perf_counter() - start, megabytes("VmHWM") - before
        np.testing.assert_allclose(scores[:, 0], answers, rtol=1e-5)
        rows.append([reader, f"{peak:.0f}", rounded(seconds)])
    print_table(["Model", "MB beyond the model and the texts", "Seconds"], rows)


if __name__ == "__main__":
    main()
