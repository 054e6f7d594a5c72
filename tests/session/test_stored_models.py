import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from tree_models import load_case

import ortcy

MODEL = Path(__file__).parents[2] / "examples" / "model.onnx"


@pytest.mark.parametrize("accelerate", [True, False])
def test_nodes_rewritten_earlier_are_reported_as_accelerated(accelerate):
    stored = ortcy.accelerate(MODEL)
    stored.graph.node[0].name = "forest"
    (report,) = ortcy.OrtSession(stored, accelerate=accelerate).explain()
    assert (report.node, report.accelerated, report.reason) == ("forest", True, "rewritten earlier")


def start_without_onnx(path, call):
    script = f"""if True:
        import sys, numpy as np, ortcy
        path, x = sys.argv[1], np.load(sys.argv[1] + ".npy")
        print(repr({call}))
        assert not {{"onnx", "google", "sklearn"}} & sys.modules.keys()
    """
    return subprocess.check_output([sys.executable, "-c", script, path], text=True).strip()


@pytest.mark.parametrize("name", ["sk_rf_strings_zipmap", "lgb_binary_zipmap", "xgb_softprob"])
def test_an_accelerated_model_starts_without_onnx(name, tmp_path):
    model, feeds = load_case(name)[:2]
    (x,), path = feeds.values(), tmp_path / "model.onnx"
    onnx.save(ortcy.accelerate(model), path)
    np.save(f"{path}.npy", x[:3])
    for call in ("ortcy.OrtSession(path).run([x])", "ortcy.Predictor(path).predict_proba(x)"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = eval(call, {"ortcy": ortcy, "path": path, "x": x[:3]})
        assert start_without_onnx(path, call) == repr(expected)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("name", ["sk_rf_strings_zipmap", "lgb_binary_zipmap", "sk_gb_reg"])
def test_the_notes_change_nothing_but_the_time(name, zipmap):
    model, feeds = load_case(name)[:2]
    noted, plain = ortcy.accelerate(model), ortcy.accelerate(model)
    assert plain.metadata_props.pop().key == "ortcy.load"
    first, second = (ortcy.OrtSession(stored, zipmap=zipmap) for stored in (noted, plain))
    assert repr(first.run(feeds)) == repr(second.run(feeds))
    assert first.get_outputs() == second.get_outputs() and first.explain() == second.explain()
    np.testing.assert_array_equal(first.classes_, second.classes_)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"checksum": 0}'])
def test_damaged_notes_are_ignored(text):
    stored = ortcy.accelerate(MODEL)
    stored.metadata_props[-1].value = text
    assert ortcy.OrtSession(stored).explain()[0].accelerated
