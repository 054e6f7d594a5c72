"""The base of all that traced code gets in place of a real object."""

from typing import Any, NoReturn

from ortcy._importers.tracing.trace import refuse

_LOOKS = "bool len iter contains hash int float index complex str repr format array eq ne "
_LOOKS += "lt le gt ge add sub mul radd rsub rmul rtruediv"


class Opaque:
    """Ends the trace at any attempt to learn something about it."""

    def __init__(self, reason: str, meaning: Any = None) -> None:
        vars(self).update(_reason=reason, _meaning=meaning)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse(self._reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # numpy and pandas ask what kind of object this is
            raise AttributeError(name)
        self._refuse()

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            refuse(f"sets the attribute `{name}`")
        super().__setattr__(name, value)


for _name in _LOOKS.split():
    setattr(Opaque, f"__{_name}__", Opaque._refuse)
