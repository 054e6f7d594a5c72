"""Predictor on ONNX models that other converters made."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from booster_data import assert_close, classes, customers, numbers
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from small_models import parse

import ortcy

X, Y = numbers(gaps=0)
X = X.astype(np.float32)


def test_a_classifier_of_columns():
    frame = customers()[0].dropna()[["net income", "city"]].astype({"city": object})
    columns = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["net income"]))
    labels = np.array(list("abc"))[classes(Y[: len(frame)], 3)]
    estimator = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    predictor = ortcy.Predictor(to_onnx(estimator, frame[:1]))
    assert predictor.classes_.tolist() == list("abc")
    assert predictor.feature_names_in_.tolist() == ["net_income", "city"]
    assert predictor.n_features_in_ == 2
    wider = frame.assign(id=1)[["id", "city", "net income"]]
    for given in (wider, wider.to_dict("records"), wider.to_dict("list"), frame.to_numpy()):
        assert_close(predictor.predict_proba(given), estimator.predict_proba(frame))
        assert_close(predictor.predict(given), estimator.predict(frame))
    assert_close(predictor.predict(wider.to_dict("records")[0]), estimator.predict(frame[:1]))
    with pytest.raises(ortcy.InputError, match=r"lacks the columns \['city'\]"):
        predictor.predict({"net income": 1.0})


def test_a_regressor_of_a_matrix():
    estimator = Ridge().fit(X, Y)
    predictor = ortcy.Predictor(to_onnx(estimator, X[:1], target_opset=18))
    for given in (X, X.tolist()):
        assert_close(predictor.predict(given), estimator.predict(X))
    assert predictor.n_features_in_ == 4
    assert not any(
        hasattr(predictor, n) for n in ("predict_proba", "classes_", "feature_names_in_")
    )


def test_scores_answer_decision_function():
    estimator = IsolationForest(n_estimators=3, random_state=0).fit(X)
    predictor = ortcy.Predictor(to_onnx(estimator, X[:1], target_opset={"": 18, "ai.onnx.ml": 3}))
    assert_close(predictor.predict(X), estimator.predict(X))
    assert_close(predictor.decision_function(X), estimator.decision_function(X))


def test_a_second_output_of_skl2onnx_is_not_the_prediction():
    estimator = BayesianRidge().fit(X, Y)
    export = to_onnx(estimator, X[:1], options={"return_std": True}, target_opset=18)
    assert_close(ortcy.Predictor(export).predict(X), estimator.predict(X))
    forest = RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, Y)
    export = to_onnx(forest, X[:1], options={"decision_leaf": True}, target_opset=18)
    assert_close(ortcy.Predictor(export).predict(X), forest.predict(X))


def column_pipeline(label, trainer, answers):
    """As ML.NET writes one: each column is an output, and the answers come last."""
    columns = f"float[N, 1] a, float[N, 1] b, {label}[N, 1] Label"
    outputs = {"a": "float[N, 1]", "Key": "int64[N, 1]", "Features": "float[N, 2]"} | answers
    encoder = 'ai.onnx.ml.LabelEncoder<keys_strings = ["x", "y"], values_int64s = [1, 2]>'
    return parse(f"""g ({columns})
        => ({", ".join(f'{kind} "{name}.output"' for name, kind in outputs.items())})
        <int64[1] axis = {{1}}, int64[1] one = {{1}}> {{
        Key = {encoder if label == "string" else "Cast<to = 7>"}(Label)
        joined = Concat<axis = 1>(a, b)
        Features = ai.onnx.ml.Scaler<offset = [0.0], scale = [2.0]>(joined)
        {trainer}
        {" ".join(f'"{name}.output" = Identity({name})' for name in outputs)} }}""")


LINEAR = "Score = ai.onnx.ml.LinearRegressor<coefficients = [1.0, -2.0]>(Features)"
ROWS = X[:40, :2]
MARGINS = 2 * (ROWS[:, 0] - 2 * ROWS[:, 1])
SOFTMAX = softmax(2 * np.c_[ROWS, -ROWS.sum(axis=1) + 0.005], axis=1)
PIPELINES = {
    "regressor": (column_pipeline("float", LINEAR, {"Score": "float[N, 1]"}), {"predict": MARGINS}),
    "binary": (
        column_pipeline(
            "bool",
            f"""{LINEAR} Probability = Sigmoid(Score)
            step = ai.onnx.ml.Binarizer<threshold = 0.01>(Score)
            PredictedLabel = Cast<to = 9>(step)""",
            {"Score": "float[N, 1]", "PredictedLabel": "bool[N, 1]", "Probability": "float[N, 1]"},
        ),
        {
            "predict": MARGINS > 0.01,
            "decision_function": MARGINS,
            "predict_proba": expit(MARGINS)[:, None],
        },
    ),
    "multiclass": (
        column_pipeline(
            "string",
            """best, Score = ai.onnx.ml.LinearClassifier<classlabels_ints = [0, 1, 2],
                coefficients = [1.0, 0.0, 0.0, 1.0, -1.0, -1.0], intercepts = [0.0, 0.0, 0.01],
                post_transform = "SOFTMAX">(Features)
            column = Unsqueeze(best, axis)
            key = Add(column, one)
            PredictedLabel = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2, 3],
                values_floats = [0.5, 1.5, 2.5]>(key)""",
            {"Score": "float[N, 3]", "PredictedLabel": "float[N, 1]"},
        ),
        {"predict": SOFTMAX.argmax(axis=1) + 0.5, "predict_proba": SOFTMAX},
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("prepare", [lambda model: model, ortcy.accelerate], ids=["plain", "fast"])
def test_copies_and_features_are_no_answers(name, prepare):
    model, expected = PIPELINES[name]
    original = ortcy.Predictor(prepare(model))
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    forms = (frame, frame.assign(Label=None), frame.to_dict("records"), dict(frame), ROWS)
    for predictor in (original, pickle.loads(pickle.dumps(original))):
        assert predictor.feature_names_in_.tolist() == ["a", "b"]
        for method, answers in expected.items():
            for data in forms:
                assert_close(getattr(predictor, method)(data), answers)
            assert_close(getattr(predictor, method)(frame.to_dict("records")[0]), answers[:1])


def test_a_matrix_beside_an_unneeded_label():
    predictor = ortcy.Predictor(
        parse(f"""g (float[N, 1] Target, float[N, 2] Features)
        => (float[N, 1] t, float[N, 2] f, float[N, 1] Score)
        {{ t = Identity(Target) f = Identity(Features) {LINEAR} }}""")
    )
    assert predictor.n_features_in_ == 2
    for data in (ROWS, ROWS.tolist(), pd.DataFrame(ROWS), {"Features": ROWS, "Target": None}):
        assert_close(predictor.predict(data), MARGINS / 2)
    assert_close(predictor.predict(ROWS[0]), MARGINS[:1] / 2)


def test_columns_of_any_type():
    model = parse("""g (uint32[N] a, bool[N] b, float16[N] c) => (float[N] y) {
        p = Cast<to = 1>(a) q = Cast<to = 1>(b) r = Cast<to = 1>(c) y = Sum(p, q, r) }""")
    predict, record = ortcy.Predictor(model).predict, {"c": 0.5, "b": True, "a": 3}
    for data in (record, [record], pd.DataFrame([record]), [[3, 1, 0.5]]):
        assert predict(data).tolist() == [4.5]
    with pytest.raises(ortcy.InputError, match="row 1, column 'a': -1"):
        predict([record, record | {"a": -1}])


def test_inputs_whose_rows_have_different_names():
    model = parse("g (float[N] a, float[M] b) => (float[N] y) { y = Sub(a, b) }")
    for data in ({"a": [5, 6], "b": [1]}, [[5, 1], [6, 1]], np.array([[5, 1], [6, 1]])):
        assert ortcy.Predictor(model).predict(data).tolist() == [4, 5]


def test_an_input_that_only_a_subgraph_reads_is_needed():
    model = parse("""g (float[N] a, float[N] b) => (float[N] y) <bool yes = {1}> {
        y = If(yes) <then_branch = t () => (float[N] sum) { sum = Add(a, b) },
            else_branch = e () => (float[N] same) { same = Identity(a) }> }""")
    assert ortcy.Predictor(model).predict({"a": 1, "b": 2}).tolist() == [3]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("p = Neg(x) q = Abs(x)", r"any of the outputs \['p', 'q'\]"),
        ("p = Identity(x) q = Flatten(x)", r"outputs \['p', 'q'\] only copy"),
    ],
)
def test_unclear_outputs_are_named(body, cause):
    model = parse(f"g (float[N, 2] x) => (float[N, 2] p, float[N, 2] q) {{ {body} }}")
    with pytest.raises(ortcy.ModelError, match=cause):
        ortcy.Predictor(model)


def test_the_command_line_needs_no_label_column():
    model = Path(__file__).with_name("roles_1.onnx")
    command = [sys.executable, "-m", "ortcy", "predict", model, "-", "--from", "csv"]
    done = subprocess.run(command, input="b,a\n0,1\n", capture_output=True, text=True, check=True)
    assert done.stdout.startswith("prediction,probability\ntrue,0.8807")


def test_a_stored_export_opens_without_onnx():
    """The file is the accelerated binary classifier of PIPELINES, with roles in format 1."""
    path = Path(__file__).with_name("roles_1.onnx")
    code = f"""import ortcy, sys
assert ortcy.Predictor({str(path)!r}).predict([[1, 0], [0, 1]]).tolist() == [True, False]
assert "onnx" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
