import numpy as np
import onnx
import pytest
from stock import IS_X86, stock_session, stock_session_with_kernels
from tree_models import (
    CASES,
    accelerated_session,
    assert_same_answers,
    follows_onnxruntime_1_32,
    load_case,
    op_types,
    rewritten,
)

import ortcy
from ortcy._rewrite import rewrite

NAMES = sorted(path.stem for path in CASES.glob("*.onnx") if "library_" not in path.name)
STANDARD = [name for name in NAMES if not name.startswith("extended_")]
WITH_ZIPMAP = [name for name in STANDARD if "zipmap" in name or name == "catboost_binary"]


@pytest.mark.parametrize("name", [name for name in STANDARD if name not in WITH_ZIPMAP])
def test_rewritten_model_gives_the_recorded_answers(name, isa):
    model, feeds, expected = load_case(name)
    assert_same_answers(accelerated_session(model).run(None, feeds), expected)


@follows_onnxruntime_1_32
@pytest.mark.filterwarnings("ignore:node .* can give wrong labels")
@pytest.mark.parametrize("name", STANDARD)
def test_session_answers_as_onnxruntime_for_a_batch_and_for_one_row(name):
    model, feeds, _ = load_case(name)
    if name == "hand_ml5_member_large" and not IS_X86:
        feeds = {key: rows[~np.isnan(rows).any(axis=1)] for key, rows in feeds.items()}
    ours = ortcy.OrtSession(model, log_severity_level=3, fix_known_errors=False)
    stock = stock_session(model)
    for given in (feeds, {key: rows[-1:] for key, rows in feeds.items()}):
        assert_same_answers(ours.run(given), stock.run(None, given))


@follows_onnxruntime_1_32
@pytest.mark.parametrize("name", WITH_ZIPMAP)
def test_model_with_zipmap_answers_as_onnxruntime(name, isa):
    model, feeds, _ = load_case(name)
    expected = stock_session(model).run(None, feeds)
    assert_same_answers(accelerated_session(model).run(None, feeds), expected)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in STANDARD])
def test_model_for_onnx_extended_runs_unchanged(name, isa):
    model, feeds, expected = load_case(name)
    assert_same_answers(stock_session_with_kernels(model).run(None, feeds), expected, atol=1e-5)


@pytest.mark.parametrize("name", STANDARD)
def test_every_node_is_accelerated(name):
    model = load_case(name)[0]
    explanation = [report for report in rewrite(model) if "Tree" in report.op_type]
    assert explanation and all(report.accelerated for report in explanation)
    stored = model.SerializeToString()
    assert b"nodes_featureids" not in stored
    assert {report.reason for report in rewrite(model) if report.accelerated} == {
        "rewritten earlier"
    }
    assert model.SerializeToString() == stored


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lgb_categorical", ["TreeRegressor"]),
        ("lgb_single_leaf_binary", ["TreeClassifier"]),
        ("sk_gb_binary_raw", ["TreeClassifier"]),
        ("lgb_binary_zipmap", ["TreeClassifier", "ZipMap"]),
        ("sk_rf_strings_zipmap", ["TreeStringClassifier", "ZipMap"]),
    ],
)
def test_usual_export_becomes_one_node(name, expected):
    model = rewritten(load_case(name)[0])
    assert op_types(model) == expected
    onnx.checker.check_model(model)


def test_accelerate_takes_a_path_bytes_or_a_proto_and_changes_none():
    path = CASES / "xgb_reg_nan.onnx"
    model = onnx.load(path)
    results = [rewritten(given) for given in (path, str(path), path.read_bytes(), model)]
    assert all(result == results[0] for result in results)
    assert model == onnx.load(path) != results[0]
