"""DLPack for every element type.

numpy does the exchange. It knows neither bfloat16 nor float8, so those cross it as unsigned
integers, and the type code in the capsule is changed on the far side.
"""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport strcmp

import numpy as np

from ortcy._dtypes import code_of, dtype_of


cdef struct TensorHead:
    void* data
    int32_t device_type
    int32_t device_id
    int32_t rank
    uint8_t type_code

cdef struct VersionedHead:
    uint32_t major
    uint32_t minor
    void* manager
    void* deleter
    uint64_t flags
    TensorHead tensor

cdef enum:
    DL_UNSIGNED = 1

# Main memory: plain, or pinned for CUDA.
HOST_DEVICES = (1, 3)
DL_CODES = {16: 4, 17: 10, 18: 11, 19: 12, 20: 13, 26: 14}
ELEMENT_TYPES = {dl_code: element for element, dl_code in DL_CODES.items()}


cdef TensorHead* head_of(object capsule) except NULL:
    if strcmp(PyCapsule_GetName(capsule), "dltensor_versioned") == 0:
        return &(<VersionedHead*>PyCapsule_GetPointer(capsule, "dltensor_versioned")).tensor
    return <TensorHead*>PyCapsule_GetPointer(capsule, "dltensor")


class _AsUnsigned:
    def __init__(self, source):
        self.source = source
        self.element = None

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()

    def __dlpack__(self, **request):
        capsule = self.source.__dlpack__(**request)
        cdef TensorHead* head = head_of(capsule)
        self.element = ELEMENT_TYPES.get(head.type_code)
        if self.element:
            head.type_code = DL_UNSIGNED
        return capsule


def is_on_device(source):
    locate = getattr(source, "__dlpack_device__", None)
    return locate is not None and locate()[0] not in HOST_DEVICES


def to_array(source):
    """A numpy view of a DLPack tensor."""
    if is_on_device(source):
        raise ValueError("it is on a device; move it to the CPU, or use OrtValue.from_dlpack")
    exporter = _AsUnsigned(source)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError) as error:
        raise ValueError(str(error)) from error
    return array.view(dtype_of(exporter.element)) if exporter.element else array


def to_capsule(array, request):
    """What `array.__dlpack__(**request)` would give if numpy knew every dtype."""
    dl_code = DL_CODES.get(code_of(array.dtype))
    if dl_code is None:
        return array.__dlpack__(**request)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**request)
    head_of(capsule).type_code = dl_code
    return capsule
