import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests run side by side, and the idle threads of numpy and scikit-learn would spin on busy cores.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from ortcy.kernels import _isa

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(params=_isa.supported())
def isa(request, monkeypatch):
    """Runs a test once for each instruction set that this CPU has."""
    monkeypatch.setenv("ORTCY_ISA", request.param)
    return request.param
