"""What is fused, what is left alone, and what `explain()` says of it."""

import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest
from pipeline_models import export, fitted, forest, logistic, on_frame
from sklearn.decomposition import PCA
from sklearn.preprocessing import Normalizer, StandardScaler
from stock import RELEASE, stock_session
from tree_models import assert_same_answers, op_types

import ortcy
from ortcy._rewrite import rewrite

X = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
SCALE = "ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]>"


def parsed(text):
    opsets = '"" : 18, "ai.onnx.ml" : 3'
    head = f"<ir_version: 8, opset_import: [{opsets}]>"
    return onnx.parser.parse_model(head + text.replace("SCALE", SCALE))


def check(model, feeds):
    """Returns the rewritten model's operators, and the reasons for those that were left."""
    session = ortcy.OrtSession(model)
    assert_same_answers(session.run(feeds), stock_session(model).run(None, feeds), atol=2e-6)
    left = {r.op_type: r.reason for r in session.explain() if not r.accelerated}
    return op_types(ortcy.accelerate(model)), left


def test_explain_lists_what_was_fused():
    (report,) = ortcy.OrtSession(on_frame("one_hot_linear")[0]).explain()
    assert (report.op_type, report.accelerated) == ("RowProgram", True)
    assert "3 OneHotEncoder" in report.reason
    assert "LinearClassifier" in report.reason


def test_an_unknown_node_ends_a_program_and_another_follows():
    model = parsed("""g (float[N, 4] x) => (float[N, 8] y) {
        scaled = SCALE (x)
        whole = Atan (scaled)
        again = SCALE (whole)
        y = Concat <axis = 1> (again, scaled)
    }""")
    nodes, left = check(model, {"x": X})
    assert nodes == ["RowProgram", "Atan", "RowProgram"]
    assert left == {"Atan": "not fused: no program does this operator"}


def test_a_node_that_only_a_program_reads_is_kept():
    model = parsed("""g (float[N, 4] x) => (float[N, 4] y) {
        whole = Atan (x)
        size = Abs (whole)
        scaled = SCALE (size)
        y = SCALE (scaled)
    }""")
    assert check(model, {"x": X})[0] == ["Atan", "RowProgram"]
    pipeline = fitted([Normalizer(), forest()], X.astype(float), X[:, 0] > 0)
    check(export(pipeline, {"X": X.astype(float)}), {"X": X.astype(float)})


def test_a_product_before_trees_stays_with_onnxruntime():
    pipeline = fitted([StandardScaler(), PCA(3), forest()], X, X[:, 0] > 0)
    nodes, left = check(export(pipeline, {"X": X}), {"X": X})
    assert nodes == ["RowProgram", "MatMul", "TreeClassifier"]
    assert "onnxruntime's own rounding" in left["MatMul"]


def test_inputs_that_no_concat_joins_may_broadcast():
    model = parsed("""g (float[N, 4] x, float[N, 4] z) => (float[N, 4] y) {
        a = SCALE (x)
        b = SCALE (z)
        y = Add (a, b)
    }""")
    assert "may differ in their rows" in check(model, {"x": X, "z": X[:1]})[1]["Add"]


def test_joined_inputs_must_have_equal_rows():
    model, feeds = on_frame("one_hot_linear")
    with pytest.raises(ortcy.OrtError, match=r"has 3 rows, but input \d has 600"):
        ortcy.OrtSession(model).run(feeds | {"plan": feeds["plan"][:3]})


@pytest.mark.parametrize(
    "last",
    [
        "y = ReduceSum (a, zero)",
        "y = Softmax <axis = 0> (a)",
        "y = Concat <axis = 0> (a, a)",
        "y = Gather (a, zero)",
        "y = Slice (a, zero, pair, zero)",
        "y = Reshape (a, two_rows)",
        "t = Transpose (a)  y = MatMul (t, a)",
        "t = Transpose (a)  y = Flatten <axis = 0> (t)",
        "s = Shape (a)  c = Cast <to = 1> (s)  n = Gather (c, zero)  y = Div (a, n)",
    ],
)
def test_work_across_rows_is_left_alone(last):
    model = parsed(f"""g (float[N, 4] x) => (float[] y)
        <int64[1] zero = {{0}}, int64[1] pair = {{2}}, int64[2] two_rows = {{2, -1}}> {{
        a = SCALE (x)
        {last}
    }}""")
    nodes, _ = check(model, {"x": X[:6]})
    assert nodes[0] == "RowProgram"
    assert nodes[-1] != "RowProgram"


def test_a_fixed_batch_size():
    model = parsed("""g (float[1, 4] x, float[1, 4] z) => (float[1, 2, 2] y)
        <int64[3] shape = {1, 2, 2}> {
        a = SCALE (x)
        b = Add (a, z)
        y = Reshape (b, shape)
    }""")
    assert check(model, {"x": X[:1], "z": X[1:2]}) == (["RowProgram"], {})


def test_an_input_of_unknown_width():
    model = parsed("g (float[N, M] x) => (float[N, M] y) { y = SCALE (x) }")
    nodes, left = check(model, {"x": X})
    assert nodes == ["Scaler"]
    assert "the width of 'x'" in left["Scaler"]


