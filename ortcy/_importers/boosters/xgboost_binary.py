"""XGBoost's old binary format, which releases up to 2.0 wrote by default and 3.1 cannot read.

It is a copy of the library's structures in memory. Here it becomes the document that JSON holds.
"""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Cursor
from ortcy.errors import ModelError

# The fields that matter of each structure, and padding for the others.
_LEARNER = "fIii4xIII104x"
_TREES, _TREE, _LINEAR = "ii152x", "ii12xi124x", "136x"
_NODE = np.dtype(
    [("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("value", "<f4")]
)
_STATISTICS = np.dtype([("gain", "<f4"), ("hessian", "<f4"), ("unused", "V8")])
_SNAPSHOT = b"CONFIG-offset:"  # then a length, the model, and the settings of training
_COUNTS_PARALLEL_TREES = (1, 6)  # from this release on


def _text(cursor: Cursor) -> str:
    return str(cursor.take(*cursor.unpack("Q")), "utf-8")


def _floats(cursor: Cursor) -> Array:
    return cursor.array("<f4", *cursor.unpack("Q"))


def _tree(cursor: Cursor) -> dict[str, Any]:
    roots, size, leaf_width = cursor.unpack(_TREE)
    if roots > 1 or leaf_width > 1:
        raise ModelError("it has a tree with several roots or with vectors, or it is damaged")
    nodes, statistics = cursor.array(_NODE, size), cursor.array(_STATISTICS, size)
    return {
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & 0x7FFFFFFF,
        "default_left": nodes["split"] >> 31,
        "split_conditions": nodes["value"],
        "sum_hessian": statistics["hessian"],
    }


def _booster(cursor: Cursor, version: tuple[int, int]) -> dict[str, Any]:
    name = _text(cursor)
    if name == "gblinear":
        cursor.unpack(_LINEAR)
        return {"name": name, "model": {"weights": _floats(cursor)}}
    if name not in ("gbtree", "dart"):
        return {"name": name}
    count, parallel = cursor.unpack(_TREES)
    model = {
        "trees": [_tree(cursor) for _ in range(count)],
        "tree_info": cursor.array("<i4", count),
        "gbtree_model_param": (
            {"num_parallel_tree": parallel} if version >= _COUNTS_PARALLEL_TREES else {}
        ),
    }
    if name == "dart" and count:
        model["weight_drop"] = _floats(cursor)
    return {"name": "gbtree", "model": model}


def loads(content: bytes) -> dict[str, Any]:
    """Releases before 1.0 store no version, so theirs is 0.0."""
    start = len(_SNAPSHOT) + 8 if content.startswith(_SNAPSHOT) else 0
    cursor = Cursor(content, start + 4 * content.startswith(b"binf", start))
    base, features, classes, has_attributes, major, minor, targets = cursor.unpack(_LEARNER)
    learner: dict[str, Any] = {
        "learner_model_param": {
            "base_score": repr(base),
            "num_feature": features,
            "num_class": classes,
            "num_target": max(targets, 1),
        },
        "objective": {"name": _text(cursor).removeprefix("gpu:")},
        "gradient_booster": _booster(cursor, (major, minor)),
    }
    if has_attributes:
        count = cursor.unpack("Q")[0]
        learner["attributes"] = {_text(cursor): _text(cursor) for _ in range(count)}
    return {"learner": learner, "version": [major, minor]}
