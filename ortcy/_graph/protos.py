"""ONNX's messages, and the values that they hold, without the package `onnx`.

Importing that package can take a second, which is many times what a small network needs to load.
Its generated module of messages needs only protobuf, and defines the same classes each time.
"""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ortcy._dtypes import Array, dtype_of

__all__ = [
    "AttributeProto",
    "FunctionProto",
    "GraphProto",
    "ModelProto",
    "NodeProto",
    "TensorProto",
    "TypeProto",
    "ValueInfoProto",
    "attribute_value",
    "to_array",
]
_MESSAGES = "onnx.onnx_ml_pb2"


def _messages() -> ModuleType:
    package = None if "onnx" in sys.modules else find_spec("onnx")
    spec = package and PathFinder.find_spec(_MESSAGES, package.submodule_search_locations)
    if not spec or not spec.loader:
        return import_module(_MESSAGES)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import (
        AttributeProto,
        FunctionProto,
        GraphProto,
        ModelProto,
        NodeProto,
        TensorProto,
        TypeProto,
        ValueInfoProto,
    )
else:
    _module = _messages()
    AttributeProto, FunctionProto = _module.AttributeProto, _module.FunctionProto
    GraphProto, ModelProto, NodeProto = _module.GraphProto, _module.ModelProto, _module.NodeProto
    TensorProto, TypeProto = _module.TensorProto, _module.TypeProto
    ValueInfoProto = _module.ValueInfoProto

# The field that holds the usual kinds of attribute, and of tensor.
_SINGLE: dict[int, str] = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
}
_REPEATED: dict[int, str] = {
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
}
_ELEMENTS: dict[int, str] = {
    TensorProto.FLOAT: "float_data",
    TensorProto.DOUBLE: "double_data",
    TensorProto.INT64: "int64_data",
    TensorProto.INT32: "int32_data",
    TensorProto.BOOL: "int32_data",
}


def attribute_value(attribute: AttributeProto) -> Any:
    """Does what `onnx.helper.get_attribute_value` does, and leaves it the unusual kinds."""
    if attribute.type in _SINGLE and not attribute.ref_attr_name:
        return getattr(attribute, _SINGLE[attribute.type])
    if attribute.type in _REPEATED and not attribute.ref_attr_name:
        return list(getattr(attribute, _REPEATED[attribute.type]))
    from onnx import helper

    return helper.get_attribute_value(attribute)


def to_array(tensor: TensorProto) -> Array:
    """Does what `onnx.numpy_helper.to_array` does, and leaves it the unusual kinds."""
    is_inside = tensor.data_location != TensorProto.EXTERNAL and not tensor.HasField("segment")
    if tensor.data_type not in _ELEMENTS or not is_inside:
        from onnx import numpy_helper

        return numpy_helper.to_array(tensor)
    dtype = dtype_of(tensor.data_type)
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, dtype).reshape(tensor.dims)
    return np.array(getattr(tensor, _ELEMENTS[tensor.data_type]), dtype).reshape(tensor.dims)
