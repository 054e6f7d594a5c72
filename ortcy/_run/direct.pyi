from typing import final

from typing_extensions import disjoint_base

@final
class _Workspace: ...

@disjoint_base
class Feeder: ...
