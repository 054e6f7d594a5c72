import pytest

from ortcy._runtime.api import is_shared


@pytest.fixture
def shared():
    """For what needs the runtime inside the onnxruntime package."""
    if not is_shared():
        pytest.skip("needs onnxruntime 1.23, without ORTCY_RUNTIME")
