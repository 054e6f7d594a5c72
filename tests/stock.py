"""Plain onnxruntime, the independent side of most tests."""

import os
import platform

import onnx
import onnxruntime

import ortcy

RELEASE = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
# Elsewhere, onnxruntime fuses products into sums, and reads NaN as the member 0 of a large set.
IS_X86 = platform.machine() in ("x86_64", "AMD64")


def stock_session(model, *, libs=(), threads=1):
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # An arena would hide a kernel's overruns from AddressSanitizer.
    options.enable_cpu_mem_arena = "ASAN_OPTIONS" not in os.environ
    for library in libs:
        options.register_custom_ops_library(library)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def stock_session_with_kernels(model, *, threads=1):
    return stock_session(model, libs=ortcy.get_ort_ext_libs(), threads=threads)
