"""The engine picks one method by its speed, so only a program of its own can check them all."""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from outside import EMULATOR

from ortcy.kernels import _isa

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "ortcy" / "kernels"
SOURCES = [
    HERE / "check_methods.cpp",
    KERNELS / "common" / "isa.cpp",
    KERNELS / "trees" / "engine.cpp",
    *(KERNELS / "trees" / "engine").glob("*.cpp"),
]
OBJECTS = HERE.parents[1] / f"build/temp.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"


def built_object(source):
    """The object that `make build` made of a kernel's source, unless it is out of date."""
    target = OBJECTS / source.relative_to(HERE.parents[1]).with_suffix(".o")
    if not target.exists() or "CXXFLAGS" in os.environ:
        return None
    inputs = target.with_suffix(".d").read_text().replace("\\\n", " ").partition(":")[2].split()
    changed = max((HERE.parents[1] / name).stat().st_mtime for name in inputs)
    return target if changed <= target.stat().st_mtime else None


def test_every_method_matches_a_plain_walk(tmp_path):
    compiler = shlex.split(os.environ.get("CXX", "c++") + " " + os.environ.get("CXXFLAGS", ""))
    compiler += ["-std=c++17", "-O1", "-ffp-contract=off", f"-I{KERNELS}"]

    def compile_source(source):
        target = tmp_path / f"{source.stem}.o"
        subprocess.run([*compiler, "-c", source, "-o", target], check=True)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda path: built_object(path) or compile_source(path), SOURCES))
    subprocess.run([*compiler, *objects, "-o", tmp_path / "check"], check=True)
    result = subprocess.run([*EMULATOR, tmp_path / "check"], capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    counts = dict(line.split() for line in result.stdout.splitlines())
    methods = [f"{name}/{isa}" for name in ("sweep", "planes") for isa in _isa.supported()]
    assert all(int(counts[name]) > 50 for name in ["engine", "walk", *methods]), counts
    rarer = ["walk/other", "crowns", "shortcuts", "sets/1", "sets/2"]
    assert all(int(counts[name]) > 5 for name in rarer), counts
    assert (counts["chooser/wrong"], counts["chooser/followed"]) == ("0", "2")
