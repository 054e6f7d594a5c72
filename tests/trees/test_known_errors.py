"""The models that onnxruntime mislabels, against what their training libraries compute."""

import pickle
import warnings

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from tree_models import (
    CASES,
    accelerated_session,
    assert_same_answers,
    load_case,
    rewritten,
    stump,
    tree_model,
)

import ortcy

WRONG = ["catboost_binary", "xgb_softprob_two", "lgb_single_leaf_binary", "sk_rf_one_class"]
FROM_LIBRARIES = sorted(path.stem for path in CASES.glob("library_*.onnx"))
SIDES = {"X": np.float32([[-1], [1]])}


def fixed_answers(name, **options):
    model, feeds, _ = load_case(name)
    return ortcy.OrtSession(model, zipmap=False, **options).run(feeds)


def raw_sums(name):
    """Each class's sum, by ONNX's reference evaluator with the trees read as a regressor."""
    model, feeds, _ = load_case(name)
    given = {a.name: helper.get_attribute_value(a) for a in model.graph.node[0].attribute}
    kept = {k.replace("class_", "target_"): v for k, v in given.items() if "labels" not in k}
    regressor = tree_model(
        "TreeEnsembleRegressor", kept | {"n_targets": 2, "post_transform": "NONE"}
    )
    return ReferenceEvaluator(regressor).run(None, {"X": next(iter(feeds.values()))})[0]


@pytest.mark.parametrize("name", WRONG)
def test_one_warning_names_the_node_and_the_way_out(name):
    for load in (ortcy.accelerate, ortcy.OrtSession):
        with pytest.warns(UserWarning, match="node '.+'.*fix_known_errors=True") as caught:
            load(CASES / f"{name}.onnx", fix_known_errors=False)
        assert len(caught) == 1 and caught[0].filename == __file__


def test_no_warning_for_a_sound_or_a_fixed_model():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for path in CASES.glob("[scxl]*.onnx"):
            ortcy.accelerate(path, fix_known_errors=path.stem in WRONG + FROM_LIBRARIES)
        catboost = load_case("catboost_binary")[0]
        next(a for a in catboost.graph.node[0].attribute if "labels" in a.name).ints[:] = [0, 1]
        ortcy.accelerate(catboost, fix_known_errors=False)


@pytest.mark.parametrize("name", WRONG)
def test_a_fix_that_comes_after_the_rewrite_is_not_dropped_in_silence(name):
    model = load_case(name)[0]
    with pytest.warns(UserWarning, match="node '.+' was stored without.*original model"):
        ortcy.accelerate(rewritten(model))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for fix in (False, True):
            stored = rewritten(model, fix_known_errors=fix)
            assert ortcy.accelerate(stored, fix_known_errors=fix) == stored


@pytest.mark.parametrize("name", FROM_LIBRARIES)
def test_fixed_model_answers_as_its_training_library(name):
    assert_same_answers(fixed_answers(name), load_case(name)[2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FROM_LIBRARIES)
def test_every_way_to_load_or_store_a_model_repairs_it(name, tmp_path):
    model, feeds, expected = load_case(name)
    models = [ortcy.accelerate(model)]
    for accelerate in (True, False):
        assert_same_answers(fixed_answers(name, accelerate=accelerate), expected)
        models.append(tmp_path / f"{accelerate}.onnx")
        ortcy.OrtSession(model, 1, accelerate=accelerate, optimized_file_path=models[-1])
    for stored in models:
        session = ortcy.OrtSession(stored, zipmap=False)
        assert_same_answers(session.run(feeds), expected)
        assert session.classes_.tolist() == ortcy.OrtSession(model).classes_.tolist()


@pytest.mark.filterwarnings("ignore:node .* wrong labels")
@pytest.mark.parametrize("accelerate", [True, False])
def test_stored_models_and_pickles_keep_their_choice(accelerate):
    model, feeds, _ = load_case("catboost_binary")
    for fix, labels in ((False, {0, 1}), (True, {3, 8})):
        with ortcy.OrtSession(model, accelerate=accelerate, fix_known_errors=fix) as session:
            copy = pickle.loads(pickle.dumps(session))
        stored = ortcy.OrtSession(rewritten(model, fix), fix_known_errors=not fix)
        assert set(copy.run(feeds)[0]) == set(stored.run(feeds)[0]) == labels


def test_a_model_in_onnxruntimes_format_is_repaired_too(tmp_path):
    model, feeds, expected = load_case("library_xgb_softprob_two")
    plain = {"accelerate": False, "fix_known_errors": False}
    with pytest.warns(UserWarning, match="wrong labels"):
        ortcy.OrtSession(model, 1, optimized_file_path=tmp_path / "model.ort", **plain)
    assert (tmp_path / "model.ort").read_bytes()[4:8] == b"ORTM"
    for config in ({}, {"session.load_model_format": "ORT"}):
        session = ortcy.OrtSession(tmp_path / "model.ort", zipmap=False, config=config)
        assert_same_answers(session.run(feeds), expected)


def test_catboost_gets_its_labels():
    margin = raw_sums("catboost_binary")[:, 1]
    labels, scores = fixed_answers("catboost_binary")
    np.testing.assert_array_equal(labels, np.where(margin > 0, 8, 3))
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(np.c_[margin, -margin])), atol=1e-6)


def test_xgboost_with_two_softprob_classes_gets_the_softmax_of_both_sums():
    powers = np.exp(raw_sums("xgb_softprob_two"))
    labels, scores = fixed_answers("xgb_softprob_two")
    np.testing.assert_array_equal(labels, powers.argmax(1))
    np.testing.assert_allclose(scores, powers / powers.sum(1, keepdims=True), atol=1e-6)


def test_lightgbm_with_one_positive_leaf_follows_its_probability():
    labels, scores = fixed_answers("lgb_single_leaf_binary")
    assert (labels == 1).all() and np.allclose(scores, [0.4, 0.6])


def test_forest_of_one_class_answers_that_class():
    labels, scores = fixed_answers("sk_rf_one_class")
    assert (labels == 7).all() and np.allclose(scores, 1)


def test_one_string_label_is_always_the_answer():
    model = tree_model("TreeEnsembleClassifier", stump(prefix="class", classlabels_strings=["a"]))
    labels, scores = accelerated_session(model).run(None, SIDES)
    assert labels.tolist() == ["a", "a"] and scores.tolist() == [[1], [2]]


def test_binary_probit_fills_both_columns():
    weights = [(0, 1, 0, 0.1587), (0, 2, 0, 0.9772)]  # the normal distribution at -1 and 2
    attributes = stump(weights, "class", classlabels_int64s=[4, 5], post_transform="PROBIT")
    model = tree_model("TreeEnsembleClassifier", attributes)
    labels, scores = accelerated_session(model).run(None, SIDES)
    assert labels.tolist() == [4, 5]
    np.testing.assert_allclose(scores, [[1, -1], [-2, 2]], atol=5e-3)
