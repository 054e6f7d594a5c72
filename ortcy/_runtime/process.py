"""Settings of the whole process. They are onnxruntime's own functions, under the same names."""

import os
from typing import Any

from ortcy._runtime.package import package
from ortcy.errors import RuntimeUnavailable


def set_seed(seed: int) -> None:
    """Seeds the random operators that have no seed of their own."""
    package("set_seed").set_seed(seed)


def register_execution_provider_library(name: str, path: str | os.PathLike[str]) -> None:
    """Loads a plug-in provider, which `providers=` can then name by its devices' `ep_name`.

    `name` is any label that no other library has. Raises RuntimeUnavailable if it cannot be loaded.
    """
    register = package("a plug-in provider").register_execution_provider_library
    try:
        register(name, os.path.abspath(path))
    except Exception as error:  # the package's errors have no common base
        raise RuntimeUnavailable(f"cannot register {os.fspath(path)}: {error}") from None


def get_ep_devices() -> list[Any]:
    """An `onnxruntime.OrtEpDevice` for each device of each provider, plug-ins included."""
    return list(package("get_ep_devices").get_ep_devices())
