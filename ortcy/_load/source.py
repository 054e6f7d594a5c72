"""Where a model's bytes are, for loading it now and for pickling it later."""

import mmap
import os
import weakref
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ortcy._importers.files import HEAD_BYTES, refuse_folder, refuse_native
from ortcy._load import scan
from ortcy._load.external import ExternalFiles
from ortcy._system import hold_content
from ortcy.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto

# A larger file is held open instead of in memory, and so can be read even after it is deleted.
LARGEST_IN_MEMORY = 1 << 20
PROTOBUF_LIMIT = "is over protobuf's limit of 2 GB once its external data is included"


class Source:
    """A serialized model. `path` is its file, if it has one, and `folder` has its external data.

    Make it with `of`, unless the bytes are known to have no external data.
    """

    def __init__(self, data: bytes, *, path: str | None = None, folder: str = "") -> None:
        self._data = data
        self._descriptor = -1
        self._stamp = (0, 0)
        self.path = path
        self._external = ExternalFiles(folder, path)
        self.size = len(data)
        self.supplied: frozenset[str] = frozenset()  # initializers that the options replace
        self.op_types: frozenset[str] | None = None  # all that it uses, if it has been parsed

    @classmethod
    def of(cls, model: Any, folder: str = "") -> "Source":
        if isinstance(model, str | os.PathLike):
            source = cls._of_file(os.path.abspath(os.fsdecode(model)))
        elif isinstance(model, bytes | bytearray | memoryview):
            source = cls(bytes(model), folder=folder)
        elif type(model).__name__ == "ModelProto":
            source = cls(serialize(model), folder=folder)
        else:
            raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")
        if source.is_onnx:
            refuse_native(source.content()[:HEAD_BYTES], source.name)
            for location in scan.external_locations(source.content(), source._weights):
                source._external.remember(location)
        return source

    @classmethod
    def _of_file(cls, path: str) -> "Source":
        refuse_folder(path)
        with open(path, "rb") as file:
            if not os.path.isfile(path):  # a pipe can be read only once
                return cls(file.read())
            if os.fstat(file.fileno()).st_size <= LARGEST_IN_MEMORY:
                return cls(file.read(), path=path, folder=os.path.dirname(path))
            source = cls(b"", path=path, folder=os.path.dirname(path))
            source._descriptor = hold_content(file.fileno())
        source._stamp = _stamp_of(source._descriptor)
        source.size = source._stamp[0]
        weakref.finalize(source, os.close, source._descriptor)
        return source

    @property
    def name(self) -> str:
        return self.path or "the model"

    def content(self) -> bytes | mmap.mmap:
        if self._descriptor < 0:
            return self._data
        if _stamp_of(self._descriptor) != self._stamp:
            raise ModelError(f"{self.path} was overwritten after it was loaded; open it again")
        return mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)

    def read(self) -> bytes:
        return self.content()[:]

    @property
    def is_onnx(self) -> bool:
        """False for onnxruntime's own format, which ortcy cannot read."""
        return self.content()[4:8] != b"ORTM"

    @cached_property
    def _weights(self) -> list[scan.Span]:
        return scan.initializer_spans(self.content())

    @cached_property
    def _structure(self) -> list[scan.Span]:
        return scan.spans_between(self._weights, self.size)

    @property
    def _may_be_external(self) -> bool:
        return self.is_onnx and self.content().find(b"location") >= 0

    def files(self) -> list[str]:
        """The model's own file, and those of its external data."""
        return [*filter(None, [self.path]), *self._external.paths()]

    def initializer_files(self) -> dict[str, str | None]:
        try:
            return scan.initializer_files(self.content(), self._weights)
        except (IndexError, ValueError):
            raise ModelError(f"{self.name} is not an ONNX model: a tensor is damaged") from None

    def edited(self, data: bytes) -> "Source":
        """The source of a changed copy, whose only external tensors are the supplied ones."""
        source = Source(data)
        source.supplied = self.supplied
        return source

    def as_loaded(self) -> "Source":
        """A source that loads the same model again, even if its files have been replaced."""
        return self.edited(self.self_contained())

    def mentions(self, words: Iterable[str]) -> bool:
        """Whether an ONNX file has one of `words` outside its initializers."""
        content = self.content()
        return self.is_onnx and any(
            content.find(word.encode(), *span) >= 0 for word in words for span in self._structure
        )

    def parse(self) -> "ModelProto":
        """The model, with its external data inside it."""
        from google.protobuf.message import DecodeError

        from ortcy._graph.graph import all_tensors
        from ortcy._graph.protos import ModelProto

        model = ModelProto()
        try:
            model.ParseFromString(memoryview(self.content()))  # type: ignore[arg-type, unused-ignore]
        except (DecodeError, UnicodeDecodeError) as error:
            raise ModelError(f"{self.name} is not an ONNX model: {error}") from None
        tensors = all_tensors(model) if self._may_be_external else ()
        try:
            for tensor in tensors:
                if tensor.data_location == tensor.EXTERNAL and tensor.name not in self.supplied:
                    self._external.embed(tensor)
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(f"cannot read the external data of {self.name}: {error}") from None
        return model

    def self_contained(self) -> bytes:
        """The serialized model, with its external data inside it."""
        return serialize(self.parse()) if self._may_be_external else self.read()


def _stamp_of(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


def serialize(model: "ModelProto") -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return bytes(model.SerializeToString())
    except (EncodeError, ValueError):
        raise ModelError(f"the model {PROTOBUF_LIMIT}; pass its path to each process") from None
