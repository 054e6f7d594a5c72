"""Builds and runs outside projects as their authors would: in a folder of their own."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx.parser

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
# What starts a compiled program, if the tests run on another processor than the machine's.
EMULATOR = os.environ.get("ORTCY_TEST_EMULATOR", "").split()


def call(command, folder, **environment):
    """Runs a command, which must succeed, and returns all that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}"
    return done.stdout


def copy_example(name, folder):
    return Path(shutil.copytree(EXAMPLES / name, folder / name))


def cythonize(source, folder, flags=""):
    """A plain `cythonize -i` of a copy of `source`; -O0 and shedding a sanitizer save time."""
    if source.parent != folder:
        shutil.copy(source, folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", source.name]
    call(command, folder, CPPFLAGS=f"-O0 -g0 {flags}", LD_PRELOAD="", PYTHONMALLOC="")
    return next(folder.glob(f"{source.stem}.*.so"))


def load(path):
    spec = importlib.util.spec_from_file_location(path.name.split(".")[0], path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def model(text):
    """A model from a graph in ONNX's text syntax, with the domain my.ops imported."""
    header = '<ir_version: 9, opset_import: ["": 19, "my.ops": 1, "local": 1]>'
    return onnx.parser.parse_model(header + text)
