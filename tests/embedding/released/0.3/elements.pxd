# The element types of tensors. All of it is inline.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


# ONNX's own numbers.
cdef enum:
    FLOAT32 = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    FLOAT64 = 11
    UINT32 = 12
    UINT64 = 13
    BFLOAT16 = 16
    FLOAT8_E4M3FN = 17
    FLOAT8_E4M3FNUZ = 18
    FLOAT8_E5M2 = 19
    FLOAT8_E5M2FNUZ = 20

ctypedef fused number:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline int type_of(const number* pointer) noexcept nogil:
    if number is float:
        return FLOAT32
    elif number is double:
        return FLOAT64
    elif number is int8_t:
        return INT8
    elif number is int16_t:
        return INT16
    elif number is int32_t:
        return INT32
    elif number is int64_t:
        return INT64
    elif number is uint8_t:
        return UINT8
    elif number is uint16_t:
        return UINT16
    elif number is uint32_t:
        return UINT32
    else:
        return UINT64
