from collections.abc import Iterable
from typing import final

from onnx import ModelProto

from ortcy._runtime.domains import Domains
from ortcy.custom import CustomOp

@final
class NodeOwner: ...

@final
class Overload: ...

def is_kernel_type(implementation: object) -> bool: ...
def attach(domains: Domains, operators: Iterable[CustomOp], model: ModelProto) -> None: ...
