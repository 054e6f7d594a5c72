"""The tensors of the Open Inference Protocol, as JSON and as bytes."""

import math
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._serve.messages import Refusal
from ortcy.errors import InputError

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
_DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
_JSON_TYPES: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
    "O": {str},
}
MOST_AXES = 8


def datatype_of(dtype: Any) -> str:
    return _DATATYPES.get(dtype, "BYTES")


def _malformed(name: str, cause: str) -> Refusal:
    return Refusal(400, f"the input {name!r:.80} {cause}")


def check_header(tensor: Any) -> None:
    """Refuses an input unless it has a name, a datatype and a shape."""
    if type(tensor) is not dict or type(name := tensor.get("name")) is not str:
        raise Refusal(400, "each input is an object with a name, a datatype, a shape and data")
    if type(tensor.get("datatype")) is not str or tensor["datatype"] not in DTYPES:
        raise _malformed(name, f"needs one of the datatypes {', '.join(DTYPES)}")
    shape = tensor.get("shape")
    is_short = type(shape) is list and 0 < len(shape) <= MOST_AXES
    if not is_short or not all(type(size) is int and size > 0 for size in tensor["shape"]):
        raise _malformed(name, f"needs a shape of 1 to {MOST_AXES} sizes, each of at least 1")


def from_json(tensor: dict[str, Any]) -> Array:
    """Returns an array of the tensor's datatype, or of objects if it has a null."""
    name, shape, values = tensor["name"], tensor["shape"], tensor.get("data")
    if type(values) is not list:
        raise _malformed(name, "needs a list as its data")
    if values and type(values[0]) is list:
        for size in shape[1:]:
            if not all(type(inner) is list and len(inner) == size for inner in values):
                raise _malformed(name, f"is not nested as its shape {shape} says")
            values = [value for inner in values for value in inner]
    if len(values) != math.prod(shape):
        raise _malformed(name, f"has {len(values):,} values, which does not fit its shape {shape}")
    dtype, kinds = DTYPES[tensor["datatype"]], set(map(type, values))
    if strays := kinds - _JSON_TYPES[dtype.kind] - {type(None)}:
        index = next(index for index, value in enumerate(values) if type(value) in strays)
        reason = f"it holds {values[index]!r:.40}, which is not {tensor['datatype']}"
        raise InputError(reason, row=index // math.prod(shape[1:]), column=name)
    if dtype.kind in "iu":
        numbers, limits = [value for value in values if value is not None], np.iinfo(dtype)
        if numbers and not limits.min <= min(numbers) <= max(numbers) <= limits.max:
            raise InputError(f"it holds a value beyond {tensor['datatype']}", column=name)
    holds_nulls = type(None) in kinds and dtype.kind != "f"  # a null becomes a float's NaN
    try:
        with np.errstate(over="raise"):
            return np.array(values, object if holds_nulls else dtype).reshape(shape)
    except FloatingPointError:
        raise InputError(f"it holds a value beyond {tensor['datatype']}", column=name) from None


def _texts(name: str, data: memoryview, count: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while len(texts) < count and end + 4 <= len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise _malformed(name, f"has an element {len(texts)} that is not UTF-8") from None
    if (len(texts), end) != (count, len(data)):
        raise _malformed(name, f"does not hold {count:,} texts, each after its 4-byte length")
    return texts


def from_bytes(tensor: dict[str, Any], data: memoryview) -> Array:
    name, shape, dtype = tensor["name"], tensor["shape"], DTYPES[tensor["datatype"]]
    if dtype.kind == "O":
        return np.array(_texts(name, data, math.prod(shape)), object).reshape(shape)
    if len(data) != math.prod(shape) * dtype.itemsize:
        raise _malformed(name, f"has {len(data):,} bytes, which does not fit its shape {shape}")
    array = np.frombuffer(data, np.uint8 if dtype.kind == "b" else dtype)
    return array.astype(dtype).reshape(shape)  # a copy, and so aligned


def to_bytes(array: Array) -> bytes:
    if array.dtype.kind != "O":
        return array.tobytes()
    texts = (text.encode() for text in array.flat)
    return b"".join(len(text).to_bytes(4, "little") + text for text in texts)


def as_tensor(result: Any) -> Array:
    """Returns a method's result with a datatype of the protocol. A vector becomes a column."""
    array = np.hstack(result) if isinstance(result, list) else np.asarray(result)
    if array.dtype.kind == "O" and not all(isinstance(value, str) for value in array.flat):
        array = np.array(array.tolist())  # such as integer labels, which pandas held as objects
    if datatype_of(array.dtype) == "BYTES":
        array = array.astype(str).astype(object)
    return array[:, None] if array.ndim == 1 else array
