"""Settings of the whole process. They are onnxruntime's own functions, under the same names."""

import os
from typing import Any

from ortcy._runtime.package import package
from ortcy.errors import RuntimeUnavailable


def set_seed(seed: int) -> None:
    """Seeds the random operators that have no seed of their own.

    Args:
        seed: Any integer of 64 bits.

    Example:
        >>> ortcy.set_seed(7)
    """
    package("set_seed").set_seed(seed)


def register_execution_provider_library(name: str, path: str | os.PathLike[str]) -> None:
    """Loads a plug-in provider, which `providers=` can then name by its devices' `ep_name`.

    Args:
        name: Any label that no other library has.
        path: The provider's shared library.

    Raises:
        RuntimeUnavailable: The library cannot be loaded.

    Example:
        >>> import onnxruntime_ep_webgpu as webgpu  # doctest: +SKIP
        >>> path = webgpu.get_library_path()  # doctest: +SKIP
        >>> ortcy.register_execution_provider_library("webgpu", path)  # doctest: +SKIP
    """
    register = package("a plug-in provider").register_execution_provider_library
    try:
        register(name, os.path.abspath(path))
    except Exception as error:  # the package's errors have no common base
        raise RuntimeUnavailable(f"cannot register {os.fspath(path)}: {error}") from None


def get_ep_devices() -> list[Any]:
    """An `onnxruntime.OrtEpDevice` for each device of each provider, plug-ins included.

    Example:
        >>> "CPUExecutionProvider" in [device.ep_name for device in ortcy.get_ep_devices()]
        True
    """
    return list(package("get_ep_devices").get_ep_devices())
