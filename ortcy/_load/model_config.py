"""The options that a model carries in its metadata, for `read_config_from_model`."""

import json
import os
import warnings
from dataclasses import replace

from ortcy._load import scan
from ortcy._load.options import Options
from ortcy._load.source import Source
from ortcy.errors import ModelError

_COUNTS = ("intra_op_num_threads", "inter_op_num_threads", "graph_optimization_level")


def with_model_config(options: Options, source: Source) -> Options:
    """`options`, overridden by the entry `ort_config`."""
    if not source.mentions(["ort_config"]):
        return options
    try:
        text = scan.metadata(source.content()).get(b"ort_config", b"{}")
        for key, value in json.loads(text).get("session_options", {}).items():
            if not isinstance(value, int):
                raise TypeError(f"{key} is {value!r}, not an integer")
            if key in _COUNTS:
                options = replace(options, **{key: value})  # type: ignore[arg-type]
            elif key == "execution_mode":
                options = replace(options, parallel_execution=bool(value))
            elif key == "enable_profiling":
                prefix = options.profile_prefix or os.path.abspath("onnxruntime_profile_")
                options = replace(options, profile_prefix=prefix if value else None)
            else:
                warnings.warn(f"{source.name} sets {key!r}, which a model cannot", stacklevel=2)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ModelError(f"the ort_config in {source.name} is not valid: {error}") from None
    return options
