from typing import final

from typing_extensions import disjoint_base

@final
class Match: ...

@disjoint_base
class Reader: ...
