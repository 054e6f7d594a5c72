"""What earlier releases stored must open, and answer as it did. The folders never change."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from stock import stock_session_with_kernels
from tree_models import load_case

import ortcy
from ortcy._cli.info import bundled_operators
from ortcy._formats import (
    DESCRIPTION_FORMAT,
    DESCRIPTION_KEY,
    DOMAIN,
    FORMATS,
    SAVED_FORMAT,
    SAVED_KEY,
)
from ortcy._graph.graph import attribute
from ortcy._graph.stored_forest import forest_node, read_forest
from ortcy._load import pickling

pytestmark = pytest.mark.filterwarnings("ignore:node .* was stored without the repair")

HERE = Path(__file__).parent
MODELS, PICKLES = sorted(HERE.glob("*/*.onnx")), sorted(HERE.glob("*/*.pickle"))

CONVERTED = sorted(p for p in HERE.glob("*/converted/*") if p.suffix != ".json")
SAVED = sorted(HERE.glob("*/saved/*.onnx"))
ALL_MODELS = MODELS + [path for path in CONVERTED if path.suffix == ".onnx"]


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def replay(session, path):
    with np.load(path.with_suffix(".npz")) as archive:
        arrays = {key: a.astype(object) if a.dtype.kind == "U" else a for key, a in archive.items()}
    feeds = {key[6:]: array for key, array in arrays.items() if key.startswith("input_")}
    outputs = session.run(None, feeds)
    assert len(outputs) == len(arrays) - len(feeds)
    for index, output in enumerate(outputs):
        if isinstance(output, list):  # from ZipMap
            output = np.array([list(row.values()) for row in output])
        expected = arrays[f"output_{index}"]
        assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_rewritten_model(path):
    replay(ortcy.OrtSession(path), path)
    replay(stock_session_with_kernels(path.read_bytes()), path)


@pytest.mark.parametrize("path", PICKLES, ids=name_of)
def test_pickled_session(path):
    session = pickle.loads(path.read_bytes())
    replay(session, path)
    has_kernels = path.with_suffix(".onnx").exists()
    assert any(report.accelerated for report in session.explain()) == has_kernels


@pytest.mark.parametrize("path", CONVERTED, ids=lambda path: path.name)
def test_converted_model_or_pickled_predictor(path):
    recorded = json.loads(path.with_name(path.name.split(".")[0] + ".json").read_text())
    is_pickle = path.suffix == ".pickle"
    predictor = pickle.loads(path.read_bytes()) if is_pickle else ortcy.Predictor(path)
    answers = getattr(predictor, recorded["method"])(recorded["rows"])
    np.testing.assert_allclose(answers, recorded["expected"], rtol=1e-5, atol=1e-6)
    if "contributions" in recorded and "accelerated" not in path.name:
        contributions = predictor.contributions(recorded["rows"])
        np.testing.assert_allclose(contributions, recorded["contributions"], atol=1e-4)


@pytest.mark.parametrize("path", SAVED, ids=name_of)
def test_saved_predictor(path):
    recorded, predictor = json.loads(path.with_suffix(".json").read_text()), ortcy.Predictor(path)
    for method in recorded.keys() - {"rows"}:
        answers = getattr(predictor, method)(recorded["rows"])
        np.testing.assert_allclose(answers, recorded[method], rtol=1e-5, atol=1e-5)


def test_the_newest_format_of_saved_predictors_is_recorded():
    entries = [entry for path in SAVED for entry in onnx.load(path).metadata_props]
    assert SAVED_FORMAT in {int(e.value.split()[0]) for e in entries if e.key == SAVED_KEY}


@pytest.mark.parametrize("path", sorted(HERE.glob("*/objects.pkl")), ids=name_of)
def test_pickled_reports_metadata_and_errors(path):
    explanation, inputs, metadata, *errors = pickle.loads(path.read_bytes())
    model = load_case("xgb_softprob")[0]
    assert [(r.op_type, r.accelerated) for r in explanation] == [("TreeEnsembleClassifier", True)]
    assert inputs == ortcy.OrtSession(model).get_inputs()
    assert metadata.producer_name == model.producer_name
    assert [type(error) for error in errors] == [ortcy.InputError, ortcy.RunTimeout]


@pytest.mark.parametrize(
    "path",
    [
        *("0.1/xgb_softprob", "0.1/xgb_softprob_two", "0.1/sk_rf_strings_zipmap"),
        "0.2/sk_rf_one_class",  # only its description has the class
    ],
)
def test_classes_of_a_rewritten_model(path):
    (classifier,) = (n for n in load_case(path[4:])[0].graph.node if "Classifier" in n.op_type)
    strings = [label.decode() for label in attribute(classifier, "classlabels_strings", [])]
    expected = strings or attribute(classifier, "classlabels_int64s")
    assert ortcy.OrtSession(HERE / f"{path}.onnx").classes_.tolist() == expected


def test_the_newest_format_of_descriptions_is_recorded():
    entries = [entry for path in MODELS for entry in onnx.load(path).metadata_props]
    formats = {json.loads(e.value)["format"] for e in entries if e.key == DESCRIPTION_KEY}
    assert DESCRIPTION_FORMAT in formats


def test_each_operator_is_recorded_in_the_newest_format():
    recorded = {
        (node.op_type, attribute(node, "format"))
        for path in ALL_MODELS
        for node in onnx.load(path).graph.node
    }
    assert sorted(FORMATS) == bundled_operators()[DOMAIN]
    assert recorded >= FORMATS.items()


def test_each_kernel_refuses_the_format_after_the_one_that_is_written():
    untried = dict(FORMATS)
    for path in ALL_MODELS:
        for position, node in enumerate(onnx.load(path).graph.node):
            if node.domain == DOMAIN and (newest := untried.pop(node.op_type, 0)):
                model = onnx.load(path)
                (held,) = (a for a in model.graph.node[position].attribute if a.name == "format")
                held.i = newest + 1
                with pytest.raises(ortcy.ModelError, match=f"formats up to {newest}; upgrade"):
                    ortcy.OrtSession(model)
    assert not untried


def test_stored_trees_are_read_and_written_again_unchanged():
    nodes = [node for path in MODELS for node in onnx.load(path).graph.node]
    trees = [node for node in nodes if node.domain == DOMAIN and "Tree" in node.op_type]
    assert len(trees) > 20
    for node in trees:
        forest = read_forest(node)
        assert len(forest.leaf_targets) == len(forest.leaf_weights) == forest.leaf_offsets[-1]
        assert forest_node(forest, node.input, node.output, node.name, op_type=node.op_type) == node


def test_the_newest_format_of_pickles_is_recorded(monkeypatch):
    formats, restore = set(), pickling.restore
    monkeypatch.setattr(pickling, "restore", lambda s: formats.add(s["format"]) or restore(s))
    for path in PICKLES:
        pickle.loads(path.read_bytes())
    assert pickling.FORMAT in formats


def test_an_accelerated_pipeline_without_its_original_warns_of_another_precision():
    rows = pd.DataFrame(json.loads((HERE / "0.2/converted/columns.json").read_text())["rows"])
    predictor = ortcy.Predictor(HERE / "0.2/converted/columns.accelerated.onnx")
    with pytest.warns(UserWarning, match="accelerated for columns of another precision"):
        predictor.predict(rows.astype({"age": "float32", "debt": "float32"}))
