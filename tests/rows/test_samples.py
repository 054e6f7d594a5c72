"""Support vector machines, neighbours and Gaussian processes, against onnxruntime."""

import numpy as np
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn import neighbors, svm
from sklearn.base import is_classifier
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn_data import fitted, name_of
from stock import IS_X86, RELEASE, stock_session, stock_session_with_kernels

import ortcy
from ortcy._export import bodies

rng = np.random.default_rng(0)
X, NEW = np.split(rng.normal(size=(370, 5)).astype(np.float32), [300])
Y = np.sin(X[:, 0] * 2) + X[:, 1] * X[:, 2]
GRADES = np.digitize(Y, [-0.7, 0, 0.7])


def exported(estimator, y, dtype="f4", **options):
    estimator = fitted(estimator, X.astype(dtype), y)
    options |= {"zipmap": False} if is_classifier(estimator) else {}
    opsets = {"": 18, "ai.onnx.ml": 3, "com.microsoft": 1}
    return estimator, to_onnx(estimator, X[:1].astype(dtype), options=options, target_opset=opsets)


def assert_fused_and_same(model, x, tolerance=3e-5):
    stored = ortcy.accelerate(model)
    assert [n.op_type for n in stored.graph.node] == ["RowProgram"], ortcy.OrtSession(
        model
    ).explain()
    session, expected = ortcy.OrtSession(model), stock_session(model).run(None, {"X": x})
    ours = session.run([x])
    for got, wanted in zip(ours, expected, strict=True):
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted)
    alone = [np.concatenate(p) for p in zip(*(session.run([r[None]]) for r in x), strict=True)]
    for other in (alone, stock_session_with_kernels(stored, threads=2).run(None, {"X": x})):
        for got, wanted in zip(other, ours, strict=True):
            np.testing.assert_array_equal(got, wanted)
    return ours


KERNELS = ("rbf", "linear", "poly", "sigmoid")
MACHINES = [
    *((svm.SVR(kernel=kernel, coef0=0.3), Y) for kernel in KERNELS),
    *((svm.SVC(kernel=kernel), GRADES) for kernel in KERNELS),
    (svm.SVR(gamma=30), Y),
    (svm.SVC(), np.where(Y > 0, "up", "down")),
    (svm.SVC(probability=True, random_state=0), Y > 0),
    (make_pipeline(StandardScaler(), svm.NuSVC(probability=True, random_state=0)), GRADES),
    (svm.OneClassSVM(), None),
]


def tolerance_for(estimator):
    """The coupling of classes stops at a threshold, so other rounding may add a sweep."""
    return 5e-3 if estimator is MACHINES[-2][0] and not IS_X86 else 1e-4


@pytest.mark.parametrize(("estimator", "y"), MACHINES, ids=[name_of(e) for e, _ in MACHINES])
def test_support_vector_machines(estimator, y):
    assert_fused_and_same(exported(estimator, y)[1], NEW, tolerance_for(estimator))


@pytest.mark.parametrize("changes", [{"one_class": 1}, {"post_transform": "LOGISTIC"}], ids=str)
def test_attributes_that_exports_leave_alone(changes):
    for estimator, y in (MACHINES[0], MACHINES[-2]):
        model = exported(estimator, y)[1]
        (node,) = (node for node in model.graph.node if node.op_type.startswith("SVM"))
        if "one_class" not in changes or node.op_type == "SVMRegressor":
            kept = [held for held in node.attribute if held.name not in changes]
            del node.attribute[:]
            node.attribute.extend([*kept, *(helper.make_attribute(*c) for c in changes.items())])
            assert_fused_and_same(model, NEW, tolerance_for(estimator))


def test_rows_that_are_not_finite(isa):
    x = NEW[:4].copy()
    x[0, 1], x[1, 0], x[2, 2] = np.nan, np.inf, 1e30
    assert_fused_and_same(exported(*MACHINES[0])[1], x)


