"""Keeps the rewrite from folding an initializer whose value a SessionOptions supplies."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ortcy._load.options import Options
from ortcy._runtime.api import is_shared
from ortcy._runtime.package import too_old
from ortcy.errors import RuntimeUnavailable

if TYPE_CHECKING:
    from onnx import ModelProto


def find_supplied(
    options: Options, list_initializers: Callable[[], Mapping[str, str | None]]
) -> frozenset[str]:
    """Those that the options supply. Raises if the session would not receive them."""
    if options.given is None:
        return frozenset()
    supplied = options.given.supplied(list_initializers())
    if supplied and not options.given.applies:
        subject = f"the initializer {min(supplied)!r} in sess_options"
        if is_shared():
            raise ValueError(f"{subject} would be lost with its providers; drop `providers`")
        raise RuntimeUnavailable(too_old(subject))
    return supplied


def find_inner(model: "ModelProto", options: Options) -> frozenset[str]:
    """As `find_supplied`, among the constants that are not the main graph's initializers."""
    from ortcy._graph.graph import all_nodes, subgraphs

    def list_inner() -> dict[str, None]:
        nodes = list(all_nodes(model.graph))
        # The runtime turns Constant nodes into initializers.
        names = [name for node in nodes if node.op_type == "Constant" for name in node.output]
        names += [t.name for node in nodes for graph in subgraphs(node) for t in graph.initializer]
        return dict.fromkeys(names)

    return find_supplied(options, list_inner)


def as_variables(model: "ModelProto", names: frozenset[str]) -> Callable[[], None]:
    """Lists those initializers as inputs, whose value is unknown. Returns what undoes that."""
    from onnx.helper import make_tensor_value_info

    inputs = model.graph.input
    unlisted = names - {value.name for value in inputs}
    inputs.extend(
        make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in model.graph.initializer
        if tensor.name in unlisted
    )

    def restore() -> None:
        for value in [value for value in inputs if value.name in unlisted]:
            inputs.remove(value)

    return restore
