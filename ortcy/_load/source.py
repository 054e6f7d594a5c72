"""Where a model's bytes are, for loading it now and for pickling it later."""

import mmap
import os
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ortcy.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto

# A larger file is held open instead of in memory, and so can be read even after it is deleted.
LARGEST_IN_MEMORY = 1 << 20
GRAPH_FIELD, INITIALIZER_FIELD = 7, 5
PROTOBUF_LIMIT = "is over protobuf's limit of 2 GB once its external data is included"


class Source:
    """`path` is the model's file, if it has one. `folder` holds its external data."""

    def __init__(self, data: bytes, *, path: str | None = None, folder: str = "") -> None:
        self._data = data
        self._descriptor = -1
        self._stamp = (0, 0)
        self.path = path
        self.folder = folder
        self.size = len(data)

    @classmethod
    def of(cls, model: Any, folder: str = "") -> "Source":
        if isinstance(model, str | os.PathLike):
            return cls._of_file(os.path.abspath(os.fsdecode(model)))
        if isinstance(model, bytes | bytearray | memoryview):
            return cls(bytes(model), folder=folder)
        if type(model).__name__ == "ModelProto":
            return cls(serialize(model), folder=folder)
        raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")

    @classmethod
    def _of_file(cls, path: str) -> "Source":
        with open(path, "rb") as file:
            if not os.path.isfile(path):  # a pipe can be read only once
                return cls(file.read())
            stamp = _stamp_of(file.fileno())
            if stamp[0] <= LARGEST_IN_MEMORY:
                return cls(file.read(), path=path, folder=os.path.dirname(path))
            source = cls(b"", path=path, folder=os.path.dirname(path))
            source._descriptor, source._stamp, source.size = os.dup(file.fileno()), stamp, stamp[0]
        weakref.finalize(source, os.close, source._descriptor)
        return source

    @property
    def name(self) -> str:
        return self.path or "the model"

    def _content(self) -> bytes | mmap.mmap:
        if self._descriptor < 0:
            return self._data
        if _stamp_of(self._descriptor) != self._stamp:
            raise ModelError(f"{self.path} was overwritten after it was loaded; open it again")
        return mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)

    def read(self) -> bytes:
        return self._content()[:]

    @property
    def is_onnx(self) -> bool:
        """False for onnxruntime's own format, which ortcy cannot read."""
        return self._content()[4:8] != b"ORTM"

    @cached_property
    def _structure(self) -> list[tuple[int, int]]:
        try:
            return list(_spans_between_weights(self._content()))
        except (IndexError, ValueError):  # whoever parses it will say what is wrong
            return [(0, self.size)]

    def mentions(self, words: Iterable[str]) -> bool:
        """Whether an ONNX file has one of `words` outside its initializers."""
        content = self._content()
        return self.is_onnx and any(
            content.find(word.encode(), *span) >= 0 for word in words for span in self._structure
        )

    def parse(self) -> "ModelProto":
        """The model, with its external data inside it."""
        import onnx
        from google.protobuf.message import DecodeError

        model = onnx.ModelProto()
        try:
            model.ParseFromString(memoryview(self._content()))  # type: ignore[arg-type, unused-ignore]
            onnx.load_external_data_for_model(model, self.folder or os.getcwd())
        except DecodeError as error:
            raise ModelError(f"{self.name} is not an ONNX model: {error}") from None
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f"cannot read the external data of {self.name}: {error}") from None
        return model

    def self_contained(self) -> bytes:
        may_be_external = self.is_onnx and self._content().find(b"location") >= 0
        return serialize(self.parse()) if may_be_external else self.read()


def _varint(content: bytes | mmap.mmap, position: int) -> tuple[int, int]:
    """The number at `position`, and where it ends."""
    value = 0
    for index in range(10):
        byte = content[position + index]
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, position + index + 1
    raise ValueError("not protobuf")


def _fields(content: bytes | mmap.mmap, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number, start and end of each field of a message that has a length."""
    while position < end:
        key, position = _varint(content, position)
        size, position = _varint(content, position)
        if key & 7 == 2:
            yield key >> 3, position, position + size
            position += size
        elif key & 7:
            raise ValueError("neither a model nor a graph has such a field")


def _spans_between_weights(content: bytes | mmap.mmap) -> Iterator[tuple[int, int]]:
    """Searching a network's weights would take as long as loading them."""
    position = 0
    for field, *graph in _fields(content, 0, len(content)):
        for inner, start, end in _fields(content, *graph) if field == GRAPH_FIELD else ():
            if inner == INITIALIZER_FIELD:
                yield position, start
                position = end
    yield position, len(content)


def _stamp_of(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


def serialize(model: "ModelProto") -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return bytes(model.SerializeToString())
    except (EncodeError, ValueError):
        raise ModelError(f"the model {PROTOBUF_LIMIT}; pass its path to each process") from None
