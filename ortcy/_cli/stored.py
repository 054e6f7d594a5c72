"""Reads inputs and outputs from .npy, .npz and .pb files."""

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TypeProto, ValueInfoProto, numpy_helper

from ortcy._cli.models import dimensions, required_inputs
from ortcy._cli.terminal import UserError, about, shape_text
from ortcy._dtypes import Array, code_of_onnx, onnx_name
from ortcy._values.inputs import conform, describe
from ortcy.metadata import _ValueType

Feeds = dict[str, Any]

_CONTAINERS: dict[str | None, Any] = {
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "map_type": (onnx.MapProto, numpy_helper.to_dict),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def read_pb(path: Path, declared: TypeProto) -> tuple[str, Any]:
    """The name and the value in a file. Its bytes do not say which kind of message they are."""
    tensor = (onnx.TensorProto, lambda proto: numpy_helper.to_array(proto, str(path.parent)))
    kind, convert = _CONTAINERS.get(declared.WhichOneof("value"), tensor)
    with about(path):
        data = path.read_bytes()
        try:
            proto = kind.FromString(data)
            return proto.name, convert(proto)
        except (DecodeError, TypeError, KeyError, onnx.checker.ValidationError) as error:
            raise ValueError(f"it is not a {kind.__name__}: {error}") from None


def _read_numpy(path: Path) -> dict[str, Array]:
    """Arrays by name. A .npy file's has the name that numpy.savez gives to its first."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise ValueError("it holds Python objects; save text as .astype(str)") from None
        cause = "" if "pickle" in str(error) else f": {error}"
        raise ValueError(f"numpy cannot read arrays from it{cause}") from None


def conformed(value: Any, declared: ValueInfoProto) -> Any:
    """`value` as OrtSession would read it, so that onnxruntime is given the very same."""
    element = code_of_onnx(declared.type.tensor_type.elem_type)
    if not element:
        return value
    sizes = tuple(dimensions(declared) or ())
    try:
        if not isinstance(value, np.ndarray):
            raise ValueError("it is not an array")
        if value.dtype.kind == "S":
            value = np.char.decode(value, "utf-8")
        return np.array(conform(value, _ValueType("tensor", element, sizes)), order="C")
    except ValueError as error:
        wanted = f"{onnx_name(element)} {shape_text(sizes)}".rstrip()
        raise ValueError(
            f"{describe(value)} does not fit input {declared.name!r}, {wanted}: {error}"
        ) from None


def _read_file(path: Path, target: ValueInfoProto | None) -> dict[str, Any]:
    if path.suffix.lower() == ".pb":
        return dict([read_pb(path, target.type if target else TypeProto())])
    if path.suffix.lower() in (".npy", ".npz"):
        return _read_numpy(path)
    raise ValueError("inputs must be in a .npy, .npz or .pb file, or in a table; see --from")


def read_inputs(arguments: Sequence[str], model: ModelProto) -> Feeds:
    """Each argument is NAME=FILE or FILE. An array without a name takes the next free input."""
    declared = {value.name: value for value in model.graph.input}
    required = [value.name for value in required_inputs(model)]
    named = [text.partition("=") for text in arguments if "=" in text and not os.path.exists(text)]
    unnamed = [text for text in arguments if "=" not in text or os.path.exists(text)]
    feeds: Feeds = {}

    def next_free() -> str:
        return next((name for name in required if name not in feeds), "")

    for chosen, _, file in [*named, *(("", "", file) for file in unnamed)]:
        with about(file):
            values = _read_file(Path(file), declared.get(chosen or next_free()))
            if chosen and len(values) != 1:
                raise ValueError(f"it holds {list(values)}, and {chosen}= takes one array")
            for key, value in values.items():
                is_nameless = len(values) == 1 or re.fullmatch(r"arr_\d+", key)
                name = chosen or (next_free() if is_nameless and key not in declared else key)
                if name not in declared:
                    fault = f"no input {name!r}" if name else "no input left for it"
                    raise ValueError(f"the model has {fault}; its inputs are {required}")
                if name in feeds:
                    raise ValueError(f"input {name!r} is given twice")
                feeds[name] = conformed(value, declared[name])
    absent = [
        n for n in required if n not in feeds and not declared[n].type.HasField("optional_type")
    ]
    if absent:
        raise UserError(f"{', '.join(arguments)}: the model also needs {absent}; add --input")
    return feeds


def numbered(folder: Path, pattern: str) -> dict[int, Path]:
    """The entries whose names match `pattern`, by the number that it captures, in order."""
    with about(folder):
        matches = [(re.fullmatch(pattern, path.name), path) for path in folder.iterdir()]
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def read_numbered(folder: Path, role: str, declared: Sequence[ValueInfoProto]) -> Feeds:
    """The input_N.pb or output_N.pb files of a data set, by their names or else their numbers."""
    values: Feeds = {}
    names = [value.name for value in declared]
    for number, path in numbered(folder, rf"{role}_(\d+)\.pb").items():
        if number >= len(declared):
            raise UserError(f"{path}: the model has no such {role}; it has {names}")
        name, value = read_pb(path, declared[number].type)
        name = name if name in names else names[number]
        if name in values:
            raise UserError(f"{path}: another file also holds the {role} {name!r}")
        values[name] = value
    return values
