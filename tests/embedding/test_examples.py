"""The outside projects of examples/ and docs/, each built in a folder of its own."""

import pickle
import re
import runpy
import sys

import numpy as np
import onnxruntime
import pytest
from outside import EXAMPLES, call, copy_example, cythonize, load, model
from stock import stock_session

import ortcy
from ortcy._runtime.api import is_shared

pytestmark = pytest.mark.unsanitized

F32 = np.float32
RANDOM = np.random.default_rng(0)


def run_script(folder):
    """The numbers that the project's script prints, in a fresh process."""
    printed = call([sys.executable, "run.py"], folder)
    return [float(number) for number in re.findall(r"-?\d+\.\d*(?:e-?\d+)?", printed)]


def compile_library(source, folder):
    library = folder / f"lib{source.stem}.so"
    flags = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror"]
    call(["c++", *flags, source, "-o", library, f"-I{ortcy.get_include()}"], folder)
    return str(library)


def test_simulation(tmp_path):
    folder = copy_example("simulation", tmp_path)
    pendulum = load(cythonize(folder / "pendulum.pyx", folder))
    controller = runpy.run_path(str(folder / "run.py"))["CONTROLLER"]
    stock, session = stock_session(controller), ortcy.OrtSession(controller)

    def history(angles, steps):
        states = np.array([[angle, 0] for angle in angles], F32)
        for _ in range(steps):
            torque = stock.run(None, {"state": states})[0][:, 0]
            states[:, 1] += 0.01 * (9.81 * np.sin(states[:, 0]) + torque)
            states[:, 0] += 0.01 * states[:, 1]
            yield states.copy()

    swing = np.array([states[0, 0] for states in history([0.5], 200)])
    np.testing.assert_allclose(pendulum.swing(session, 0.5, 200), swing, atol=1e-5)
    states = np.array([[angle, 0] for angle in np.linspace(-1, 1, 64)], F32)
    *_, settled = history(states[:, 0], 50)
    pendulum.settle_all(session, states, 50)
    np.testing.assert_allclose(states, settled, atol=1e-5)
    *_, three = history([-1, 0.2, 0.8], 100)
    assert run_script(folder) == pytest.approx([*swing[::50], *three[:, 0]], abs=1e-5)

    wider = ortcy.OrtSession(model("g (float[N, 3] s) => (float[N, 3] t) { t = Neg (s) }"))
    with pytest.raises(ortcy.InputError, match="input 's'"):
        pendulum.settle_all(wider, states, 1)


def test_cython_operator(tmp_path):
    folder = copy_example("cython_operator", tmp_path)
    smoothing = load(cythonize(folder / "smoothing.pyx", folder))
    assert run_script(folder) == [0, 2, 3.5, 4.625, 4, 3, 2.25, 1.6875]

    text = """g (double[N, T] x, double[N] start) => (double[N, T] y) {
        y = my.ops.Smooth <alpha = 0.125> (x, start)
    }"""
    session = ortcy.OrtSession(
        model(text), custom_ops=[smoothing.smooth_op], intra_op_num_threads=3
    )
    x, level = RANDOM.normal(size=(500, 200)), RANDOM.normal(size=500)
    (y,) = session.run([x, level])
    for column in range(200):
        level = 0.875 * level + 0.125 * x[:, column]
        np.testing.assert_allclose(y[:, column], level, atol=1e-12)
    with pytest.raises(ValueError, match="one value for each row"):
        session.run([x, level[1:]])


def test_cpp_operator(tmp_path):
    folder = copy_example("cpp_operator", tmp_path)
    library = compile_library(folder / "softplus.cpp", folder)
    expected = np.logaddexp(0, 2 * np.linspace(-2, 2, 5)) / 2
    assert run_script(folder) == pytest.approx([*expected, *expected], abs=1e-6)

    text = "g (double[N] x) => (double[N] y) { y = my.ops.Softplus <beta = %s> (x) }"
    session = ortcy.OrtSession(model(text % "0.5"), custom_libs=[library], intra_op_num_threads=3)
    x = RANDOM.normal(size=50_000) * 100
    np.testing.assert_allclose(session.run([x])[0], np.logaddexp(0, x / 2) * 2)
    with pytest.raises(ortcy.ModelError, match="beta must be positive, not -1"):
        ortcy.OrtSession(model(text % "-1.0"), custom_libs=[library])

    if is_shared():
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(str(library))
        registered = ortcy.OrtSession(model(text % "0.5"), options)
        np.testing.assert_array_equal(registered.run([x]), session.run([x]))
        with pytest.raises(ortcy.ModelError, match="name their library in custom_libs"):
            pickle.dumps(registered)


def test_python_operator(tmp_path):
    printed = call([sys.executable, EXAMPLES / "python_operator.py"], tmp_path, PYTHONUTF8="1")
    assert printed.splitlines() == ["[20. 10.  0.]", "['quick' 'café' '']"]


def from_docs(page, name, folder):
    """Saves the block of a page whose first line is a comment with the file's name."""
    text = (EXAMPLES.parent / "docs" / page).read_text()
    (folder / name).write_text(re.search(rf"```\w+\n((?:#|//) {name}\n.*?)```", text, re.S)[1])
    return folder / name


SCALE = "g (float[N, 2] x) => (float[N, 2] y) { y = my.ops.Scale <factor = 0.5> (x) }"


def test_the_cython_of_the_docs(tmp_path):
    scaling = load(cythonize(from_docs("operators/cython.md", "scaling.pyx", tmp_path), tmp_path))
    raw_source = from_docs("guide/cython.md", "raw.pyx", tmp_path)
    raw = load(cythonize(raw_source, tmp_path, f"-I{ortcy.get_include()}"))
    session = ortcy.OrtSession(model(SCALE), custom_ops=[scaling.scale])
    assert session.run_1_1(np.array([[8, -16]], F32)).tolist() == [[4, -8]]
    assert raw.count_inputs(session) == 1


def test_the_cpp_of_the_docs(tmp_path):
    library = compile_library(from_docs("operators/cpp.md", "scale.cpp", tmp_path), tmp_path)
    session = stock_session(model(SCALE), libs=[library])
    assert session.run(None, {"x": np.array([[8, -16]], F32)})[0].tolist() == [[4, -8]]
