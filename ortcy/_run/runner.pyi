from typing import final

from ortcy._load.model import Model

@final
class Runner:
    def replace(self, model: Model) -> Model: ...
