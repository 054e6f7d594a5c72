import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stock import stock_session
from tree_models import (
    CASES,
    accelerated_session,
    assert_same_answers,
    load_case,
    op_types,
    rewritten,
    stump,
    tree_model,
)

import ortcy

OPSETS = {"": 18, "ai.onnx.ml": 3}  # which the oldest supported onnxruntime loads
RNG = np.random.default_rng(0)
X = RNG.normal(size=(2200, 6)).astype(np.float32)
TRAIN, ROWS = X[:200], X[200:]
Y = TRAIN[:, 0] * TRAIN[:, 1] + RNG.normal(size=200)
TARGETS = {"real": Y, "two": (Y > 0) * 5 + 3, "words": np.array(list("abc"))[Y.astype(int) % 3]}


def tree_nodes(model):
    """A RowProgram counts once for each forest in it."""
    held = [a.name for node in model.graph.node for a in node.attribute]
    forests = [name for name in held if name.startswith("forest_") and name.endswith("_roots")]
    return [op for op in op_types(model) if "Tree" in op] + forests


def export(estimator, target="real"):
    fitted = estimator.fit(TRAIN, TARGETS[target])
    return to_onnx(fitted, ROWS[:1], target_opset=OPSETS)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ensemble.IsolationForest(n_estimators=6, contamination=0.3), "real"),
        (ensemble.BaggingRegressor(max_features=0.5), "real"),
        (ensemble.BaggingClassifier(max_features=0.5), "two"),  # ten votes can tie
        (ensemble.BaggingClassifier(n_estimators=6), "words"),
        (ensemble.AdaBoostClassifier(n_estimators=8), "two"),
        (ensemble.AdaBoostClassifier(n_estimators=8), "words"),
        (ensemble.AdaBoostRegressor(n_estimators=8), "real"),
    ],
    ids=str,
)
def test_single_trees_become_one_node(estimator, target):
    model = export(make_pipeline(StandardScaler(), estimator.set_params(random_state=0)), target)
    folded = rewritten(model)
    assert len(tree_nodes(model)) > 5 and len(tree_nodes(folded)) == 1
    onnx.checker.check_model(folded)
    for rows in (ROWS, ROWS[:1]):
        expected = stock_session(model).run(None, {"X": rows})
        assert_same_answers(accelerated_session(model).run(None, {"X": rows}), expected)


@pytest.mark.parametrize(
    "estimator",
    [ensemble.BaggingRegressor(max_features=0.5), ensemble.AdaBoostRegressor()],
    ids=str,
)
def test_regressors_on_integers_become_one_node(estimator):
    train, rows = (np.int64(x * 9) + 2**25 for x in (TRAIN, ROWS))  # which floats must round
    fitted = estimator.set_params(n_estimators=4, random_state=0).fit(train, Y)
    model = to_onnx(fitted, rows[:1], target_opset=OPSETS)
    assert len(tree_nodes(model)) == 4 and len(tree_nodes(rewritten(model))) == 1
    expected = stock_session(model).run(None, {"X": rows})
    assert_same_answers(accelerated_session(model).run(None, {"X": rows}), expected)


@pytest.mark.parametrize("name", ["sk_adaboost_multi", "sk_isolation_forest"])
def test_explanation_names_the_merged_node(name):
    explanation = ortcy.OrtSession(CASES / f"{name}.onnx").explain()
    trees = [report for report in explanation if report.op_type != "RowProgram"]
    assert all(f"one of {len(trees)} trees merged into" in report.reason for report in trees)


def test_isolation_forest_is_nothing_but_one_node():
    model = rewritten(load_case("sk_isolation_forest")[0])
    assert op_types(model) == ["TreeClassifier"] and not model.graph.initializer


@pytest.mark.parametrize("kind", ["TreeEnsembleRegressor", "LabelEncoder", "Sum", "Pow", "Less"])
def test_a_value_from_the_middle_can_still_be_an_output(kind):
    model, feeds, _ = load_case("sk_isolation_forest")
    name = next(node.output[0] for node in model.graph.node if node.op_type == kind)
    model.graph.output.append(helper.make_empty_tensor_value_info(name))
    expected = stock_session(model).run(None, feeds)
    assert_same_answers(accelerated_session(model).run(None, feeds), expected)


def test_a_constant_that_varies_by_row_is_not_folded():
    model = tree_model("TreeEnsembleRegressor", stump())
    model.graph.node[0].output[0] = "leaf"
    model.graph.initializer.append(numpy_helper.from_array(np.float32([[10], [20]]), "by_row"))
    model.graph.node.append(helper.make_node("Mul", ["leaf", "by_row"], ["scaled"]))
    model.graph.node.append(helper.make_node("Sum", ["scaled", "leaf"], ["Y"]))
    (y,) = accelerated_session(model).run(None, {"X": np.float32([[1], [-1]])})
    assert y.tolist() == [[22], [21]]


@pytest.mark.parametrize("taken", ["leaf", "total"])
def test_an_unnamed_node_does_not_take_the_name_of_another(taken):
    model = tree_model("TreeEnsembleRegressor", stump())
    model.graph.node[0].name, model.graph.node[0].output[0] = "", "leaf"
    model.graph.node.append(helper.make_node("Sum", ["leaf", "leaf"], ["total"]))
    model.graph.node.append(helper.make_node("Add", ["leaf", "total"], ["Y"], taken))
    (y,) = accelerated_session(model).run(None, {"X": np.float32([[1], [-1]])})
    assert y.tolist() == [[6], [3]]
