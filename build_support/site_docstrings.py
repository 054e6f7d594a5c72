"""Prepares docstrings for the manual's reference."""

import re
from typing import Any

import griffe


class Docstrings(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        obj.labels.discard("method descriptor")
        if obj.docstring:
            # Cython puts the signature first, and the page shows that of the stub already.
            text = re.sub(rf"\A(\w+\.)?{obj.name}\(.*\).*\n*", "", obj.docstring.value)
            # Only under this heading is an example rendered as a session of Python.
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", text, flags=re.M)

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        """Takes a compiled class's constructor from its stub: inspection shows only *args."""
        stub = cls.filepath.with_name(f"{cls.module.name}.pyi")
        if not stub.exists():
            return
        module = griffe.visit(cls.module.name, stub, stub.read_text(encoding="utf-8"))
        declared = module.classes[cls.name].members if cls.name in module.classes else {}
        if "__init__" in declared:
            cls.set_member("__init__", declared["__init__"])
