"""Packs a vocabulary without making a Python object of each word."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    # protobuf's wire types, and the key of an item of AttributeProto.strings
    VARINT = 0
    EIGHT_BYTES = 1
    SIZED = 2
    WORD = 9 << 3 | 2


cdef size_t read_varint(const uint8_t** at) noexcept:
    cdef size_t value = 0, shift = 0
    cdef uint8_t byte = 128
    while byte & 128:
        byte = at[0][0]
        at[0] += 1
        value |= <size_t>(byte & 127) << shift
        shift += 7
    return value


def pack_words(attribute):
    """The strings of an AttributeProto end to end, as uint8, and the length of each, as int32."""
    attribute.DiscardUnknownFields()
    cdef bytes wire = attribute.SerializeToString()
    cdef const uint8_t* at = wire
    cdef const uint8_t* end = at + len(wire)
    cdef uint8_t[::1] text = np.empty(len(wire), np.uint8)
    cdef int32_t[::1] lengths = np.empty(len(attribute.strings), np.int32)
    cdef size_t key, size, count = 0, used = 0
    while at < end:
        key = read_varint(&at)
        if key & 7 == VARINT:
            read_varint(&at)
            continue
        size = read_varint(&at) if key & 7 == SIZED else 8 if key & 7 == EIGHT_BYTES else 4
        if key == WORD:
            memcpy(&text[used], at, size)
            lengths[count] = <int32_t>size
            count, used = count + 1, used + size
        at += size
    return np.asarray(text)[:used], np.asarray(lengths)
