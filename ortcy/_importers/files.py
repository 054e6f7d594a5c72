"""Tells the training libraries' own files from ONNX, by their first bytes."""

import os
import re

from ortcy.errors import ModelError

HEAD_BYTES = 256
# None of these can begin an ONNX model, whose first byte is the tag of a field of ModelProto.
_SIGNS = {
    "UBJSON": rb"\{[iUIlL#]",
    "JSON": rb"(?:\xef\xbb\xbf)?\s*\{\s*\"",
    "LightGBM": rb"(?:\xef\xbb\xbf)?tree[ \t]*[\r\n]",
    "cbm": rb"CBM1",
}
_NAMES = {
    "UBJSON": "an XGBoost model",
    "JSON": "JSON, as an XGBoost or CatBoost model is",
    "LightGBM": "a LightGBM model",
    "cbm": "a CatBoost model",
}
_UNREAD = {
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]": (
        "a pickle, which ortcy never opens, for that can run any code. If you trust it, load it "
        "yourself and pass the object to ortcy.Predictor or ortcy.convert"
    ),
    rb"binf": "in XGBoost's old binary format. Load it in XGBoost, and save it as .ubj",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8",
}


def native_format(head: bytes, name: str) -> str:
    """A key of `_SIGNS`, or '' for what may be ONNX. Raises for a file that nothing here reads."""
    if head.startswith(b"\x08"):  # as writers begin ONNX; it spares compiling the patterns
        return ""
    for sign, fault in _UNREAD.items():
        if re.match(sign, head):
            raise ModelError(f"{name} is {fault}")
    return next((kind for kind, sign in _SIGNS.items() if re.match(sign, head)), "")


def is_onnx(model: object) -> bool:
    """False for a library's object, and for the path or the bytes of its own file."""
    if isinstance(model, bytes | bytearray | memoryview):
        return not native_format(bytes(model[:HEAD_BYTES]), "the model")
    if not isinstance(model, str | os.PathLike):
        return type(model).__name__ == "ModelProto"
    if not os.path.isfile(model):  # a pipe can be read only once
        return True
    with open(model, "rb") as file:
        return not native_format(file.read(HEAD_BYTES), os.fsdecode(model))


def refuse_native(head: bytes, name: str) -> None:
    if kind := native_format(head, name):
        raise ModelError(
            f"{name} is not ONNX but {_NAMES[kind]}; "
            "open it with ortcy.Predictor, or make ONNX of it with ortcy.convert"
        )
