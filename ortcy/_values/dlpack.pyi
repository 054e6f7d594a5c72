from typing import Any

from ortcy._dtypes import Array

HOST_DEVICES: tuple[int, ...]
DL_CODES: dict[int, int]
ELEMENT_TYPES: dict[int, int]

def to_array(source: Any) -> Array: ...
def to_capsule(array: Array, request: dict[str, Any]) -> Any: ...
def is_on_device(source: Any) -> bool: ...
