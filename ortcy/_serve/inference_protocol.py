"""The Open Inference Protocol over REST, with Triton's extension for binary tensors."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array, dtype_named
from ortcy._serve import tensors
from ortcy._serve.messages import Refusal, Request, Response, json_response, parse_json, to_json
from ortcy._serve.model import Model
from ortcy.errors import InputError

_HEADER_LENGTH = b"inference-header-content-length"


def _port(name: str, dtype: Any, shape: list[Any]) -> dict[str, Any]:
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    return {"name": name, "datatype": tensors.datatype_of(dtype), "shape": sizes}


def _port_of(name: str, value: Any, shape: list[Any]) -> dict[str, Any]:
    is_tensor = value.type.startswith("tensor(")
    return _port(name, dtype_named(value.type[len("tensor(") : -1]) if is_tensor else None, shape)


def _inputs(model: Model) -> list[dict[str, Any]]:
    columns, double = model.columns, np.dtype(float)
    if columns.names:
        return [_port(str(x.label), x.dtype or double, [None, 1]) for x in columns.used]
    if model.is_export:
        return [_port_of(x.name, x, x.shape) for x in model.predictor.session.get_inputs()]
    dtype = columns.used[0].dtype if columns.used else None
    return [_port("input", dtype or double, [None, columns.count or None])]


def _output(model: Model, method: str) -> dict[str, Any]:
    port = _port(method, np.dtype(float), [None, None])
    if model.is_compiled:
        value = model.predictor.session.get_outputs()[model.predictor._positions[method][0]]
        port = _port_of(method, value, [None, *(value.shape[1:] or [1])])
    if method == "predict" and isinstance(
        labels := model.predictor._predicted_labels(), np.ndarray
    ):
        port["datatype"] = tensors.datatype_of(tensors.as_tensor(labels).dtype)
    return port


def metadata(model: Model) -> dict[str, Any]:
    outputs = [_output(model, method) for method in model.methods]
    return {"name": model.name, "platform": "ortcy", "inputs": _inputs(model), "outputs": outputs}


def _parameter(holder: dict[str, Any], name: str, default: Any = None) -> Any:
    parameters = holder.get("parameters") or {}
    if type(parameters) is not dict:
        raise Refusal(400, "`parameters` is not an object")
    return parameters.get(name, default)


def _read_inputs(model: Model, inputs: list[Any], binary: memoryview) -> dict[str, Array]:
    arrays = {}
    for tensor in inputs:
        tensors.check_header(tensor)
        model.check_row_count(tensor["shape"][0])
        if (name := tensor["name"]) in arrays:
            raise InputError("the request has it twice", column=name)
        if (size := _parameter(tensor, "binary_data_size")) is None:
            arrays[name] = tensors.from_json(tensor)
        elif type(size) is int and 0 <= size <= len(binary):
            arrays[name], binary = tensors.from_bytes(tensor, binary[:size]), binary[size:]
        else:
            raise Refusal(400, f"the binary_data_size of {name!r:.80} does not fit the body")
    if binary:
        raise Refusal(400, f"the body has {len(binary):,} bytes that belong to no input")
    return arrays


def _values(array: Array) -> list[Any]:
    """Returns Python's own values, which are scored in the training's dtypes, as records are."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), None, array.astype(object))  # type: ignore[call-overload, unused-ignore]
    return list(array.tolist())


def _data(model: Model, arrays: dict[str, Array]) -> Any:
    (name, first), *others = arrays.items()
    if model.is_export and not model.columns.names:
        return arrays if others else first
    if not others and name not in model.columns.names:  # one matrix, or a vector of documents
        is_documents = first.dtype.kind == "O" and first.shape[1:] == (1,)
        return _values(first[:, 0] if is_documents and not model.columns.names else first)
    for name, array in arrays.items():
        if array.shape not in ((len(first),), (len(first), 1)):
            reason = f"its shape is {list(array.shape)}, and a column's is [{len(first)}, 1]"
            raise InputError(reason, column=name)
    columns = [_values(array.ravel()) for array in arrays.values()]
    return model.table_of(list(arrays), list(zip(*columns, strict=True)))


def _wanted(model: Model, content: dict[str, Any]) -> dict[str, bool]:
    """Returns the methods to call, and whether each is to be answered in bytes."""
    in_bytes = _parameter(content, "binary_data_output", False)
    outputs = content.get("outputs") or [{"name": method} for method in model.methods]
    if type(outputs) is not list or not all(type(output) is dict for output in outputs):
        raise Refusal(400, "`outputs` is a list of objects, each with a name")
    return {
        model.check_method(output.get("name")): bool(_parameter(output, "binary_data", in_bytes))
        for output in outputs
    }


def infer(model: Model, request: Request) -> Response:
    body = request.body
    length = request.headers.get(_HEADER_LENGTH, b"%d" % len(body))
    if not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
        raise Refusal(400, "the Inference-Header-Content-Length does not fit the body")
    content = parse_json(body[: int(length)])
    inputs = content.get("inputs") if type(content) is dict else None
    if type(inputs) is not list or not inputs:
        raise Refusal(400, "the body is an object with a list of `inputs`")
    if type(content.get("id") or "") is not str:
        raise Refusal(400, "the `id` is not a string")
    wanted = _wanted(model, content)
    arrays = _read_inputs(model, inputs, memoryview(body)[int(length) :])
    results = map(tensors.as_tensor, model.answers(_data(model, arrays), list(wanted)))
    outputs, blobs = [], []
    for (method, in_bytes), array in zip(wanted.items(), results, strict=True):
        outputs.append(output := _port(method, array.dtype, list(array.shape)))
        if in_bytes:
            blobs.append(tensors.to_bytes(array))
            output["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            output["data"] = array.ravel()
    answer: dict[str, Any] = {"model_name": model.name, "outputs": outputs}
    if type(content.get("id")) is str:
        answer["id"] = content["id"]
    if not blobs:
        return json_response(answer)
    head = to_json(answer)
    headers = [(b"content-type", b"application/octet-stream"), (_HEADER_LENGTH, b"%d" % len(head))]
    return Response(b"".join([head, *blobs]), headers)
