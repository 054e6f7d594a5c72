"""Forests made from the training libraries' arrays, and programs that sum them."""

import json
from dataclasses import replace

import numpy as np
from onnx import helper

import ortcy
from ortcy._compile.assembly import Assembly, Output
from ortcy._compile.builder import Builder
from ortcy._compile.instructions import Kind, Opcode, Step
from ortcy._compile.models import forest_sums
from ortcy._graph.graph import ortcy_node
from ortcy._ir.forest import MISSING_GOES_TRUE, Forest, Mode, as_floats, joined

KINDS = {np.dtype("f4"): Kind.FLOAT, np.dtype("f8"): Kind.DOUBLE}


def tree(left, right, features, thresholds, nan_goes_left, values, first_target=0, targets=None):
    """From lists by node, where a leaf's children are negative and `values` has a row a node."""
    is_leaf = np.asarray(left) < 0
    links = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1).astype(np.int32)
    weights = np.asarray(values, float).reshape(len(links), -1)[is_leaf]
    leaf_count, width = weights.shape
    return Forest(
        roots=links[:1],
        features=np.asarray(features, np.int32)[~is_leaf],
        modes=(np.asarray(nan_goes_left, np.int8) * MISSING_GOES_TRUE)[~is_leaf],
        thresholds=np.asarray(thresholds, float)[~is_leaf],
        true_children=links[np.asarray(left)[~is_leaf]],
        false_children=links[np.asarray(right)[~is_leaf]],
        leaf_offsets=np.arange(0, weights.size + 1, width, dtype=np.int32),
        leaf_targets=np.tile(np.arange(width, dtype=np.int16) + first_target, leaf_count),
        leaf_weights=weights.ravel(),
        target_count=targets or width,
    )


def constant(values):
    return tree([-1], [-1], [0], [0], [0], [values])


def summed(trees):
    return joined(trees, side_by_side=False)


def _sklearn_tree(fitted, factor=1.0, *targets):
    nodes = fitted.tree_
    links = nodes.children_left, nodes.children_right
    tests = nodes.feature, nodes.threshold, nodes.missing_go_to_left
    return tree(*links, *tests, nodes.value * factor, *targets)


def _over_floats(forest):
    return replace(forest, thresholds=as_floats(forest.thresholds, Mode.LEQ))


def of_random_forest(model):
    return _over_floats(summed([_sklearn_tree(fitted) for fitted in model.estimators_]))


def of_gradient_boosting(model):
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    trees = [
        _sklearn_tree(fitted, model.learning_rate, target, len(start))
        for stage in model.estimators_
        for target, fitted in enumerate(stage)
    ]
    return _over_floats(summed([constant(start), *trees]))


def of_histogram_boosting(model):
    start = model._baseline_prediction[0]
    trees = [constant(start)]
    for stage in model._predictors:
        for target, nodes in enumerate(predictor.nodes for predictor in stage):
            links = (
                np.where(nodes["is_leaf"], -1, nodes[n].astype(int)) for n in ("left", "right")
            )
            names = "feature_idx", "num_threshold", "missing_go_to_left", "value"
            trees.append(tree(*links, *(nodes[name] for name in names), target, len(start)))
    return summed(trees)


def of_lightgbm(booster):
    """Of a model without categories."""
    dump = booster.dump_model()
    targets, trees = dump["num_tree_per_iteration"], []
    for index, info in enumerate(dump["tree_info"]):
        nodes, rows = [info["tree_structure"]], []
        for node in nodes:
            if "leaf_value" in node:
                rows.append((-1, -1, 0, 0, 0, node["leaf_value"]))
                continue
            threshold = node["threshold"]
            goes_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
            rows.append(
                (len(nodes), len(nodes) + 1, node["split_feature"], threshold, goes_left, 0)
            )
            nodes += [node["left_child"], node["right_child"]]
        trees.append(tree(*zip(*rows, strict=True), index % targets, targets))
    return summed(trees)


def of_catboost(model, folder):
    """Of a model without categories, and before its scale and bias."""
    model.save_model(str(folder / "model.json"), format="json")
    trees = []
    for stored in json.loads((folder / "model.json").read_text())["oblivious_trees"]:
        splits = stored["splits"][::-1]
        leaf_count = 2 ** len(splits)
        values = np.reshape(stored["leaf_values"], (leaf_count, -1))
        levels = [splits[int(np.log2(node))] for node in range(1, leaf_count)]
        tests = [[split[name] for split in levels] for name in ("float_feature_index", "border")]
        left = np.r_[np.arange(1, 2 * leaf_count - 1, 2), [-1] * leaf_count]
        tests = [np.r_[test, [0] * leaf_count] for test in tests]
        trees.append(tree(left, left + 1, *tests, left >= 0, np.r_[values[1:], values]))
    forest = summed(trees)
    return replace(forest, thresholds=forest.thresholds.astype(np.float32))


def sums_model(forests, dtype, width, may_narrow=True, **options):
    """A program with an output for each forest, which casts its input to the thresholds' dtype."""
    builder, dtype = Builder(2**30), np.dtype(dtype)
    load = Step(Opcode.LOAD, KINDS[dtype], 0, np.empty((width, 0), np.int64), width, source="x")
    columns = builder.add(load)
    outputs = []
    for forest in forests:
        features = builder.cast(columns, KINDS[forest.thresholds.dtype])
        sums = forest_sums(builder, forest, features, may_narrow)
        outputs.append(Output(sums, [-1, forest.target_count]))
    element = helper.np_dtype_to_tensor_dtype
    declared = [
        helper.make_tensor_value_info(f"y{index}", element(forest.leaf_weights.dtype), None)
        for index, forest in enumerate(forests)
    ]
    node = ortcy_node(
        "RowProgram",
        ["x"],
        [value.name for value in declared],
        "sums",
        input_types=[element(dtype)],
        input_widths=[width],
        **Assembly(builder, outputs, [], **options).attributes(["x"]),
    )
    rows = helper.make_tensor_value_info("x", element(dtype), [None, width])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.ortcy", 1)]
    graph = helper.make_graph([node], "sums", [rows], declared)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def sums_session(*arguments, **options):
    return ortcy.OrtSession(sums_model(*arguments, **options).SerializeToString())
