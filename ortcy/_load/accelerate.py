"""The rewrite as a function of its own. It imports onnx only when it is called."""

import os
import warnings
from typing import TYPE_CHECKING

from ortcy._load.source import Source, serialize

if TYPE_CHECKING:
    from onnx import ModelProto


def accelerate(
    model: "str | os.PathLike[str] | bytes | ModelProto", *, fix_known_errors: bool = False
) -> "ModelProto":
    """Returns a copy of `model` in which ortcy's kernels replace the nodes that they can run.

    `OrtSession` does this by itself at each load. Call it to do the work once and save the result,
    or to run the result in `onnxruntime.InferenceSession`, after registering the libraries of
    `get_ort_ext_libs()` there.

    `model` is a path, a serialized model or a ModelProto, and is left unchanged. The copy holds all
    its weights, even those that were external, and remembers a classifier's `classes_`.

    Where onnxruntime is known to answer wrongly, the copy does too, and a warning says so. With
    `fix_known_errors` it answers as the training library does.

    Raises `ModelError` if the model is damaged or holds a malformed tree.
    """
    import onnx

    from ortcy._rewrite import rewrite_for_storage

    copy = Source.of(model).parse()
    reports = rewrite_for_storage(copy, fix_known_errors=fix_known_errors)
    for warning in dict.fromkeys(report.warning for report in reports if report.warning):
        warnings.warn(warning, stacklevel=2)
    # protobuf frees what the rewrite removed only with the whole message, so make a new one.
    return onnx.load_from_string(serialize(copy))
