"""Turns a model in onnxruntime's own format into ONNX, so that ortcy can check and repair it."""

import os
import tempfile
from dataclasses import replace

from ortcy._load.create import load_and_release
from ortcy._load.options import Options
from ortcy._load.source import Source


def as_onnx(source: Source, options: Options) -> Source:
    """Has onnxruntime load the .ort model on the CPU, and save it unchanged as ONNX."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        saving = replace(
            options,
            graph_optimization_level=0,
            optimized_file_path=path,
            intra_op_num_threads=1,
            profile_prefix=None,
            providers=(),
            config={"session.save_model_format": "ONNX"},
            given=None if options.has_given_providers else options.given,
        )
        load_and_release(source, saving)
        with open(path, "rb") as file:
            return Source(file.read())
