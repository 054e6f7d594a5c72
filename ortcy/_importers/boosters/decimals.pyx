"""Reads the lists of numbers in LightGBM's text, which would take most of the time of a load."""

cimport numpy as cnp
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport ldexp
from libc.stdint cimport int64_t, uint64_t

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"
    int leading_zeros "__builtin_clzll"(uint64_t)

cdef enum:
    MOST_DIGITS = 18
    MOST_PLACES = 27  # after the point. Five to this power still has 63 bits

cdef uint64_t[MOST_PLACES + 1] FIVES
FIVES[0] = 1
cdef int power
for power in range(MOST_PLACES):
    FIVES[power + 1] = 5 * FIVES[power]


cdef inline double quotient(uint64_t digits, int places) noexcept:
    """Returns `digits / 10**places`, correctly rounded."""
    if digits == 0:
        return 0
    cdef int above = leading_zeros(digits), below = leading_zeros(FIVES[places])
    cdef uint128 dividend = <uint128>(digits << above) << 63
    cdef uint64_t divisor = FIVES[places] << below
    cdef uint64_t whole = <uint64_t>(dividend // divisor)
    # The last bit stands for any remainder, and lies far below those that a double keeps.
    whole |= <uint128>whole * divisor != dividend
    return ldexp(<double>whole, below - above - 63 - places)


cdef const char* read_number(const char* text, bint as_integer, void* target) except NULL:
    """Returns where the number ends. The text ends with a null character."""
    cdef bint is_negative = text[0] == b"-"
    cdef const char* start = text + is_negative
    cdef const char* end = start
    cdef const char* point = NULL
    cdef uint64_t digits = 0
    cdef int count = 0  # of the digits after any leading zeros
    while count <= MOST_DIGITS:
        if b"0" <= end[0] <= b"9":
            digits = 10 * digits + (end[0] - 48)
            count += digits > 0
        elif end[0] == b"." and point == NULL and end > start:
            point = end
        else:
            break
        end += 1
    cdef Py_ssize_t places = end - point - 1 if point != NULL else 0
    cdef bint is_plain = end > start and count <= MOST_DIGITS and (end[0] == b" " or end[0] == 0)
    if as_integer:
        if not is_plain or point != NULL:
            raise ValueError("an integer is expected")
        (<int64_t*>target)[0] = -<int64_t>digits if is_negative else <int64_t>digits
    elif is_plain and places <= MOST_PLACES:
        (<double*>target)[0] = (-1.0 if is_negative else 1.0) * quotient(digits, places)
    else:
        (<double*>target)[0] = PyOS_string_to_double(text, <char**>&end, NULL)
        if end[0] != b" " and end[0] != 0:
            raise ValueError("a number is expected")
    return end


def read_decimals(list texts not None, bint as_integers):
    """Returns the numbers of all texts, as int64 or float64, and how many each text has.

    Spaces lie between the numbers. Anything else raises ValueError.
    """
    cdef Py_ssize_t size, index, total = 0
    cdef const char* text
    cdef const char* end
    cdef Py_ssize_t most = sum([len(<str?>item) // 2 + 1 for item in texts])
    cdef cnp.ndarray numbers = np.empty(most, np.int64 if as_integers else np.float64)
    cdef cnp.ndarray counts = np.zeros(len(texts), np.int64)
    cdef char* items = <char*>cnp.PyArray_DATA(numbers)
    for index in range(len(texts)):
        text = PyUnicode_AsUTF8AndSize(texts[index], &size)
        end = text + size
        while text < end:
            if text[0] == b" ":
                text += 1
                continue
            text = read_number(text, as_integers, items + 8 * total)
            total += 1
            (<int64_t*>cnp.PyArray_DATA(counts))[index] += 1
    return numbers[:total], counts
