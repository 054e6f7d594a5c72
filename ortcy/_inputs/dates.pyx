"""Reads dates as a program takes them: as doubles that count microseconds since 1970."""

cimport cython
cimport numpy as cnp
from cpython.datetime cimport (
    PyDate_Check, PyDateTime_Check, PyDateTime_CheckExact, date_day, date_month, date_year,
    datetime_hour, datetime_microsecond, datetime_minute, datetime_second, import_datetime,
)
from libc.math cimport NAN, fabs
from libc.stdint cimport INT64_MIN, int64_t

from ortcy._values.scalars cimport is_missing

import numpy as np

from ortcy._ir.description import ANY_DATES, ISO_FORMATS
from ortcy._values.faults import BadValue

cnp.import_array()
import_datetime()

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    const char* PyUnicode_AsUTF8(object text) except NULL

# The form of a value is an index into ISO_FORMATS, or one of these.
cdef enum:
    NO_FORM = -1  # of a missing value
    OBJECT = -2  # of a date that is not text
    NOT_ISO = -3

cdef int64_t LIMIT = 2**53  # a double holds every microsecond below this
# The microseconds in each unit, and -1 for nanoseconds.
cdef dict FACTORS = {
    np.dtype(f"M8[{unit}]"): factor
    for unit, factor in (("s", 10**6), ("ms", 1000), ("us", 1), ("ns", -1))
}
cdef str TOO_EXACT = "it holds a date that is finer than a microsecond; round it"
cdef str TOO_FAR = "it holds a date that is not between the years 1685 and 2254"


@cython.cdivision(True)
cdef int64_t days_since_1970(int64_t year, int month, int day) noexcept:
    # In a year that begins in March, the leap day comes last.
    year -= month < 3
    cdef int day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719468


cdef int digits(const char* text, int count) noexcept:
    """Returns the number that some digits spell, or -1."""
    cdef int number = 0, index
    for index in range(count):
        if not c"0" <= text[index] <= c"9":
            return -1
        number = number * 10 + text[index] - c"0"
    return number


cdef int parse(const char* text, Py_ssize_t size, int64_t* result) noexcept:
    """Reads ISO 8601 without a time zone, and returns its form."""
    if size != 10 and size != 16 and size != 19 and not 21 <= size <= 29:
        return NOT_ISO
    cdef int year = digits(text, 4), month = digits(text + 5, 2), day = digits(text + 8, 2)
    if text[4] != c"-" or text[7] != c"-" or year < 1 or not 1 <= month <= 12 or day < 1:
        return NOT_ISO
    cdef int64_t days = days_since_1970(year, month, day), nanoseconds = 0
    if days >= days_since_1970(year + (month == 12), month % 12 + 1, 1):
        return NOT_ISO
    result[0] = days * 86400 * 1000000
    if size == 10:
        return 0
    cdef int hour = digits(text + 11, 2), minute = digits(text + 14, 2), second = 0
    if size > 16:
        second = digits(text + 17, 2) if text[16] == c":" else -1
    if size > 19:
        nanoseconds = digits(text + 20, size - 20) if text[19] == c"." else -1
        for _ in range(size, 29):
            nanoseconds *= 10
    if (text[10] != c" " and text[10] != c"T") or text[13] != c":":
        return NOT_ISO
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return NOT_ISO
    if nanoseconds < 0 or nanoseconds % 1000:
        return NOT_ISO
    result[0] += <int64_t>(hour * 3600 + minute * 60 + second) * 1000000 + nanoseconds // 1000
    return 1 + (size > 16) + (size > 19) + 3 * (text[10] == c"T")


cdef int read_object(object value, int64_t* result) except -1:
    result[0] = days_since_1970(date_year(value), date_month(value), date_day(value)) * 86400
    if not PyDateTime_Check(value):
        result[0] *= 1000000
        return 0
    if value.tzinfo is not None:
        raise BadValue(f"it holds {value}, which has a time zone; pass the local time without one")
    if not PyDateTime_CheckExact(value) and getattr(value, "nanosecond", 0):
        raise BadValue(TOO_EXACT)
    result[0] += datetime_hour(value) * 3600 + datetime_minute(value) * 60 + datetime_second(value)
    result[0] = result[0] * 1000000 + datetime_microsecond(value)
    return 0


