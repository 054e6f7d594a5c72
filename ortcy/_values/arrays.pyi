from typing import final

@final
class Owner: ...
