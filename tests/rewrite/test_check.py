"""What `accelerate=False` does in place of the rewrite."""

import warnings
from pathlib import Path

import onnx
import pytest
from tree_models import CASES

from ortcy import OrtSession, _rewrite
from ortcy._graph.graph import Graph

TEXT = Path(__file__).parents[1] / "text/cases/text_tfidf_1_3_rf/model.onnx"
MODELS = [CASES / "sk_isolation_forest.onnx", CASES / "library_lgb_positive_leaves.onnx", TEXT]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_the_check_reports_the_same_nodes_and_warnings_and_edits_nothing(path, monkeypatch):
    rewritten = _rewrite.rewrite(onnx.load(path), fix_known_errors=False)
    expected = [(r.node, r.op_type, r.warning) for r in rewritten]
    monkeypatch.delattr(Graph, "add")
    monkeypatch.delattr(Graph, "remove")
    reports = _rewrite.repair(onnx.load(path), fix_known_errors=False)
    assert [(r.node, r.op_type, r.warning) for r in reports] == expected
    assert {(r.accelerated, r.reason) for r in reports} == {(False, "accelerate=False")}


def test_a_session_without_acceleration_runs_no_pass(monkeypatch):
    monkeypatch.delattr(Graph, "remove")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        OrtSession(MODELS[1], accelerate=False, fix_known_errors=False)
    assert [(w.filename, "wrong labels" in str(w.message)) for w in caught] == [(__file__, True)]