cdef double read_date(object value, int* form) except? -1:
    cdef int64_t count = 0
    form[0] = NO_FORM
    if isinstance(value, str):
        if value == "" or value == "NaT":
            return NAN
        is_ascii = PyUnicode_IS_ASCII(value)
        form[0] = parse(PyUnicode_AsUTF8(value), len(value), &count) if is_ascii else NOT_ISO
        if form[0] == NOT_ISO:
            raise BadValue(
                f"it holds {value!r:.60}, which is not a date such as 2024-01-31, or "
                "2024-01-31T18:30:00 without a time zone"
            )
    elif PyDate_Check(value):
        if value != value:  # pandas' NaT
            return NAN
        form[0] = OBJECT
        read_object(value, &count)
    elif isinstance(value, np.datetime64):
        form[0] = NO_FORM if np.isnat(value) else OBJECT
        return from_datetime64(np.array([value]))[0]
    elif is_missing(value):
        return NAN
    else:
        raise BadValue(f"it holds the {type(value).__name__} {value!r:.40}, and not a date")
    if not -LIMIT < count < LIMIT:
        raise BadValue(TOO_FAR)
    return count


cdef cnp.ndarray from_usual_unit(cnp.ndarray values):
    """Returns None for another unit than pandas has, or for a date that is refused."""
    cdef int64_t factor = FACTORS.get(values.dtype, 0), count
    if not factor:
        return None
    cdef const int64_t[:] counts = values.view(np.int64)
    cdef cnp.ndarray result = np.empty(len(counts))
    cdef double* target = <double*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t row
    for row in range(len(counts)):
        count = counts[row]
        if count == INT64_MIN:
            target[row] = NAN
            continue
        if factor < 0 and count % 1000:
            return None
        target[row] = <double>count * factor if factor > 0 else <double>(count // 1000)
        if not fabs(target[row]) < LIMIT:
            return None
    return result


cdef cnp.ndarray from_datetime64(cnp.ndarray values):
    if (result := from_usual_unit(values)) is not None:
        return result
    dates, is_gap = values.astype("M8[us]", copy=False), np.isnat(values)
    counts = np.where(is_gap, NAN, dates.view(np.int64))
    is_changed = (dates.astype(values.dtype, copy=False) != values) & ~is_gap
    if (is_bad := is_changed | (abs(counts) >= LIMIT)).any():
        row = int(is_bad.argmax())
        is_fine_unit = np.datetime_data(values.dtype)[0] in ("ns", "ps", "fs", "as")
        raise BadValue(TOO_EXACT if is_changed[row] and is_fine_unit else TOO_FAR, (row,))
    return counts


@cython.final
cdef class DateReader:
    """Reads one column of dates. `accepted` is the field `dates` of its description."""

    cdef bint is_uniform
    cdef int text_form  # the only one that text may have, or NO_FORM

    def __cinit__(self, str accepted):
        self.is_uniform = accepted != ANY_DATES
        self.text_form = ISO_FORMATS.index(accepted) if accepted in ISO_FORMATS else NO_FORM

    cdef double read(self, object value, int* form) except? -1:
        cdef double count = read_date(value, form)
        if form[0] >= 0 and self.text_form >= 0 and form[0] != self.text_form:
            wanted = ISO_FORMATS[self.text_form]
            raise BadValue(f"it holds {value!r}, which lacks the format {wanted}")
        return count

    def one(self, value):
        """Returns a value's microseconds, or NaN. Raises BadValue."""
        cdef int form
        return self.read(value, &form)

    def many(self, cnp.ndarray values not None):
        """Does the same for a vector."""
        if values.dtype.kind == "M":
            return from_datetime64(values)
        cdef list cells = list(values) if values.dtype.kind == "m" else values.tolist()
        cdef cnp.ndarray result = np.empty(len(cells))
        cdef double* counts = <double*>cnp.PyArray_DATA(result)
        cdef int form, first_form = NO_FORM
        cdef Py_ssize_t row = 0
        try:
            for row in range(len(cells)):
                counts[row] = self.read(cells[row], &form)
                first_form = form if first_form == NO_FORM else first_form
                if self.is_uniform and form != NO_FORM and form != first_form:
                    raise BadValue(
                        f"it holds {cells[row]!r}, which is not written like the column's first "
                        "date, as pandas demands"
                    )
        except BadValue as fault:
            raise BadValue(fault.reason, (row,)) from None
        return result
