# cython: language_level=3
"""Calls a Predictor's method as users would."""

from ortcy cimport Buffer, CompiledMethod, raw_buffer


cdef Buffer buffer_of(array):
    cdef Buffer result = raw_buffer(<void*><size_t>array.ctypes.data, 0, 0, NULL)
    result.type = {"float32": 1, "int64": 7, "float64": 11}[array.dtype.name]
    result.rank = array.ndim
    for axis, extent in enumerate(array.shape):
        result.shape[axis] = extent
    return result


def run(CompiledMethod method not None, rows, answers):
    cdef Buffer source = buffer_of(rows), target = buffer_of(answers)
    with nogil:
        method.run(&source, &target)
    return answers
