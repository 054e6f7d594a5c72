"""The rewrite as a function of its own. It imports onnx only when it is called."""

import os
import warnings
from typing import TYPE_CHECKING

from ortcy._load.source import Source

if TYPE_CHECKING:
    from onnx import ModelProto


def accelerate(
    model: "str | os.PathLike[str] | bytes | ModelProto", *, fix_known_errors: bool = False
) -> "ModelProto":
    """A copy of `model` with its tree and text nodes moved to ortcy's kernels.

    The result runs in `OrtSession`, and in `onnxruntime.InferenceSession` once the libraries of
    `get_ort_ext_libs()` are registered. A malformed tree raises `ModelError`. Where onnxruntime
    is known to answer wrongly the copy does too, with a warning, unless `fix_known_errors` is set.
    """
    import onnx

    from ortcy._rewrite import rewrite

    copy = Source.of(model).parse()
    reports = rewrite(copy, fix_known_errors=fix_known_errors)
    for warning in dict.fromkeys(report.warning for report in reports if report.warning):
        warnings.warn(warning, stacklevel=2)
    # The edited message still holds the memory of all that the rewrite removed.
    return onnx.load_from_string(copy.SerializeToString())
