"""What a stored model says about itself, as JSON in its metadata. See docs/formats.md."""

import json
from typing import Any

from onnx import ModelProto

from ortcy._formats import DESCRIPTION_FORMAT, DESCRIPTION_KEY
from ortcy.errors import ModelError

Labels = tuple[int, ...] | tuple[str, ...]


def _damaged(cause: str) -> ModelError:
    return ModelError(
        f"the model's metadata {DESCRIPTION_KEY!r} is damaged: {cause}; "
        "accelerate the original model again"
    )


def _read(model: ModelProto) -> dict[str, Any]:
    text = next((e.value for e in model.metadata_props if e.key == DESCRIPTION_KEY), None)
    if text is None:
        return {}
    try:
        description = json.loads(text)
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON") from None
    number = description.get("format") if isinstance(description, dict) else None
    if type(number) is not int or number < 1:
        raise _damaged("it has no format")
    if number > DESCRIPTION_FORMAT:
        raise ModelError(
            f"the model's metadata {DESCRIPTION_KEY!r} is in format {number}, and this ortcy reads "
            f"formats up to {DESCRIPTION_FORMAT}; upgrade ortcy"
        )
    return dict(description)


def described_classes(model: ModelProto) -> Labels | None:
    classes = _read(model).get("classes")
    if classes is None:
        return None
    kinds = set(map(type, classes)) if isinstance(classes, list) else set()
    if kinds != {str} and not (kinds == {int} and all(-(2**63) <= c < 2**63 for c in classes)):
        raise _damaged("its classes are neither all strings nor all integers of 64 bits")
    return tuple(classes)


def describe(model: ModelProto, *, classes: Labels) -> None:
    """Adds to the model's description, keeping any entries that this release does not know."""
    description = _read(model) | {"format": DESCRIPTION_FORMAT, "classes": classes}
    entry = next((e for e in model.metadata_props if e.key == DESCRIPTION_KEY), None)
    if entry is None:
        entry = model.metadata_props.add(key=DESCRIPTION_KEY)
    entry.value = json.dumps(description, separators=(",", ":"))