def test_an_initializer_that_can_be_overridden_is_not_folded():
    model = parsed("""g (float[N, 4] x, float[4] shift) => (float[N, 4] y)
        <float[4] shift = {1, 2, 3, 4}> {
        a = SCALE (x)
        y = Add (a, shift)
    }""")
    check(model, {"x": X, "shift": X[0]})


def test_text_that_passes_through_and_an_input_that_nothing_reads():
    model = parsed("""g (string[N, 1] a, string[N, 1] b, double[N] idle)
        => (string[N, 2] both, float[N, 2, 2] y) {
        both = Concat <axis = 1> (a, b)
        y = ai.onnx.ml.OneHotEncoder <cats_strings = ["u", "v"]> (both)
    }""")
    words = np.array([["u"], ["v"], ["w"]], object)
    nodes, _ = check(model, {"a": words, "b": words[::-1].copy(), "idle": np.zeros(7)})
    assert sorted(nodes) == ["Concat", "RowProgram"]


def test_imputed_text():
    model = parsed("""g (string[N, 1] x) => (float[N, 1, 3] y) <string[1] fill = {"v"}> {
        gap = ai.onnx.ml.LabelEncoder <keys_strings = ["", "?"], values_int64s = [1, 1],
                                       default_int64 = 0> (x)
        is_gap = Cast <to = 9> (gap)
        full = Where (is_gap, fill, x)
        y = ai.onnx.ml.OneHotEncoder <cats_strings = ["u", "v", "?"]> (full)
    }""")
    words = np.array([["u"], ["v"], ["w"], [""], ["?"]], object)
    assert check(model, {"x": words}) == (["RowProgram"], {})


@pytest.mark.parametrize(
    ("node", "good", "bad", "cause"),
    [
        (
            "ai.onnx.ml.OneHotEncoder <cats_int64s = [1, 2], zeros = 0> (x)",
            2,
            3,
            "unknown category",
        ),
        ("ai.onnx.ml.Binarizer (x)", 2, np.nan, "NaN"),
        ("Gather (table, index)", -3, 3, "outside its 3 entries"),
        ("ai.onnx.ml.ArrayFeatureExtractor (table, index)", 2, -1, "outside its 3 entries"),
    ],
)
def test_what_onnxruntime_refuses_at_a_run_is_refused(node, good, bad, cause):
    model = parsed(
        f"""g (float[N, 1] x) => (float[] y) <float[3] table = {{5, 6, 7}}> {{
        index = Cast <to = 7> (x)
        y = {node}
    }}"""
    )
    rows = np.full((40, 1), good, np.float32)
    assert check(model, {"x": rows})[0] == ["RowProgram"]
    rows[33] = bad
    if RELEASE >= (1, 32):  # older ones read before the table
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            stock_session(model).run(None, {"x": rows})
    with pytest.raises(ortcy.OrtError, match=f"node 'y' .*{cause}"):
        ortcy.OrtSession(ortcy.accelerate(model)).run(rows)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("scores", [1, 2])
def test_the_corners_of_linear_models(transform, scores):
    if RELEASE < (1, 32) and (transform, scores) == ("LOGISTIC", 1):
        pytest.skip("older runtimes skip the transform of one score")
    numbers = f"coefficients = {X[0, : 2 * scores].tolist()}, intercepts = {[0.0] * scores}"
    model = parsed(f"""g (float[N, 2] x) => (string[] label, float[] p, float[] y) {{
        label, p = ai.onnx.ml.LinearClassifier
            <{numbers}, classlabels_strings = ["no", "yes"], post_transform = "{transform}"> (x)
        y = ai.onnx.ml.LinearRegressor
            <{numbers}, targets = {scores}, post_transform = "{transform}"> (x)
    }}""")
    rows = np.r_[X[:, :2], np.float32([[0, 0], [np.nan, 1]])]
    assert check(model, {"x": rows}) == (["RowProgram"], {})


def test_wide_cheap_nodes_are_left_alone():
    model = parsed("g (float[N, 500] x) => (float[N, 500] y) { y = Softmax (x) }")
    (report,) = rewrite(model)
    assert op_types(model) == ["Softmax"]
    assert "onnxruntime is as fast" in report.reason


def test_a_neural_network_is_not_parsed(tmp_path):
    """Many converters import ai.onnx.ml without using it."""
    model = parsed("g (float[N, 4] x) => (float[N, 4] y) { a = Relu (x)  y = Sigmoid (a) }")
    onnx.save(model, tmp_path / "network.onnx")
    script = "import sys, ortcy; ortcy.OrtSession(sys.argv[1]); assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path / "network.onnx"], check=True)


def test_zipmap_classes_and_declared_shapes_are_kept():
    pipeline = fitted([StandardScaler(), logistic()], X, np.where(X[:, 0] > 0, "up", "down"))
    model = export(pipeline, {"X": X}, zipmap=True)
    assert "LinearClassifier" not in check(model, {"X": X})[0]
    for session in (ortcy.OrtSession(model), ortcy.OrtSession(ortcy.accelerate(model))):
        assert session.classes_.tolist() == ["down", "up"]
        described = [
            [(o.name, o.type, o.shape) for o in s.get_outputs()]
            for s in (session, stock_session(model))
        ]
        assert described[0] == described[1]


def test_a_second_rewrite_changes_nothing():
    fused = ortcy.accelerate(on_frame("one_hot_forest")[0])
    assert ortcy.accelerate(fused) == fused
