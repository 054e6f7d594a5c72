"""Devices and element types, as onnxruntime's Python functions name them."""

from typing import Any

import numpy as np

from ortcy._dtypes import code_of, code_of_onnx
from ortcy._runtime.package import package
from ortcy.errors import InputError

# The names by which providers find their allocators.
_ALLOCATORS = {"cpu": "Cpu", "cuda": "Cuda", "webgpu": "WebGPU_Buf", "dml": "DML", "cann": "Cann"}


def element_code(element_type: Any) -> int:
    """The C API's code for a numpy type, or for one of `onnx.TensorProto`."""
    if isinstance(element_type, int):
        return code_of_onnx(element_type)
    if not (code := code_of(np.dtype(element_type))):
        raise InputError(f"ONNX has no type for {np.dtype(element_type)}")
    return code


def memory_of(device: Any, name: str = "") -> Any:
    """The OrtMemoryInfo of an onnxruntime.OrtDevice."""
    onnxruntime = package("a value on a device")
    device = device._get_c_device() if isinstance(device, onnxruntime.OrtDevice) else device
    kind = onnxruntime.OrtMemoryInfoDeviceType(device.device_type())
    return onnxruntime.OrtMemoryInfo.create_v2(
        _ALLOCATORS.get(name, name or kind.name),
        kind,
        device.vendor_id(),
        device.device_id(),
        onnxruntime.OrtDeviceMemoryType.DEFAULT,
        0,
        onnxruntime.OrtAllocatorType.ORT_DEVICE_ALLOCATOR,
    )


def memory_named(device_type: str, device_id: int, vendor_id: int = -1) -> Any:
    """The OrtMemoryInfo of a device such as "cuda"."""
    make = package("a value on a device").OrtDevice.make
    try:
        device = make(device_type, device_id, vendor_id)
    except Exception as error:  # it raises that very class
        raise InputError(f"{device_type!r} names no device: {error}") from None
    return memory_of(device, device_type)
