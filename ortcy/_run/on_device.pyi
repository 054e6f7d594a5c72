from collections.abc import Mapping, Sequence
from typing import Any

from ortcy._load.model import Model
from ortcy._run.runner import Runner
from ortcy._run.watchdog import Limit
from ortcy._values.value import OrtValue

def allocate(model: Model, shape: Sequence[int], element: int, memory_info: Any) -> OrtValue: ...
def run_on_device(
    runner: Runner, inputs: object, targets: Mapping[str, object], limit: Limit
) -> list[OrtValue]: ...
