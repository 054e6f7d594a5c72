"""Opens a pickle, which can run any code. Only a user's explicit word may lead here."""

import os
import pickle
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ortcy.errors import ModelError

# How pickles begin, and the zlib, gzip, bzip2, xz, LZMA and LZ4 with which joblib may compress one.
_BEGINNINGS = (b"\x80", b"c", b"x", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\0\0", b"\x04\x22M\x18")


def is_pickle(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(8).startswith(_BEGINNINGS)


def unpickled(path: str) -> Any:
    # joblib reads plain pickles too, and comes with scikit-learn.
    load = import_module("joblib").load if find_spec("joblib") else pickle.load
    with open(path, "rb") as file:
        try:
            return load(file)
        except Exception as error:  # its code may raise anything
            raise ModelError(
                f"{path} cannot be unpickled ({type(error).__name__}: {error!s:.300}); it needs "
                "the packages and the modules that it was written with"
            ) from error
