# distutils:sources=[ortcy/kernels/common/isa.cpp,ortcy/kernels/common/floats.cpp,ortcy/kernels/quantize/quantize.cpp]
"""Conversion among the floating-point types, and dynamic quantization."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from ortcy.kernels._native cimport Isa, empty_like, plain, selected_isa

from functools import lru_cache

import numpy as np

from ortcy.kernels import _dtypes

cnp.import_array()

cdef tuple FLOAT_TYPES = (1, 10, 16, 17, 18, 19, 20)
cdef tuple QUANTIZED_TYPES = (2, 3, 17, 18, 19, 20)
# A dtype takes microseconds to tell its name.
cdef object resolve = lru_cache(maxsize=256, typed=True)(_dtypes.resolve)


cdef extern from "common/floats.hpp" namespace "ortcy" nogil:
    cdef enum class FloatType:
        pass

    void convert(Isa, FloatType, const void*, FloatType, void*, size_t count, bint saturate)


cdef extern from "quantize/quantize.hpp" namespace "ortcy::quantize" nogil:
    struct Parameters:
        float scale
        int zero_point

    Parameters quantize(Isa, int64_t to, FloatType, const void* x, uint8_t* y, size_t) except +


def cast(x, dtype, *, bint saturate=True):
    """A new array of `x` in `dtype`, rounded to nearest and ties to even, as by ONNX's Cast.

    Both types are among float32, float16, bfloat16 and the four float8 types. `dtype` is a numpy
    type, a name or an ONNX code. With `saturate`, what lies beyond the range of a float8 type
    becomes its largest value instead of infinity or NaN.
    """
    cdef cnp.ndarray source = plain(x)
    cdef int source_type = resolve(source.dtype, FLOAT_TYPES, "cast: x")[0]
    cdef int target_type
    target_type, dtype = resolve(dtype, FLOAT_TYPES, "cast: dtype")
    cdef cnp.ndarray target = empty_like(source, dtype)
    cdef Isa isa = selected_isa()
    cdef size_t count = cnp.PyArray_SIZE(source)
    with nogil:
        convert(
            isa, <FloatType>source_type, cnp.PyArray_DATA(source),
            <FloatType>target_type, cnp.PyArray_DATA(target), count, saturate,
        )
    return target


def dynamic_quantize_linear(x, to="uint8"):
    """Quantizes `x` to 8 bits, with a scale chosen from its values.

    Returns `(y, scale, zero_point)` such that `(y - zero_point) * scale` approximates `x`; the last
    two are arrays of shape (). `x` is float32, float16, bfloat16 or float8. `to` is uint8, int8 or
    a float8 type, as a numpy type, a name or an ONNX code.
    """
    cdef cnp.ndarray source = plain(x)
    cdef int source_type = resolve(source.dtype, FLOAT_TYPES, "dynamic_quantize_linear: x")[0]
    cdef int target_type
    target_type, dtype = resolve(to, QUANTIZED_TYPES, "dynamic_quantize_linear: to")
    cdef cnp.ndarray y = empty_like(source, dtype)
    cdef Isa isa = selected_isa()
    cdef size_t count = cnp.PyArray_SIZE(source)
    cdef Parameters chosen
    with nogil:
        chosen = quantize(
            isa, target_type, <FloatType>source_type, cnp.PyArray_DATA(source),
            <uint8_t*>cnp.PyArray_DATA(y), count,
        )
    return y, np.array(chosen.scale, np.float32), np.array(chosen.zero_point, dtype)
