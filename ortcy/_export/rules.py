"""How each operation is written in ONNX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ortcy._dtypes import Array, code_of
from ortcy._export import bodies
from ortcy._export.trees import forest_body
from ortcy._export.writer import Writer, cast_node
from ortcy._graph.graph import ML, ortcy_node
from ortcy._ir.ops import ELEMENTWISE, FLOAT64, INT64, OPERATIONS, TEXT, sums_of_pairs
from ortcy._ir.value import Value, in_order
from ortcy.errors import ModelError

_SIZELESS = ("constant", "switch")  # they have no rows until they are broadcast


def _elementwise(writer: Writer, value: Value) -> str:
    operation = OPERATIONS[value.op]
    if operation.formula and not operation.onnx:
        result = operation.formula(*value.arguments)
        for part in in_order([result], lambda x: () if x in writer.names else x.arguments):
            if part not in writer.names:
                writer.names[part] = write_value(writer, part)
        return writer.names[result]
    if value.op == "erf" and value.dtype == FLOAT64:
        raise ModelError("onnxruntime has no erf of float64; use ortcy.Predictor for this model")
    names = [writer.names[argument] for argument in value.arguments]
    if all(argument.op in _SIZELESS for argument in value.arguments):
        names[-1] = writer.with_rows(value.arguments[-1])
    return writer.node(operation.onnx, *names)


def _switch(writer: Writer, value: Value, *, name: str) -> str:
    (is_on,) = (x.is_on for x in writer.program.description.switches if x.name == name)
    return writer.constant(is_on, name)


def _reduce(op_type: str, writer: Writer, value: Value, x: str, *, groups: int) -> str:
    if groups > 1:
        x = writer.node(
            "Reshape", x, writer.integers(-1, groups, value.arguments[0].width // groups)
        )
    return writer.node(op_type, x, writer.integers(-1), keepdims=int(groups == 1))


def _argsort(writer: Writer, value: Value, x: str, *, count: int) -> str:
    return writer.add(helper.make_node("TopK", [x, writer.integers(count)], ["", ""], largest=0))


def _searchsorted(writer: Writer, value: Value, x: str, *, edges: Array, offsets: Array) -> str:
    inputs = {"x": x, "edges": writer.constant(edges), "offsets": writer.constant(offsets)}
    return writer.call("searchsorted", inputs, bodies.searchsorted(int(np.diff(offsets).max())))


def _encode(writer: Writer, value: Value, x: str, *, keys: Array) -> str:
    attributes: dict[str, Any] = {
        "values_tensor": numpy_helper.from_array(np.arange(len(keys), dtype=INT64)),
        "default_tensor": numpy_helper.from_array(np.array([len(keys)], INT64)),
    }
    if keys.dtype == TEXT:
        attributes["keys_strings"] = keys.tolist()
    else:
        attributes["keys_tensor"] = numpy_helper.from_array(keys)
    return writer.node("LabelEncoder", x, domain=ML, **attributes)


def _lookup(writer: Writer, value: Value, indices: str, *, table: Array) -> str:
    entries = writer.node("Gather", writer.constant(table), indices)
    return entries if table.ndim == 1 else writer.node("Flatten", entries)


def _one_hot(writer: Writer, value: Value, indices: str, *, count: int) -> str:
    columns = writer.node("OneHotEncoder", indices, domain=ML, cats_int64s=range(count))
    return writer.node("Flatten", columns)


def _measure(writer: Writer, value: Value, x: str, *, samples: Array, measure: str) -> str:
    inputs = {"x": x, "samples": writer.constant(samples), "measure": writer.constant(measure)}
    return writer.call("measure", inputs, bodies.measure(measure, value.dtype))


def _call_with_constants(writer: Writer, value: Value, x: str, body: str, **more: float) -> str:
    """Passes each attribute, for the reader, even if the body does not need it."""
    constants = {name: writer.constant(item) for name, item in (value.attributes | more).items()}
    return writer.call(value.op, {"x": x} | dict(sorted(constants.items())), body)


def _sparse_measure(writer: Writer, value: Value, x: str, *, measure: str, **_: Array) -> str:
    return _call_with_constants(writer, value, x, bodies.sparse_measure(measure))


def _tree_measure(writer: Writer, value: Value, x: str, *, measure: str, **_: Any) -> str:
    return _call_with_constants(writer, value, x, bodies.measure(measure, value.dtype))


def _within(writer: Writer, value: Value, x: str, *, measure: str, radius: float, **_: Any) -> str:
    limits = {"squares": radius * radius, "haversine": np.sin(min(radius, np.pi) / 2) ** 2}
    body, limit = bodies.within(measure, value.dtype), limits.get(measure, radius)
    return _call_with_constants(writer, value, x, body, limit=limit, beyond=np.inf)


def _bincount(writer: Writer, value: Value, indices: str, weights: str, *, width: int) -> str:
    inputs = {"indices": indices, "weights": weights, "width": writer.integers(width)}
    return writer.call("bincount", inputs, bodies.BINCOUNT)


def _votes(writer: Writer, value: Value, sums: str, *, intercepts: Array) -> str:
    pairs = np.concatenate([*sums_of_pairs(value.width), *np.triu_indices(value.width, 1)])
    inputs = {"sums": sums, "intercepts": writer.constant(intercepts)}
    inputs |= {"pairs": writer.constant(pairs.astype(INT64)), "width": writer.integers(value.width)}
    return writer.call("votes", inputs, bodies.VOTES)


def _hash(writer: Writer, value: Value, x: str) -> str:
    if value.arguments[0].dtype != TEXT:
        x = writer.add(cast_node(x, "", TEXT))
    return writer.add(ortcy_node("CityHash", [x], [""], ""))


def _counts(writer: Writer, value: Value, texts: str, *, vectorizer: dict[str, Any]) -> str:
    counted = ortcy_node("DocumentsToDense", ["texts"], ["floats"], "counts", **vectorizer)
    return writer.call(
        "counts", {"texts": texts}, [counted, cast_node("floats", "result", value.dtype)]
    )


def _require(writer: Writer, value: Value, *tensors: str, columns: Array, reason: str) -> str:
    inputs = dict(zip(("tested", "suspects"), tensors, strict=False))
    inputs |= {"columns": writer.constant(columns), "reason": writer.constant(reason)}
    return writer.call("require", inputs, bodies.require(value.arguments[0].dtype))


# Each takes the writer, the value, the names of its arguments, and its attributes.
_RULES: dict[str, Callable[..., str]] = {
    "input": lambda w, _, name, **__: name,
    "switch": _switch,
    "constant": lambda w, _, values: w.constant(values),
    "cast": lambda w, _, x, dtype: w.node("Cast", x, to=code_of(dtype)),
    "take": lambda w, _, x, indices: w.node("Gather", x, w.constant(indices), axis=1),
    "concat": lambda w, _, *parts: w.node("Concat", *parts, axis=1) if parts[1:] else parts[0],
    "take_along": lambda w, _, x, indices: w.node("GatherElements", x, indices, axis=1),
    "sum": partial(_reduce, "ReduceSum"),
    "max": partial(_reduce, "ReduceMax"),
    "cumsum": lambda w, _, x: w.node("CumSum", x, w.integers(1)),
    "softmax": lambda w, _, x: w.node("Softmax", x),
    "argmax": lambda w, _, x: w.node("ArgMax", x, axis=1),
    "argsort": _argsort,
    "searchsorted": _searchsorted,
    "encode": _encode,
    "lookup": _lookup,
    "one_hot": _one_hot,
    "product": lambda w, _, x, weights: w.node("MatMul", x, w.constant(weights)),
    "forest": lambda w, _, x, forest: w.call("forest", {"x": x}, forest_body(forest)),
    "measure": _measure,
    "sparse_measure": _sparse_measure,
    "tree_measure": _tree_measure,
    "within": _within,
    "bincount": _bincount,
    "votes": _votes,
    "couple": lambda w, value, x: w.call("couple", {"matrix": x}, bodies.couple(value.width)),
    "hash": _hash,
    "counts": _counts,
    "require": _require,
}


def write_value(writer: Writer, value: Value) -> str:
    """Adds the nodes for a value whose arguments have been written. Returns its name."""
    if value.op in ELEMENTWISE:
        return _elementwise(writer, value)
    return _RULES[value.op](
        writer, value, *map(writer.with_rows, value.arguments), **value.attributes
    )
