"""Guards WebGPU's graph capture, which replays a run on the buffers that it was first given."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ortcy._load.model import Model
from ortcy.errors import InputError

UNCAPTURED = -1
NEEDS_FIXED_VALUES = (
    "this session captures its graph, so it needs run_with_iobinding, with every input and output "
    f"bound to an OrtValue on the device; or set the run's entry gpu_graph_id to {UNCAPTURED}"
)


def _graph_id(run_options: Any) -> int:
    with contextlib.suppress(AttributeError, RuntimeError):  # none, or no such entry
        return int(run_options.get_run_config_entry("gpu_graph_id"))
    return 0


def _addresses(values: Mapping[Any, Any]) -> dict[Any, int]:
    if not all(hasattr(v, "device_name") and v.device_name() == "webgpu" for v in values.values()):
        raise InputError(NEEDS_FIXED_VALUES)
    return {key: value.data_ptr() for key, value in values.items()}


def pin(
    model: Model, inputs: Mapping[str, Any], targets: Mapping[str, Any], run_options: Any
) -> None:
    """Keeps a graph's first values alive, and refuses others, which a replay would not touch."""
    if not model.options.captures or (graph := _graph_id(run_options)) == UNCAPTURED:
        return
    values = {**inputs, **{(name,): target for name, target in targets.items()}}
    if _addresses(values) != _addresses(model.captured.setdefault(graph, values)):
        raise InputError(
            f"graph {graph} was captured with other values; update those in place, or call "
            f"release_captured_graph({graph}) first"
        )
