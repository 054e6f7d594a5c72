"""Sparse rows, very wide rows and onnx-extended's operators, against the standard dense node."""

import numpy as np
import pytest
import scipy.sparse
from onnx import TensorProto, helper, numpy_helper
from stock import stock_session, stock_session_with_kernels
from tree_models import (
    EXTENDED,
    accelerated_session,
    assert_same_answers,
    awkward_rows,
    follows_onnxruntime_1_32,
    random_forest,
    rewritten,
    stump,
    tree_model,
)

import ortcy
from ortcy._graph.graph import Graph
from ortcy._rewrite.trees.node import feed_sparse_rows

pytestmark = follows_onnxruntime_1_32
KINDS = ["TreeEnsembleRegressor", "TreeEnsembleClassifier"]


def forest_and_rows(kind):
    rng = np.random.default_rng(1)
    is_classifier = kind == "TreeEnsembleClassifier"
    attributes = random_forest(
        rng,
        lambda: [(target, rng.normal()) for target in range(3)],
        trees=9,
        columns=40,
        prefix="class" if is_classifier else "target",
    )
    attributes |= {"classlabels_int64s": [9, -2, 2**40]} if is_classifier else {"n_targets": 3}
    rows = awkward_rows(rng, 1500, columns=45)
    return attributes, np.where(rng.random(rows.shape) < 0.6, np.float32(0), rows)


def extended_model(op_type, attributes, dtype=np.float32):
    modes = ",".join(attributes["nodes_modes"]).replace("BRANCH_", "").replace("LEAF", "F")
    return tree_model(op_type, attributes | {"nodes_modes": modes}, dtype, EXTENDED)


def sparse_session(model):
    model = rewritten(model)
    names = ["offsets", "columns", "values", "shape"]
    del model.graph.input[:]
    for name in names:
        kind = TensorProto.FLOAT if name == "values" else TensorProto.INT64
        model.graph.input.append(helper.make_tensor_value_info(name, kind, None))
    graph = Graph(model, model.graph)
    feed_sparse_rows(graph, graph.nodes()[0], names)
    session = stock_session_with_kernels(model, threads=2)

    def run(offsets, columns, values, shape):
        arrays = [np.int64(offsets), np.int64(columns), np.float32(values), np.int64(shape)]
        return session.run(None, dict(zip(names, arrays, strict=True)))

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_an_absent_entry_of_sparse_rows_is_zero(kind):
    attributes, rows = forest_and_rows(kind)
    model, csr = tree_model(kind, attributes), scipy.sparse.csr_array(rows)
    actual = sparse_session(model)(csr.indptr, csr.indices, csr.data, csr.shape)
    assert_same_answers(actual, stock_session(model).run(None, {"X": rows}))


def test_sparse_rows_may_be_wider_than_memory_and_are_checked():
    far = 2 * 10**9
    run = sparse_session(tree_model("TreeEnsembleRegressor", stump(nodes_featureids=[far, 0, 0])))
    assert run([0, 1, 2], [5, far], [1, 1], [2, 2**40])[0].tolist() == [[1], [2]]
    with pytest.raises(Exception, match="offsets of sparse row"):
        run([0, 3, 2], [5, far], [1, 1], [2, 2**40])
    with pytest.raises(Exception, match="columns of sparse row 1 must increase"):
        run([0, 1, 2], [5, -1], [1, 1], [2, 2**40])


def test_very_wide_dense_rows():
    model = tree_model("TreeEnsembleRegressor", stump(nodes_featureids=[400_000, 0, 0]))
    rows = np.zeros((2, 400_001), np.float32)
    rows[1, -1] = 1
    assert accelerated_session(model).run(None, {"X": rows})[0].tolist() == [[1], [2]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extended_operator_keeps_the_type_of_its_input(kind, dtype):
    attributes, rows = forest_and_rows(kind)
    feeds = {"X": rows.astype(dtype)}
    *labels, scores = stock_session(tree_model(kind, attributes, dtype)).run(None, feeds)
    weights = next(name for name in attributes if name.endswith("_weights"))
    attributes[f"{weights}_as_tensor"] = numpy_helper.from_array(
        np.float32(attributes.pop(weights)).astype(dtype)
    )
    model = extended_model(kind, attributes | {"parallel_tree_N": 0, "use_node3": 1}, dtype)
    actual = stock_session_with_kernels(model).run(None, feeds)
    assert_same_answers(actual, [*labels, scores.astype(dtype)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_empty", [False, True])
def test_an_absent_entry_of_the_extended_encoding_is_missing(kind, is_empty):
    attributes, rows = forest_and_rows(kind)
    rows = np.zeros_like(rows) if is_empty else rows
    model = extended_model(f"{kind}Sparse", attributes)
    model.graph.node[0].input[0] = "encoded"
    model.graph.node.insert(
        0, helper.make_node("DenseToSparse", ["X"], ["encoded"], domain=EXTENDED)
    )
    missing = np.where(rows == 0, np.float32(np.nan), rows)
    expected = stock_session(tree_model(kind, attributes)).run(None, {"X": missing})
    assert_same_answers(stock_session_with_kernels(model).run(None, {"X": rows}), expected)


def test_modes_as_a_list_are_joined_for_the_extended_operator():
    model = tree_model("TreeEnsembleRegressor", stump(), domain=EXTENDED)
    assert ortcy.OrtSession(model).run([np.float32([[0], [1]])])[0].tolist() == [[1], [2]]
