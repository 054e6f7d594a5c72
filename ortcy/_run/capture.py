"""Guards WebGPU's graph capture, which replays a run on the buffers that it was first given."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ortcy._load.model import Model
from ortcy.errors import InputError

UNCAPTURED = -1
_NEEDS_FIXED_VALUES = (
    "this session captures its graph, so it needs run_with_iobinding, with every input and output "
    f"bound to an OrtValue on the device; or set the run's entry gpu_graph_id to {UNCAPTURED}"
)


def _graph_id(run_options: Any) -> int:
    with contextlib.suppress(AttributeError, RuntimeError):  # none, or no such entry
        return int(run_options.get_run_config_entry("gpu_graph_id"))
    return 0


def _addresses(values: Mapping[Any, Any]) -> dict[Any, int]:
    if not all(hasattr(v, "device_name") and v.device_name() == "webgpu" for v in values.values()):
        raise InputError(_NEEDS_FIXED_VALUES)
    return {key: value.data_ptr() for key, value in values.items()}


def check_plain_run(run_options: Any) -> None:
    """Its values are temporary, so it must not be captured."""
    if _graph_id(run_options) != UNCAPTURED:
        raise InputError(_NEEDS_FIXED_VALUES)


@contextlib.contextmanager
def pinning(
    model: Model, inputs: Mapping[str, Any], targets: Mapping[str, Any], run_options: Any
) -> Iterator[None]:
    """Keeps a graph's first values alive, and refuses others, which a replay would not touch."""
    if model.captured is None or (graph := _graph_id(run_options)) == UNCAPTURED:
        yield
        return
    values: dict[object, Any] = {(name,): target for name, target in targets.items()}
    values.update(inputs.items())
    if _addresses(values) != _addresses(model.captured.get(graph, values)):
        raise InputError(
            f"graph {graph} was captured with other values; update those in place, or call "
            f"release_captured_graph({graph}) first"
        )
    yield
    model.captured.setdefault(graph, values)
