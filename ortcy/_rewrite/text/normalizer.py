"""Turns a StringNormalizer into attributes that need no locale on the machine."""

import functools
import re
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from ortcy._graph.graph import attribute, node_name

# Every language changes case as Unicode does, but for those with a dotless i.
_UNICODE_LOCALE = re.compile(r"C\.(?i:utf-?8)|(?!(tr|az|crh|ku|tt)[_-])[a-z]{2,3}[_-][A-Z]{2}\b.*")
_ASCII_LOCALES = ("C", "POSIX")
_LAST_CASED = 0x1FFFF
_ASCII = {
    "NONE": {},
    "LOWER": {point: point + 32 for point in range(ord("A"), ord("Z") + 1)},
    "UPPER": {point: point - 32 for point in range(ord("a"), ord("z") + 1)},
}


@functools.cache
def _unicode_case(action: str) -> dict[int, int]:
    """How letters beyond ASCII change case: always one character to one, as in the C library."""
    letters = [chr(point) for point in range(128, _LAST_CASED + 1)]
    if action == "LOWER":
        changed = [letter.lower()[0] for letter in letters]
    else:
        # Where the capital takes several letters, the title form may still be one.
        changed = [next((c for c in (a.upper(), a.title()) if len(c) == 1), a) for a in letters]
    return {ord(old): ord(new) for old, new in zip(letters, changed, strict=True) if old != new}


def string_tensor(items: Any) -> TensorProto:
    return TensorProto(data_type=TensorProto.STRING, dims=[len(items)], string_data=items)


def locale_of(node: NodeProto) -> str:
    return str(attribute(node, "locale", b"en_US.UTF-8").decode(errors="replace"))


def normalizing_attributes(node: NodeProto, *, keep_stopped: bool) -> dict[str, Any] | None:
    """None if the node's locale or action is one that only onnxruntime can judge."""
    locale = locale_of(node)
    action = attribute(node, "case_change_action", b"NONE").decode(errors="replace")
    if action not in _ASCII or not (locale in _ASCII_LOCALES or _UNICODE_LOCALE.fullmatch(locale)):
        return None
    attributes: dict[str, Any] = {}

    def store_case(key: str, change: str) -> dict[int, int]:
        pairs = {} if change == "NONE" or locale in _ASCII_LOCALES else _unicode_case(change)
        attributes[key] = change
        if pairs:
            attributes[f"{key}_pairs"] = np.array(list(pairs.items()), np.int64)
        return _ASCII[change] | pairs

    store_case("case", action)
    if words := attribute(node, "stopwords"):
        fold = store_case("stop_case", "NONE" if attribute(node, "is_case_sensitive") else "LOWER")
        texts = (word.decode(errors="surrogateescape").translate(fold) for word in words)
        attributes["stop_words"] = string_tensor(
            [t.encode(errors="surrogateescape") for t in texts]
        )
        attributes["keep_stopped"] = int(keep_stopped)
    return attributes


def lost_rows_warning(node: NodeProto) -> str:
    return (
        f"StringNormalizer node '{node_name(node)}' leaves out each text that is exactly one of "
        "its stop words, as in onnxruntime, and the answers after it then move up a row; "
        "fix_known_errors=True treats such a text as empty"
    )
