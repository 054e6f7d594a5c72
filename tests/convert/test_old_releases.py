"""Files of old releases of XGBoost and LightGBM, against those releases' recorded answers."""

from pathlib import Path

import numpy as np
import pytest
from booster_data import assert_close

import ortcy

ARCHIVES = {p.stem: np.load(p) for p in sorted(Path(__file__).parent.glob("old_releases/*.npz"))}
MODELS = [(r, n) for r, entries in ARCHIVES.items() for n in entries if "." in n and ":" not in n]


@pytest.mark.parametrize(("release", "name"), MODELS)
def test_a_file_answers_as_its_release_did(release, name):
    entries = ARCHIVES[release]
    predictor = ortcy.Predictor(entries[name].tobytes(), intra_op_num_threads=1)
    methods = [entry.partition(":")[2] for entry in entries if entry.startswith(f"{name}:")]
    assert methods
    for method in methods:
        answers, expected = getattr(predictor, method)(entries["rows"]), entries[f"{name}:{method}"]
        assert_close(answers[:, 1] if answers.ndim > expected.ndim else answers, expected)


@pytest.mark.parametrize("start", [b"\x08\0\0\x3f", b"\x80\x04\0\x3f", b'{"\0\x3f', b"{L\0\x3f"])
def test_a_base_score_that_looks_like_the_start_of_another_format(start):
    entries = ARCHIVES["xgboost-0.90"]
    content = entries["pruned.bin"].tobytes()
    shift = np.frombuffer(start, "<f4") - np.frombuffer(content[:4], "<f4")
    answers = ortcy.Predictor(start + content[4:]).predict(entries["rows"])
    assert_close(answers, entries["pruned.bin:decision_function"] + shift)
