"""The usual export of trees loads without onnx, and becomes what the full rewrite makes of it."""

import contextlib
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from outside import call

import ortcy
from ortcy._load import prepare
from ortcy._load.lone_trees import rewrite_lone_trees

CASES = Path(__file__).parent / "cases"
USUAL = ["catboost_binary", "catboost_reg_nan", "lgb_binary_zipmap", "lgb_categorical", "sk_gb_reg"]
USUAL += ["sk_hgb_multi_zipmap", "sk_rf_strings_zipmap", "xgb_binary_nan", "xgb_reg_nan"]


def behaviour(model, rows, **options):
    """Returns all that a user can see of a session."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        session = ortcy.OrtSession(model, intra_op_num_threads=1, **options)
    seen = [session.get_inputs(), session.get_outputs(), list(session.explain())]
    seen += [session.get_modelmeta(), getattr(session, "classes_", None), session.run([rows])]
    return [*seen, [str(warning.message) for warning in warned]]


def rows_for(content):
    (port,) = ortcy.OrtSession(content, fix_known_errors=True).get_inputs()
    rows = np.random.default_rng(0).normal(size=(20, port.shape[1] or 64)) * 3
    return rows.astype({"tensor(float)": "f4", "tensor(double)": "f8"}.get(port.type, "i8"))


@pytest.mark.parametrize("options", [{}, {"zipmap": False, "fix_known_errors": True}], ids=str)
def test_it_behaves_as_after_the_full_rewrite(options, monkeypatch):
    contents = {path.stem: path.read_bytes() for path in CASES.glob("*.onnx")}
    taken = {name: x for name, x in contents.items() if rewrite_lone_trees(x, False, False)}
    assert taken.keys() >= set(USUAL)
    quick = {name: behaviour(x, rows_for(x), **options) for name, x in taken.items()}
    monkeypatch.setattr(prepare, "_as_lone_trees", lambda *_: None)
    for name, content in taken.items():
        np.testing.assert_equal(quick[name], behaviour(content, rows_for(content), **options), name)


@pytest.mark.filterwarnings("ignore:node .* can give wrong labels")
@pytest.mark.parametrize("name", ["library_catboost_strings", "library_lgb_positive_leaves"])
def test_a_damaged_copy_runs_or_is_refused(name):
    content, rng, taken = (CASES / f"{name}.onnx").read_bytes(), random.Random(0), 0
    rows = rows_for(content)
    for _ in range(400):
        start = rng.randrange(len(content))
        damaged = content[:start] + rng.randbytes(1) + content[start + 1 :]
        if rewrite_lone_trees(damaged, False, False):
            taken += 1
            with contextlib.suppress(ortcy.OrtError):
                session = ortcy.OrtSession(damaged, intra_op_num_threads=1, log_severity_level=4)
                assert len(session.run([rows])[0]) == len(rows)
    assert 0 < taken < 400


def test_onnx_is_not_imported(tmp_path):
    script = f"""
import sys, ortcy
for name in {USUAL}:
    ortcy.OrtSession({str(CASES)!r} + f"/{{name}}.onnx", fix_known_errors=True)
assert not {{"onnx", "ml_dtypes"}} & sys.modules.keys()
"""
    call([sys.executable, "-c", script], tmp_path)
