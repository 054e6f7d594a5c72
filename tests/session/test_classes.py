"""`classes_`, against scikit-learn's own."""

import json
import pickle
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from small_models import parse, rows, stumps
from stock import stock_session
from tree_models import load_case, rewritten

import ortcy
from ortcy import ModelError, OrtSession

TREE = DecisionTreeClassifier(max_depth=2)
ESTIMATORS = {
    "forest": RandomForestClassifier(2, max_depth=2),
    "linear": LogisticRegression(),
    "mlp": MLPClassifier(3, max_iter=2),
    "bayes": GaussianNB(),
    "boosted": AdaBoostClassifier(n_estimators=2),
    "calibrated": CalibratedClassifierCV(TREE, cv=2),
    "voting": VotingClassifier([("a", GaussianNB()), ("b", TREE)], flatten_transform=False),
    "one vs rest": OneVsRestClassifier(TREE),
}


def export(estimator, labels, **options):
    x = rows(60)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        estimator.fit(x, np.resize(labels, len(x)))
        opsets = {"": 18, "ai.onnx.ml": 3}
        return to_onnx(estimator, x, options={id(estimator): options}, target_opset=opsets)


def classes_of(session):
    return None if session.classes_ is None else session.classes_.tolist()


@pytest.mark.parametrize("labels", [[7, 3], ["b", "é", "a"]], ids=["two numbers", "three strings"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_classes_survive_acceleration_saving_and_pickling(name, labels):
    model = export(ESTIMATORS[name], labels, zipmap=False)
    stored = rewritten(model)
    for given, options in [(model, {}), (model, {"accelerate": False}), (stored, {})]:
        session = OrtSession(given.SerializeToString(), intra_op_num_threads=1, **options)
        copy = pickle.loads(pickle.dumps(session))
        assert classes_of(session) == classes_of(copy) == ESTIMATORS[name].classes_.tolist()
    assert rewritten(stored).metadata_props == stored.metadata_props


@pytest.mark.parametrize("labels", [[7, 3], [7, 3, 9]])
def test_one_vs_one_has_its_classes_only_in_its_zipmap(labels, capfd):
    """Without that, the export answers with an index. Its inner classifiers have 0 and 1."""
    model = export(OneVsOneClassifier(LogisticRegression()), labels)
    for given in (model, rewritten(model)):
        assert classes_of(OrtSession(given, zipmap=False)) == sorted(labels)
    assert capfd.readouterr().err == ""  # its labels are declared with a wrong shape
    model = export(OneVsOneClassifier(LogisticRegression()), labels, zipmap=False)
    assert set(stock_session(model).run(None, {"X": rows(60)})[0].ravel()) <= {0, 1, 2}
    assert OrtSession(model, log_severity_level=4).classes_ is None


def test_a_model_cut_down_to_its_scores():
    model = stumps([9, 4, 6])
    del model.graph.output[0]
    assert classes_of(OrtSession(model)) == classes_of(OrtSession(rewritten(model))) == [9, 4, 6]


@pytest.mark.parametrize(
    ("table", "classes"),
    [("int64[3] t = {5, 2, 8}", [5, 2, 8]), ("int64[3] t = {5, 5, 8}", None)],
)
def test_a_constant_that_an_argmax_indexes(table, classes):
    model = parse(f"""g (float[N, 3] x) => (int64[N] y) <{table}> {{
        best = ArgMax<axis = 1, keepdims = 0>(x)
        y = Gather(t, best)
    }}""")
    assert classes_of(OrtSession(model)) == classes


@pytest.mark.parametrize("name", ["sk_gb_reg", "sk_isolation_forest"])
def test_other_models_have_neither_classes_nor_a_description(name):
    stored = rewritten(load_case(name)[0])
    assert [entry.key for entry in stored.metadata_props] == ["ortcy.load"]
    assert OrtSession(stored).classes_ is None


def test_a_session_shows_the_metadata_that_onnxruntime_does():
    model = stumps([9, 4, 6])
    helper.set_model_props(model, {"author": "someone"})
    assert OrtSession(model).get_modelmeta().custom_metadata_map == {"author": "someone"}


def test_an_optimized_file_keeps_the_classes(tmp_path):
    OrtSession(stumps([9, 4, 6]), 0, optimized_file_path=tmp_path / "saved.onnx")
    (entry,) = onnx.load(tmp_path / "saved.onnx").metadata_props
    assert (entry.key, json.loads(entry.value)) == (
        "ortcy.model",
        {"format": 1, "classes": [9, 4, 6]},
    )


def described(text):
    model = rewritten(stumps([9, 4, 6]))
    helper.set_model_props(model, {"ortcy.model": text})
    return model


def test_unknown_entries_of_a_description_are_kept():
    entries = {"format": 1, "classes": [1, 2, 3], "later": True}
    stored = ortcy.accelerate(described(json.dumps(entries)))
    assert json.loads(stored.metadata_props[0].value) == entries


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 2}', "format 2.*upgrade ortcy"),
        ("{", "not JSON"),
        ("[1]", "no format"),
        ('{"format": 1, "classes": [1, "a"]}', "its classes"),
        ('{"format": 1, "classes": [9223372036854775808]}', "its classes"),
    ],
)
def test_a_description_that_cannot_be_read(text, cause):
    with pytest.raises(ModelError, match=cause):
        OrtSession(described(text))
