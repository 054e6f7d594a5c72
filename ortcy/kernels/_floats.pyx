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
    """Converts an array as ONNX's Cast does, rounding once, to nearest and ties to even.

    Args:
        x: An array of float32, float16, bfloat16, `float8_e4m3fn`, `float8_e4m3fnuz`, `float8_e5m2`
            or `float8_e5m2fnuz`. float64 is refused, since a detour through float32 would round
            twice.
        dtype: One of those types, as a numpy or ml_dtypes type, a name or an ONNX code.
        saturate: Whether a value beyond the range of a float8 type, or an infinite one, becomes
            its largest value. Otherwise it becomes infinity in `float8_e5m2` and NaN in the other
            three. float16 and bfloat16 overflow to infinity either way.

    Returns:
        A new array of the shape of `x`.

    Example:
        >>> ortcy.kernels.cast(np.array([0.3, -2, 1000], np.float32), "float8_e4m3fn").tolist()
        [0.3125, -2.0, 448.0]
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
    """Quantizes an array to 8 bits with a scale chosen from its values, as the operator does.

    Args:
        x: An array of any type that `cast` takes.
        to: uint8, int8 or a float8 type, as a numpy type, a name or an ONNX code.

    Returns:
        `(y, scale, zero_point)`, such that `(y - zero_point) * scale` approximates `x`. The last
        two are arrays of shape `()`.

    Example:
        >>> ortcy.kernels.dynamic_quantize_linear(np.array([0, 100, 510], np.float32))[0]
        array([  0,  50, 255], dtype=uint8)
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
