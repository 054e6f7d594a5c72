"""Opens the model that a command was given."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from ortcy import OrtSession, Predictor
from ortcy._cli.terminal import UserError, about
from ortcy._load.source import Source

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

# The log level. onnxruntime raises each error that it logs, so a lower one would print it twice.
FATAL_ONLY = 4


def read_model(path: str) -> ModelProto:
    with about(path):
        return parsed(Source.of(path), path)


def parsed(source: Source, path: str) -> ModelProto:
    with about(path):
        model = source.parse()
    if not model.graph.output:
        raise UserError(f"{path} is not an ONNX model: it has no graph with outputs")
    return model


def open_session(path: str, options: Namespace) -> OrtSession:
    with about(path):
        return OrtSession(
            path,
            custom_libs=options.lib,
            fix_known_errors=options.fix_known_errors is not False,
            intra_op_num_threads=getattr(options, "threads", 1),
            log_severity_level=FATAL_ONLY,
        )


def open_predictor(path: str, options: Namespace, threads: int = 1, **settings: Any) -> Predictor:
    with about(path):
        return Predictor(
            path,
            custom_libs=options.lib,
            intra_op_num_threads=threads,
            log_severity_level=FATAL_ONLY,
            **settings,
        )


def required_inputs(model: ModelProto) -> list[ValueInfoProto]:
    defaults = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in defaults]


def dimensions(value: ValueInfoProto) -> list[int | None] | None:
    """A tensor's sizes, with None for each that is free; or None if its rank is free."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    sizes = value.type.tensor_type.shape.dim
    return [size.dim_value if size.dim_value > 0 else None for size in sizes]
