"""The element types of the C API, and the numpy dtypes that stand for them."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

FLOAT = 1
STRING = 8

# Code: (name in ONNX, name in numpy or ml_dtypes).
_NAMES = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    14: ("complex64", "complex64"),
    15: ("complex128", "complex128"),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("uint2", "uint2"),
    25: ("int2", "int2"),
    26: ("float8e8m0", "float8_e8m0fnu"),
}
_CODES = {name: code for code, (_, name) in _NAMES.items()}
FIRST_ML_DTYPE = 16
# onnxruntime packs these several to a byte, low bits first. ml_dtypes gives each a whole byte.
PACKED_BITS = {21: 4, 22: 4, 23: 4, 24: 2, 25: 2}
# ONNX's code: the C API's. The two agree on all other types.
_CODES_OF_ONNX = {24: 26, 25: 24, 26: 25}
_ONNX_CODES = {code: onnx_code for onnx_code, code in _CODES_OF_ONNX.items()}


def code_of_onnx(onnx_code: int) -> int:
    """The C API's code for a `TensorProto` element type."""
    return _CODES_OF_ONNX.get(onnx_code, onnx_code)


def onnx_code_of(code: int) -> int:
    """The `TensorProto` element type for a code of the C API."""
    return _ONNX_CODES.get(code, code)


def onnx_name(code: int) -> str:
    return _NAMES[code][0] if code in _NAMES else f"type {code}"


@cache
def dtype_of(code: int) -> np.dtype[Any]:
    if code not in _NAMES:
        raise TypeError(f"element type {code} is newer than this ortcy; cast it inside the model")
    if code < FIRST_ML_DTYPE:
        return np.dtype(_NAMES[code][1])
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _NAMES[code][1]))
    return dtype


def dtype_named(name: str) -> np.dtype[Any]:
    """Returns the dtype for ONNX's name of an element type, such as "double"."""
    return dtype_of(next(code for code in _NAMES if onnx_name(code) == name))


@cache
def code_of(dtype: np.dtype[Any]) -> int:
    """The element type that holds `dtype` unchanged, or 0."""
    return STRING if dtype.kind in "OSUT" else _CODES.get(dtype.name, 0)


def pack(array: Array, code: int) -> Array:
    bits = PACKED_BITS[code]
    per_byte = 8 // bits
    fields = np.zeros((-(-array.size // per_byte), per_byte), np.uint8)
    fields.ravel()[: array.size] = array.view(np.uint8).ravel() & (2**bits - 1)
    packed: Array = np.bitwise_or.reduce(fields << np.arange(0, 8, bits, dtype=np.uint8), axis=1)
    return packed


def unpack(packed: bytes, code: int, shape: tuple[int, ...]) -> Array:
    bits = PACKED_BITS[code]
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    fields = (np.frombuffer(packed, np.uint8)[:, None] >> shifts) & (2**bits - 1)
    array = np.empty(shape, dtype_of(code))
    array.reshape(-1).view(np.uint8)[:] = fields.ravel()[: array.size]
    return array
