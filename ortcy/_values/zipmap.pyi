from typing import final

@final
class Zipper: ...
