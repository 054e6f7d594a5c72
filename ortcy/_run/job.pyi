from typing import final

@final
class BoundJob: ...
