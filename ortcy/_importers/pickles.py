"""Opens a pickle, which can run any code. Only a user's explicit word may lead here."""

import os
import pickle
from importlib import import_module
from importlib.util import find_spec
from io import BufferedReader
from typing import Any

from ortcy.errors import ModelError

# How pickles begin, and the zlib, gzip, bzip2, xz, LZMA and LZ4 with which joblib may compress one.
_BEGINNINGS = (b"\x80", b"c", b"x", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\0\0", b"\x04\x22M\x18")
_SKOPS = b"PK\x03\x04"  # a zip archive, in which MLflow stores scikit-learn's models


def is_pickle(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(8).startswith((*_BEGINNINGS, _SKOPS))


def _load(file: BufferedReader) -> Any:
    if file.peek(len(_SKOPS)).startswith(_SKOPS):
        skops, content = import_module("skops.io"), file.read()
        return skops.loads(content, trusted=skops.get_untrusted_types(data=content))
    # joblib reads plain pickles too, and comes with scikit-learn.
    return import_module("joblib").load(file) if find_spec("joblib") else pickle.load(file)


def unpickled(path: str) -> Any:
    with open(path, "rb") as file:
        try:
            return _load(file)
        except Exception as error:  # its code may raise anything
            raise ModelError(
                f"{path} cannot be unpickled ({type(error).__name__}: {error!s:.300}); it needs "
                "the packages and the modules that it was written with"
            ) from error
