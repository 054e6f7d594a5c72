"""The files that hold a model's external data.

onnx's own reader refuses symbolic and hard links, which onnxruntime follows, and overlooks sparse
tensors. This one accepts what onnxruntime does.
"""

import math
import os
import stat
from functools import cached_property
from typing import TYPE_CHECKING

from ortcy._dtypes import PACKED_BITS, code_of_onnx, dtype_of

if TYPE_CHECKING:
    from onnx import TensorProto


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _byte_count(tensor: "TensorProto") -> int:
    code = code_of_onnx(tensor.data_type)
    bits = PACKED_BITS.get(code) or 8 * dtype_of(code).itemsize
    return (int(math.prod(tensor.dims)) * bits + 7) // 8


class ExternalFiles:
    """Reads the files in `folder`, and refuses one that has changed since `remember` saw it.

    Links must not lead out of the folder. If the model's own file is a link, as in a Hugging Face
    cache, they may also lead to the folder of its target.
    """

    def __init__(self, folder: str, model_path: str | None) -> None:
        self._given = folder
        self._model_path = model_path
        self._stamps: dict[str, tuple[int, int, int] | None] = {}

    @cached_property
    def _folder(self) -> str:
        """Fixed at its first use, for the working directory and the links may change."""
        return os.path.realpath(self._given)

    def remember(self, location: str) -> None:
        try:
            self._stamps[location] = _stamp(os.stat(os.path.join(self._folder, location)))
        except (OSError, ValueError):  # whoever reads it will say what is wrong
            self._stamps[location] = None

    def paths(self) -> list[str]:
        return [os.path.join(self._folder, location) for location in self._stamps]

    def embed(self, tensor: "TensorProto") -> None:
        """Moves a tensor's external data into it. Raises OSError, TypeError or ValueError."""
        from pathlib import Path  # slow to import, and few models get here

        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        path = Path(os.path.realpath(os.path.join(self._folder, location)))
        allowed = [self._folder]
        if self._model_path:
            allowed.append(os.path.dirname(os.path.realpath(self._model_path)))
        if os.path.isabs(location) or not any(map(path.is_relative_to, allowed)):
            raise ValueError(f"{location!r} lies outside {self._folder}; move it there")
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError(f"{location!r} is not a regular file")
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", 0)) or _byte_count(tensor)
        with path.open("rb") as file:
            fits = offset >= 0 and 0 <= length <= os.fstat(file.fileno()).st_size - offset
            if fits:
                file.seek(offset)
                tensor.raw_data = file.read(length)
            stamp = _stamp(os.fstat(file.fileno()))
        if self._stamps.setdefault(location, stamp) != stamp:
            raise ValueError(f"{location!r} has changed since the model was loaded; open it again")
        if not fits:
            raise ValueError(f"{location!r} has no {length} bytes at offset {offset}")
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
