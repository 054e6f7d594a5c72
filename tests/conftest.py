import gc
import os
import random
from fnmatch import fnmatch
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests run side by side, and the idle threads of numpy and scikit-learn would spin on busy cores.
os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pytest
from hypothesis import settings

from ortcy._files import PACKAGE
from ortcy.kernels import _isa

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
# `make test` runs everything. Another build or install needs only the subjects in which it differs.
SUBJECTS = {
    # Another compiler, or its sanitizers.
    "kernels": "explain/test_shapley.py networks/* operators/* released/* rows/* text/* trees/*",
    # Compiled code that reads the caller's objects, or owns the runtime's.
    "memory": "convert/test_p* convert/test_streams.py dropin/* embedding/* session/*",
    # Another Python: its threads, forks, signals and garbage collector.
    "python": "dropin/* session/test_forks.py session/test_lifetime.py session/test_processes.py "
    "session/test_stopping.py session/test_values.py",
    # Another onnxruntime.
    "runtime": "*/test_recorded* dropin/* released/* rewrite/* rows/test_exports.py session/* "
    "text/test_text_session.py trees/test_known_errors.py",
    # Other boosters, pandas, polars or pyarrow.
    "libraries": "convert/* explain/test_libraries.py tracing/*",
    "scikit-learn": "packages/test_scikit_learn.py sklearn_import/* stages/*",
    "commands": "cli/* serve/* system/*",
    # Another operating system: a little of each layer, for .ci/check-windows.
    "windows": "cli/test_commands.py cli/test_delimited.py cli/test_predict.py dropin/* "
    "convert/test_predictor.py convert/test_xgboost.py */test_recorded* released/* serve/* "
    "session/* system/* test_isa.py",
}
# Slow tests that show nothing new in another build or install, and so belong to no subject.
ONLY_ONCE = [
    "*::test_a_long_batch_is_not_copied*",
    "*::test_*dask*",
    "*::test_memory_*",
    "cli/test_bench.py::*",
    "convert/test_damaged_files.py::*",
    "operators/test_cpp_host.py::*",
    "rows/test_memory.py::*",
]


def pytest_addoption(parser):
    parser.addoption("--subjects", help=f"run only these, joined by commas: {', '.join(SUBJECTS)}")
    parser.addoption("--seed", type=int, default=0, help="for models that name no random_state")


def seed_generators(config):
    """A model with no `random_state` draws from these, and would differ from run to run."""
    random.seed(config.getoption("seed"))
    np.random.seed(config.getoption("seed"))


def pytest_collectstart(collector):
    seed_generators(collector.config)


def pytest_runtest_setup(item):
    seed_generators(item.config)


def pytest_runtest_call(item):
    # Seeded again, since the test that happens to come first also pays for shared fixtures.
    seed_generators(item.config)


def chosen_patterns(config):
    subjects = config.getoption("subjects")
    return [p for name in subjects.split(",") for p in SUBJECTS[name].split()] if subjects else []


def pytest_configure(config):
    if config.getoption("subjects"):
        settings.register_profile("brief", settings.get_profile("seeded"), max_examples=15)
        settings.load_profile("brief")
    for pattern in chosen_patterns(config):
        if not any(TESTS.glob(pattern)):
            raise pytest.UsageError(f"no test matches {pattern}; mend SUBJECTS in {__file__}")


def pytest_ignore_collect(collection_path, config):
    patterns = chosen_patterns(config)
    if patterns and collection_path.match("test_*.py"):
        return not any(map(collection_path.match, patterns)) or None
    return None


def needs_cuda(item):
    # The fixtures `device` and `run` ask for the library only once they know their parameter.
    fixtures = {"cuda_library", "device", "run"}
    return item.path.parent.name == "cuda" and not fixtures.isdisjoint(item.fixturenames)


def runs_only_once(item):
    """Whether a test is in ONLY_ONCE, or is a random one whose seed is not one of every three."""
    name = f"{item.path.relative_to(TESTS)}::{item.name}"
    seed = item.callspec.params.get("seed", 0) if hasattr(item, "callspec") else 0
    return seed % 3 != 0 or any(fnmatch(name, pattern) for pattern in ONLY_ONCE)


def pytest_collection_modifyitems(config, items):
    """Deselects what needs a CUDA library that was not built, and what `--subjects` leaves out."""
    has_cuda = os.environ.get("ORTCY_CUDA") == "1" or any(Path(PACKAGE).glob("lib/libortcy_cuda*"))
    is_rerun = config.getoption("subjects")
    kept, deselected = [], []
    for item in items:
        is_left_out = (not has_cuda and needs_cuda(item)) or (is_rerun and runs_only_once(item))
        (deselected if is_left_out else kept).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = kept
    gc.freeze()  # so that no later collection walks through all the imported libraries


@pytest.fixture(params=_isa.supported())
def isa(request, monkeypatch):
    """Runs a test once for each instruction set that this CPU has."""
    monkeypatch.setenv("ORTCY_ISA", request.param)
    return request.param
