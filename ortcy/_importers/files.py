"""Tells the training libraries' own files from ONNX, by their first bytes."""

import os
import re

from ortcy.errors import ModelError

HEAD_BYTES = 256
# None of these can begin an ONNX model, whose first byte is the tag of a field of ModelProto.
_MARK = rb"(?:\xef\xbb\xbf)?"  # of UTF-8, which some editors put first
_SIGNS = {
    "UBJSON": rb"\{[iUIlL#]",
    "JSON": _MARK + rb"\s*\{\s*\"(?!nodeid)",
    "LightGBM": _MARK + rb"tree[ \t]*[\r\n]",
    "cbm": rb"CBM\d",
}
# The old binary format may have no signature. It then begins with any float, and has the length and
# the name of its objective after 136 bytes, of which the last hundred are zeros.
_OLD_XGBOOST = rb"(?s)binf|CONFIG-offset:|.{40}\0{96}[^\0]\0{7}[a-z]+:"
_NAMES = {
    "UBJSON": "an XGBoost model",
    "old XGBoost": "an XGBoost model",
    "JSON": "JSON, as an XGBoost or CatBoost model is",
    "LightGBM": "a LightGBM model",
    "cbm": "a CatBoost model",
}
_LOAD_IT = (
    "If you trust it, load it yourself and pass the object to ortcy.Predictor or ortcy.convert"
)
_UNREAD = {
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|c(?:copy_reg|sklearn|xgboost|lightgbm|catboost)": (
        f"a pickle, which ortcy never opens unasked, for that can run any code. {_LOAD_IT}"
    ),
    rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18|\x28\xb5\x2f\xfd": (
        "compressed. If it holds a model's own file, unpack it first. If it is a pickle of "
        f"joblib's, ortcy never opens it unasked. {_LOAD_IT}"
    ),
    rb"PK\x03\x04": (
        "a zip archive, as a file of skops or PyTorch is. Load a skops file with skops.io.load and "
        "pass the object to ortcy.Predictor or ortcy.convert; unpack any other archive first"
    ),
    _MARK + rb"\s*(?:\[\s*\"?\s*\{\s*\\?\"nodeid|\{\s*\"nodeid|booster\[0\]|0:\[|0:leaf=|bias:)": (
        "a dump of XGBoost's trees, which lacks the objective and the base score. "
        "Save the model with save_model, not dump_model"
    ),
    rb"version https://git-lfs": "a pointer of Git LFS, not the model itself. Run `git lfs pull`",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8",
    rb"\Z": "empty. Save or copy the model again",
}


def native_format(head: bytes, name: str) -> str:
    """A key of `_NAMES`, or '' for what may be ONNX. Raises for a file that nothing here reads."""
    # This test comes first, for the float may look like the start of anything else.
    may_be_old = head.startswith((b"binf", b"CONFIG")) or head[40:136] == bytes(96)
    if may_be_old and re.match(_OLD_XGBOOST, head):
        return "old XGBoost"
    if head.startswith(b"\x08"):  # as writers begin ONNX; it spares compiling the patterns
        return ""
    if kind := next((kind for kind, sign in _SIGNS.items() if re.match(sign, head)), ""):
        return kind
    for sign, fault in _UNREAD.items():
        if re.match(sign, head):
            raise ModelError(f"{name} is {fault}")
    return ""


def refuse_folder(path: str) -> None:
    if os.path.isdir(path):
        names = sorted(os.listdir(path))
        raise ModelError(
            f"{path} is a folder; give the path of the model's own file. It holds {names!r:.300}"
        )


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
