from typing_extensions import disjoint_base

@disjoint_base
class Control:
    def stop(self, reason: BaseException) -> None: ...
