"""Files as each operating system has them: any name, either line end, and open elsewhere."""

import io
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from cli_data import FRAME, ROWS, SMALL, TARGET
from small_models import parse, rows, stumps
from stock import stock_session
from systems import IS_WINDOWS

import ortcy
from ortcy._load.source import LARGEST_IN_MEMORY
from ortcy._system import LIBRARY_SUFFIX, files

# No code page spells all of it, and its last character takes two units of UTF-16.
NAME = "Zoë и 日本 \N{GRAPES}"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NAME).mkdir()
    return tmp_path / NAME


@pytest.fixture(scope="module")
def booster():
    return lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(FRAME, TARGET).booster_


def shift_by(weights):
    model = parse("g (float[1] X) => (float[N] Y) { Y = Add(X, W) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "W"))
    return model


def test_a_model_and_its_external_data_may_have_any_name(folder):
    weights = rows(1, 999)[0]
    model = shift_by(weights)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], f"{NAME}.bin")
    model.graph.initializer[0].ClearField("raw_data")
    (folder / f"{NAME}.bin").write_bytes(weights.tobytes())
    (folder / f"{NAME}.onnx").write_bytes(model.SerializeToString())
    session = ortcy.OrtSession(folder / f"{NAME}.onnx")
    for opened in (session, pickle.loads(pickle.dumps(session))):
        np.testing.assert_array_equal(opened.run([np.ones(1, "f")])[0], weights + 1)


def test_what_the_runtime_writes_may_have_any_name(folder):
    optimized = folder / f"{NAME}.onnx"
    model = shift_by(np.ones(2, "f"))
    with ortcy.OrtSession(model, optimized_file_path=optimized, profile_prefix=folder / NAME) as s:
        profile = Path(s.end_profiling())
    assert profile.parent == folder and profile.name.startswith(NAME) and profile.stat().st_size
    assert stock_session(optimized.read_bytes()).run(None, {"X": np.ones(1, "f")})[0].sum() == 4


def test_a_library_may_have_any_name(folder):
    library = folder / f"{NAME}{LIBRARY_SUFFIX}"
    with pytest.raises(ortcy.OrtError, match=f"cannot load .*{NAME}.*custom_libs"):
        ortcy.OrtSession(stumps(), custom_libs=[library])
    # This one has no table of ortcy's, so the runtime is given its path too.
    shutil.copy(ortcy._runtime.api.__file__, library)
    session, x = ortcy.OrtSession(stumps(), custom_libs=[library]), rows(3)
    np.testing.assert_array_equal(session.run([x]), stock_session(stumps()).run(None, {"X": x}))


def test_a_large_model_outlives_its_file(folder):
    weights, path = np.arange(LARGEST_IN_MEMORY, dtype="f"), folder / "model.onnx"
    path.write_bytes(shift_by(weights).SerializeToString())
    session = ortcy.OrtSession(path)
    files.write_atomically(path, b"another model")
    path.unlink()
    copy = pickle.loads(pickle.dumps(session))
    np.testing.assert_array_equal(copy.run([np.ones(1, "f")])[0], weights + 1)


def test_a_file_that_another_reader_has_open(folder, monkeypatch):
    path = folder / "scores.csv"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        files.write_atomically(path, b"new")
    assert path.read_bytes() == b"new"

    monkeypatch.setattr(files, "LONGEST_WAIT_SECONDS", 0.05)
    with path.open("rb"):
        if IS_WINDOWS:
            with pytest.raises(PermissionError, match=r"open in another program.*scores\.csv"):
                files.write_atomically(path, b"newer")
        else:
            files.write_atomically(path, b"newer")
    assert path.read_bytes() == (b"new" if IS_WINDOWS else b"newer")
    assert os.listdir(folder) == ["scores.csv"]


def test_model_files_with_the_line_ends_of_windows(folder, booster):
    (folder / "light.txt").write_text(booster.model_to_string(), "utf-8", newline="\r\n")
    model = ortcy.Predictor(folder / "light.txt")
    model.save(folder / f"{NAME}.onnx")
    for opened in (model, ortcy.Predictor(folder / f"{NAME}.onnx")):
        np.testing.assert_allclose(opened.predict(FRAME), booster.predict(FRAME), rtol=1e-12)

    x = rows(200)
    trained = xgboost.XGBRegressor(**SMALL).fit(x, x[:, 0])
    text = trained.get_booster().save_raw("json").decode().replace(',"', ',\n"')
    (folder / "extreme.json").write_text(text, "utf-8", newline="\r\n")
    answers = ortcy.Predictor(folder / "extreme.json").predict(x)
    np.testing.assert_allclose(answers, trained.predict(x), atol=1e-6)


@pytest.mark.unsanitized
def test_the_command_reads_and_writes_utf_8(folder, booster):
    def command(*arguments, **streams):
        line = [sys.executable, "-m", "ortcy", "predict", f"{NAME}.txt", *arguments, "--keep=id"]
        return subprocess.run(line, cwd=folder, capture_output=True, timeout=300, **streams)

    (folder / f"{NAME}.txt").write_text(booster.model_to_string(), "utf-8")
    # Ctrl-Z ends a file that Windows reads as text.
    table = ROWS.assign(id=[f"{NAME}\x1a{i}" for i in range(len(ROWS))])
    content = table.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
    (folder / f"{NAME}.csv").write_bytes(content)
    piped, written = command("-", input=content), command(f"{NAME}.csv", "-o", f"{NAME} 2.csv")
    assert written.stdout.decode().strip() == f"wrote {NAME} 2.csv, 60 rows", written.stderr
    assert piped.stdout == (folder / f"{NAME} 2.csv").read_bytes()
    scores = pd.read_csv(io.BytesIO(piped.stdout))
    assert scores.id.tolist() == table.id.tolist()
    np.testing.assert_allclose(scores.prediction, booster.predict(ROWS[list(FRAME)]), rtol=1e-6)


def test_the_kernels_serve_plain_onnxruntime_again_after_its_last_session(folder):
    """onnxruntime unloads a library with its last session, which ours must outlive."""
    library = shutil.copy(ortcy.get_ort_ext_libs()[0], folder)
    model, x = ortcy.accelerate(stumps()).SerializeToString(), rows(5000)
    expected = stock_session(stumps()).run(None, {"X": x})
    for _ in range(2):
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(library)
        answers = onnxruntime.InferenceSession(model, options).run(None, {"X": x})
        np.testing.assert_array_equal(answers, expected)
        del options
