"""Prepares docstrings for the manual's reference."""

import re
from typing import Any

import griffe


class Docstrings(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            # Cython puts the signature first, and the page shows that of the stub already.
            text = re.sub(rf"\A(\w+\.)?{obj.name}\(.*\).*\n*", "", obj.docstring.value)
            # Only under this heading is an example rendered as a session of Python.
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", text, flags=re.M)