NEIGHBOURS = [
    (neighbors.KNeighborsClassifier(), GRADES, {}),
    (neighbors.KNeighborsClassifier(40, weights="distance"), GRADES, {"optim": "cdist"}),
    *((neighbors.KNeighborsRegressor(p=p), Y, {}) for p in (1, 2, 3)),
    (neighbors.KNeighborsRegressor(metric="cosine"), np.c_[Y, Y * Y], {}),
    (neighbors.LocalOutlierFactor(novelty=True), None, {}),
    (neighbors.LocalOutlierFactor(novelty=True), None, {"optim": "cdist"}),
    (GaussianProcessRegressor(2 * kernels.RBF(), alpha=0.5, optimizer=None), Y, {}),
    (GaussianProcessRegressor(kernels.RationalQuadratic(), alpha=0.5, optimizer=None), Y, {}),
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("case", NEIGHBOURS, ids=lambda case: f"{name_of(case[0])}{case[2]}")
def test_neighbours_and_processes(case, dtype):
    assert_fused_and_same(exported(*case[:2], dtype, **case[2])[1], NEW.astype(dtype))


@pytest.mark.parametrize(
    "estimator",
    [
        neighbors.RadiusNeighborsRegressor(2.5, weights="distance"),
        neighbors.RadiusNeighborsClassifier(2.5),
    ],
    ids=name_of,
)
def test_radius_neighbours_answer_as_scikit_learn(estimator):
    """Recent onnxruntime refuses these exports, for they take the index -1."""
    estimator, model = exported(estimator, GRADES if is_classifier(estimator) else Y)
    expected = getattr(estimator, "predict_proba", estimator.predict)(NEW)
    ours = ortcy.OrtSession(model).run([NEW])[-1]
    np.testing.assert_allclose(ours.reshape(expected.shape), expected, atol=1e-5)


def test_the_classifier_of_a_gaussian_process_loads():
    estimator, model = exported(GaussianProcessClassifier(optimizer=None), Y > 0)
    labels, probabilities = ortcy.OrtSession(model).run([NEW])
    np.testing.assert_array_equal(labels.ravel(), estimator.predict(NEW))
    np.testing.assert_allclose(probabilities, estimator.predict_proba(NEW), atol=2e-3)


def search(samples, count, measure):
    element = helper.np_dtype_to_tensor_dtype(samples.dtype)
    body = (
        onnx.parser.parse_graph(f"g () => () {{{bodies.measure(measure, samples.dtype)}}}")
        .node[0]
        .attribute[1]
        .g
    )
    nodes = [
        helper.make_node("Scan", ["X", "samples"], ["same", "a"], body=body, num_scan_inputs=1),
        helper.make_node("Transpose", ["a"], ["b"]),
        helper.make_node("Sqrt", ["b"], ["c"]),
        helper.make_node("TopK", ["c", "k"], ["near", "places"], largest=0),
    ]
    ports = [("X", element, [None, samples.shape[1]]), ("near", element, None)]
    x, *outputs = (
        helper.make_tensor_value_info(*p) for p in (*ports, ("places", TensorProto.INT64, None))
    )
    constants = [
        numpy_helper.from_array(samples, "samples"),
        numpy_helper.from_array(np.array([count]), "k"),
    ]
    graph = helper.make_graph(nodes, "search", [x], outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


@pytest.mark.skipif(RELEASE < (1, 32) or not IS_X86, reason="others round the sums differently")
@settings(max_examples=30)
@given(
    st.sampled_from([1, 70, 300, 4500]),
    st.integers(1, 24),
    st.sampled_from([1, 5, 32, 33]),
    st.sampled_from([(0, 1), (1e4, 1), (0, 1e-25), (0, 1e17), (3e6, 10)]),
    st.sampled_from(["f4", "f8"]),
    st.sampled_from(["squares", "squares", "magnitudes", "largest"]),
)
def test_ties_and_offsets_leave_the_same_neighbours(size, width, count, scaling, dtype, measure):
    rng, (offset, scale) = np.random.default_rng(size + width), scaling
    points = (rng.normal(size=(size + 14, width)).round(1) * scale + offset).astype(dtype)
    points[3::50] *= 30
    model = search(points[:size], min(count, size), measure)
    assert_fused_and_same(model, np.vstack([points[size:], points[:1]]), tolerance=0)


@pytest.mark.parametrize(
    "case", [MACHINES[0], MACHINES[-2], NEIGHBOURS[-2], NEIGHBOURS[4]], ids=range(4)
)
def test_every_instruction_set_gives_the_same_bits(case, isa, monkeypatch):
    model = exported(*case[:2])[1]
    ours = ortcy.OrtSession(model).run([NEW])[-1]
    monkeypatch.setenv("ORTCY_ISA", "portable")
    np.testing.assert_array_equal(ours, ortcy.OrtSession(model).run([NEW])[-1])
