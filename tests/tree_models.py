"""Tree models for tests: recorded ones, and random ones built with onnx.helper."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from stock import stock_session_with_kernels

import ortcy

CASES = Path(__file__).parent / "trees" / "cases"
EXTENDED = "onnx_extended.ortops.optim.cpu"
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
THRESHOLDS = [-np.inf, -2.5, -1, -0.0, 0, 0.1, 0.5, 1, 2, 3, 31, 32, 33, 64, 1e30, np.inf]

follows_onnxruntime_1_32 = pytest.mark.skipif(
    tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32),
    reason="older releases of onnxruntime read the corners of tree ensembles differently",
)


def load_case(name):
    """The model, its feeds and its recorded outputs."""
    model = onnx.load(CASES / f"{name}.onnx")
    with np.load(CASES / f"{name}.npz") as archive:
        arrays = {key: a.astype(object) if a.dtype.kind == "U" else a for key, a in archive.items()}
    feeds = {value.name: arrays[f"input_{i}"] for i, value in enumerate(model.graph.input)}
    return model, feeds, [arrays[f"output_{i}"] for i in range(len(arrays) - len(feeds))]


def rewritten(model, fix_known_errors=False):
    """The accelerated model. It keeps onnxruntime's errors, for most tests compare with that."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "node .* can give wrong labels")
        return ortcy.accelerate(model, fix_known_errors=fix_known_errors)


def accelerated_session(model, threads=1, **options):
    return stock_session_with_kernels(rewritten(model, **options), threads=threads)


def op_types(model):
    return [node.op_type for node in model.graph.node]


def assert_same_answers(actual, expected, atol=3e-7):
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):  # from ZipMap
            assert [list(row) for row in got] == [list(row) for row in wanted]
            got, wanted = (np.array([list(row.values()) for row in rows]) for rows in (got, wanted))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=2e-6, atol=atol)
        else:
            np.testing.assert_array_equal(got, wanted)


def tree_model(op_type, attributes, dtype=np.float32, domain="ai.onnx.ml"):
    outputs = ["label", "Y"] if "Classifier" in op_type else ["Y"]
    node = helper.make_node(op_type, ["X"], outputs, "trees", domain=domain, **attributes)
    x = helper.make_tensor_value_info("X", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    version = 1 if domain == EXTENDED else 5 if op_type == "TreeEnsemble" else 3
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(domain, version)]
    graph = helper.make_graph([node], "trees", [x], results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def classic_attributes(nodes, weights, prefix="target"):
    """Nodes are (tree, id, mode, feature, threshold, true, false, missing goes true), and weights
    are (tree, id, target, weight)."""
    names = ["treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in (*names, "missing_value_tracks_true")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    attributes = dict(zip(names, map(list, columns), strict=True))
    for name in ("nodes_values", f"{prefix}_weights"):
        attributes[name] = [float(value) for value in attributes[name]]
    attributes["nodes_modes"] = [m if m == "LEAF" else f"BRANCH_{m}" for m in attributes[names[2]]]
    return attributes


def leaf(tree, node):
    return (tree, node, "LEAF", 0, 0, 0, 0, 0)


def stump(weights=((0, 1, 0, 1), (0, 2, 0, 2)), prefix="target", **changes):
    """One tree: node 1 if the first column is at most 0, else node 2."""
    nodes = [(0, 0, "LEQ", 0, 0, 1, 2, 0), leaf(0, 1), leaf(0, 2)]
    targets = {"n_targets": 1} if prefix == "target" else {}
    return classic_attributes(nodes, weights, prefix) | targets | changes


def random_forest(rng, leaf_weights, *, trees=None, depth=5, columns=4, prefix="target"):
    """Every split mode, and chains of BRANCH_EQ. `leaf_weights()` gives (target, weight) pairs."""
    nodes, weights = [], []
    for tree in range(trees or rng.integers(1, 8)):
        modes = MODES if rng.random() < 0.6 else [rng.choice(MODES)]
        pending, count = [(0, depth)], 1
        while pending:
            node, room = pending.pop(rng.integers(len(pending)))
            if room == 0 or rng.random() < 0.15:
                nodes.append(leaf(tree, node))
                weights += [(tree, node, int(target), weight) for target, weight in leaf_weights()]
                continue
            mode, feature, true = rng.choice(modes), int(rng.integers(columns)), count
            count += 1
            for _ in range(rng.integers(1, 5) if mode == "EQ" else 1):
                split = (mode, feature, rng.choice(THRESHOLDS))
                nodes.append((tree, node, *split, true, count, int(rng.integers(2))))
                node, count = count, count + 1
            pending += [(true, room - 1), (node, room - 1)]
    if not weights:
        return random_forest(rng, leaf_weights, trees=trees, columns=columns, prefix=prefix)
    return classic_attributes(nodes, weights, prefix)


def awkward_rows(rng, count, dtype=np.float32, columns=4):
    """Values on each threshold and on both sides of it, and missing ones."""
    if np.dtype(dtype).kind == "i":
        return rng.choice([-3, -1, 0, 1, 2, 3, 31, 32, 33, 2**30], (count, columns)).astype(dtype)
    exact = np.array(THRESHOLDS, np.float32).astype(dtype)
    near = [np.nextafter(exact, dtype(end)) for end in (-np.inf, np.inf)]
    pool = np.concatenate([exact, exact, *near, np.array([1.5, -1.5] + [np.nan] * 8, dtype)])
    return rng.choice(pool, (count, columns))
