"""`ortcy info` notices two wheels of onnxruntime in one environment."""

import json
import os
from importlib.metadata import distributions

from ortcy._cli import info, main


def test_a_clash_is_named_with_its_cure(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(info, "distributions", lambda: distributions(path=[str(tmp_path)]))
    reports = []
    for name in ("onnxruntime_gpu", "onnxruntime_extensions", "onnxruntime"):
        folder = tmp_path / f"{name}-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        os.utime(tmp_path, (0, len(reports)))  # the listing is cached by this time
        main(["info", "--json"])
        reports.append(capsys.readouterr())
    assert [json.loads(report.out)["clash"] for report in reports[:2]] == [None, None]
    cure = "pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu"
    assert cure in json.loads(reports[2].out)["clash"] and cure in reports[2].err
