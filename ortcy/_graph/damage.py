"""Turns the failures that a damaged model causes in our Python code into ModelErrors.

The passes assume that names are text and that nodes follow their schemas. Checking that first would
slow every load, so the damage is looked for only once something has failed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from google.protobuf.message import Message
from onnx import ModelProto, NodeProto, checker

from ortcy._graph.graph import all_nodes, domain_of, node_name, subgraphs
from ortcy.errors import ModelError, OrtError

# What code raises when a list is shorter, or a value of another type, than it assumed.
_SYMPTOMS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def schema_fault(model: ModelProto, node: NodeProto) -> str:
    """How a node's inputs, outputs or attributes depart from its schema, or ''."""
    context = checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {domain_of(o): o.version for o in model.opset_import}
    try:
        checker.check_node(node, context)
    except checker.ValidationError as error:
        return str(error).partition("\n")[0]
    return ""


def _text_faults(message: Message) -> Iterator[str]:
    """protobuf gives bytes in place of a string that is not UTF-8."""
    for field, held in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for inner in [held] if isinstance(held, Message) else held:
                yield from _text_faults(inner)
        elif field.type == field.TYPE_STRING:
            for text in [held] if isinstance(held, str | bytes) else held:
                if isinstance(text, bytes):
                    yield f"{field.containing_type.name}.{field.name} {text!r:.80} is not UTF-8"


def _faults(model: ModelProto) -> Iterator[str]:
    yield from _text_faults(model)
    for node in all_nodes(model.graph):
        # Taken alone, a node with a subgraph fails the check for the outer names that it reads.
        if not any(subgraphs(node)) and (fault := schema_fault(model, node)):
            yield f"{node.op_type} node '{node_name(node)}' is malformed: {fault}"


@contextmanager
def reporting_damage(model: ModelProto) -> Iterator[None]:
    """Wraps code that reads or edits `model`."""
    try:
        yield
    except OrtError:
        raise
    except _SYMPTOMS as error:
        try:
            fault = next(_faults(model), "")
        except _SYMPTOMS:  # onnx's checker can fail on damage too
            fault = ""
        if fault:
            raise ModelError(f"the model is damaged: {fault}; export it again") from error
        raise ModelError(
            f"ortcy cannot read the model's graph ({type(error).__name__}: {error}); "
            "if onnxruntime loads it, pass accelerate=False and report this as a bug"
        ) from error
