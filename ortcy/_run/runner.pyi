from typing import final

@final
class Runner: ...
