"""benchmarks/figures.py writes the tables of benchmarks into the pages. Those here are fakes."""

import importlib
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TABLE = "| Workload | Batch | One row |\n|---|---|---|\n| `onehot_xgb` | 29x | 490x |"
SCRIPTS = {
    "crashing": f"print({TABLE!r}); raise SystemExit(1)",
    "hanging": "import time; time.sleep(600)",
    "predictor": f"print('a processor'); print({TABLE!r}); print('a remark')",
    "new_one": f'"""Times something new."""\nprint({TABLE.replace("29x", "7x")!r})',
}


@pytest.fixture
def figures(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    module = importlib.import_module("figures")
    for name, code in SCRIPTS.items():
        (tmp_path / f"{name}.py").write_text(code)
    marks = "".join(f"<!-- {x} -->\nold\n<!-- /{x} -->\n" for x in ("machine", *list(SCRIPTS)[:3]))
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "performance.md").write_text(f"Before\n{marks}After\n")
    (tmp_path / "README.md").write_text("<!-- headlines -->\n<!-- /headlines -->\n")
    monkeypatch.setattr(module, "FOLDER", tmp_path)
    monkeypatch.setattr(module, "ROOT", tmp_path)
    monkeypatch.setattr(module, "BENCHMARKS", list(map(module.Benchmark, SCRIPTS)))
    return module


def test_a_failure_loses_only_its_own_table(figures, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["figures.py", "--timeout=3"])
    assert figures.main() == 1
    page = (tmp_path / "docs" / "performance.md").read_text()
    blocks = [figures.block_of(page, name) for name in SCRIPTS]
    assert blocks == [*[figures.NOT_MEASURED] * 2, TABLE, TABLE.replace("29x", "7x")]
    assert page.startswith("Before\n") and "After\n\n## New one\n\nTimes something new." in page
    assert "| scikit-learn | 29x | 490x |" in (tmp_path / "README.md").read_text()

    monkeypatch.setattr(sys, "argv", ["figures.py", "predictor"])
    assert figures.main() == 0
    assert (tmp_path / "docs" / "performance.md").read_text() == page


def test_machines_are_not_mixed(figures, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["figures.py", "predictor"])
    with pytest.raises(SystemExit):
        figures.main()
    assert "another processor" in capsys.readouterr().err
