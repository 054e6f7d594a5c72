from typing import final

@final
class Control:
    def stop(self, reason: Exception) -> None: ...

@final
class Runner: ...
