"""A Forest as the attributes of a node of `ai.ortcy`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._graph.graph import ortcy_node
from ortcy._graph.protos import NodeProto, TensorProto, attribute_value, to_array
from ortcy._ir.forest import (
    FLAGS,
    INTEGER_LISTS,
    REAL_LISTS,
    Aggregate,
    Decision,
    Forest,
    Transform,
)


def _read(held: dict[str, Any], name: str, kind: type) -> Any:
    if not isinstance(held.get(name), kind):
        raise ValueError(f"{name} is missing or of the wrong type")
    return held[name]


def _read_list(held: dict[str, Any], name: str) -> Array:
    is_real = name in REAL_LISTS
    if name not in held:
        return np.empty(0, np.float32 if is_real else np.int64)
    tensor = _read(held, name, TensorProto)
    if name == "labels" and tensor.data_type == TensorProto.STRING:
        return np.array(tensor.string_data[:], object)
    integers = (TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64)
    if tensor.data_type not in ((TensorProto.FLOAT, TensorProto.DOUBLE) if is_real else integers):
        raise ValueError(f"{name} has the wrong element type")
    values = to_array(tensor).ravel()
    return values if is_real else values.astype(np.int64)


def read_forest(node: NodeProto, prefix: str = "") -> Forest:
    """Reads the attributes of a stored node whose names start with `prefix`.

    Raises ValueError if one is missing or of the wrong type. Whether the lists agree with
    each other is left to the kernel, which checks that at load.
    """
    held = {
        attribute.name.removeprefix(prefix): attribute_value(attribute)
        for attribute in node.attribute
        if attribute.name.startswith(prefix)
    }
    fields: dict[str, Any] = {n: _read_list(held, n) for n in INTEGER_LISTS + REAL_LISTS}
    weights = len(fields["leaf_weights"])
    implied = {
        "set_offsets": np.zeros(1, np.int64),
        "leaf_offsets": np.arange(weights + 1, dtype=np.int64),
        "leaf_targets": np.zeros(weights, np.int64),
    }
    fields |= {name: values for name, values in implied.items() if not len(fields[name])}
    held.setdefault("decision", b"NONE")
    for name, rule in (
        ("aggregate", Aggregate),
        ("transform", Transform),
        ("decision", Decision),
    ):
        fields[name] = rule(_read(held, name, bytes).decode())
    if fields["decision"] is Decision.OUTLIER:
        fields |= {n: _read(held, n, float) for n in ("outlier_scale", "outlier_offset")}
    fields |= {name: bool(held.get(name)) for name in FLAGS}
    return Forest(target_count=_read(held, "target_count", int), **fields)


def forest_node(
    forest: Forest, inputs: Sequence[str], outputs: Sequence[str], name: str, *, op_type: str = ""
) -> NodeProto:
    """Makes a stored node. Without `op_type`, it takes a matrix and gives float scores."""
    return ortcy_node(op_type or forest.op_type, inputs, outputs, name, **forest.attributes())
