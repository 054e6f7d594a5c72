"""Turns the values of one of the user's columns into what a model's input takes."""

cimport cython
from cpython.ref cimport Py_INCREF, PyObject
from libc.math cimport INFINITY, NAN, floor, isfinite, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ortcy._values.arrays cimport BOOL, DOUBLE, FLOAT, INT32, INT64, STRING, item_size, new_array
from ortcy._values.scalars cimport is_missing, read_number

from numbers import Integral, Real

import numpy as np

from ortcy._dtypes import code_of
from ortcy._inputs.dates import DateReader
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, OTHER_TEXT, interval_text
from ortcy._values.casts import cast
from ortcy._values.faults import BadValue

cnp.import_array()

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef str NO_VALUE = "it has no value, and the model has no answer for that"
cdef object NOT_A_NUMBER = NAN


cdef object unseen(object value):
    return BadValue(
        f"it holds {value!r:.80}, a category that the model never saw and has no answer for; if it "
        "means 'missing', pass None"
    )


cdef object as_text(Rule rule, object value):
    if isinstance(value, str):
        return str.__str__(value)
    if is_missing(value) or (isinstance(value, np.floating) and value != value):
        if rule.refuses_missing:
            raise BadValue(NO_VALUE)
        return NONE_TEXT if value is None and rule.keeps_none else MISSING_TEXT
    if rule.spells_integers and isinstance(value, (int, Integral, np.bool_)):
        return str(int(value))
    if rule.takes_bytes and isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if type(value).__name__ == "Interval" and hasattr(value, "closed"):
        return interval_text(value)
    wanted = "text or integers" if rule.spells_integers else "text"
    raise BadValue(f"it holds the {type(value).__name__} {value!r:.40}, not {wanted}")


cdef int check_text(Rule rule, object text) except -1:
    if not PyUnicode_IS_ASCII(text):
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadValue(f"it holds {text!r:.40}, which is not valid Unicode") from None
    if rule.known is not None and text not in rule.known:
        raise unseen(text)
    return 0


cdef int check_number(Rule rule, double number) except -1:
    if rule.refuses_missing and not isfinite(number):
        raise BadValue(
            NO_VALUE if isnan(number) else "it is infinite, and the model has no answer for that"
        )
    if rule.known is not None and not isnan(number) and number not in rule.known:
        raise unseen(number)
    return 0


cdef int write_unusual_number(Rule rule, object value, char* target) except -1:
    if is_missing(value) and read_number(NOT_A_NUMBER, rule.element, target):
        return 0
    cdef cnp.ndarray cell = np.empty((), object)
    cell[()] = value
    cell = cast(cell, rule.dtype)
    memcpy(target, cnp.PyArray_DATA(cell), item_size(rule.element))
    return 0


cdef cnp.ndarray convert_cells(Rule rule, cnp.ndarray values, bint are_codes):
    # A date or a duration would come out of `tolist` as an integer.
    cdef list cells = list(values) if values.dtype.kind in "mM" else values.tolist()
    cdef cnp.ndarray result = new_array(rule.element, 1, <int64_t*>cnp.PyArray_DIMS(values))
    cdef char* target = <char*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t row = 0, size = cnp.PyArray_ITEMSIZE(result)
    try:
        for row in range(len(cells)):
            cell = rule.decode(cells[row]) if are_codes else cells[row]
            write_cell(rule, cell, target + row * size)
    except BadValue as fault:
        raise BadValue(fault.reason, (row,)) from None
    return result if rule.is_text else cast(result, rule.dtype)


cdef cnp.ndarray convert_numbers(Rule rule, cnp.ndarray values):
    values = cast(values, rule.dtype)
    if not rule.refuses_missing and rule.known is None:
        return values
    are_fine = np.isfinite(values) if rule.refuses_missing else np.ones(len(values), np.bool_)
    if rule.known is not None:
        are_fine &= np.isin(values, list(rule.known)) | np.isnan(values)
    # The rule for one value words the error.
    return values if are_fine.all() else convert_cells(rule, values, False)


@cython.final
cdef class Rule:
    def __cinit__(self, column, dtype, bint takes_bytes):
        if column.is_prepared:
            self.preparer = DateReader(column.dates) if column.dates else column.function
            self.element, self.item_size = STRING, sizeof(PyObject*)
            return
        self.dtype, self.is_text, self.takes_bytes = dtype, dtype.kind == "O", takes_bytes
        element = code_of(dtype)
        self.element = element if element in (FLOAT, DOUBLE, INT32, INT64, BOOL) else STRING
        self.item_size = item_size(self.element) or sizeof(PyObject*)
        self.takes_any_float = self.element in (FLOAT, DOUBLE) and not column.refuses_unseen
        self.refuses_missing, self.spells_integers = column.refuses_missing, column.spells_integers
        self.keeps_none = column.keeps_none
        if column.takes_codes:
            self.categories = (*column.categories, OTHER_TEXT if self.is_text else INFINITY)
        if column.refuses_unseen:
            self.known = set(self.categories or column.categories)
            self.known |= {MISSING_TEXT} if self.is_text else set()

    cdef int write(self, object value, char* target) except -1:
        cdef double number
        if self.element == STRING:
            if self.is_text:
                value = value if type(value) is str else as_text(self, value)
                check_text(self, value)
            Py_INCREF(value)
            (<PyObject**>target)[0] = <PyObject*>value  # over the null of a new array
            return 0
        if not read_number(value, self.element, target):
            write_unusual_number(self, value, target)
        if self.refuses_missing or self.known is not None:
            number = (<float*>target)[0] if self.element == FLOAT else (<double*>target)[0]
            check_number(self, number)
        return 0

    cdef object decode(self, object code):
        if self.categories is None or is_missing(code):
            return code
        if not isinstance(code, (float, int, Real, np.bool_)):
            return code
        cdef double number = code
        if isnan(number):
            return None
        if number != floor(number):
            raise BadValue(f"it holds {number}, which is no code of a category")
        cdef Py_ssize_t count = len(self.categories) - 1  # the last one stands for all other codes
        return self.categories[<Py_ssize_t>number if 0 <= number < count else count]

    cdef cnp.ndarray convert(self, cnp.ndarray values, bint are_codes):
        if self.preparer is not None:
            return self.preparer.many(values)
        kind = values.dtype.kind
        are_codes &= self.categories is not None
        if self.spells_integers and kind in "biu" and not are_codes:
            distinct, indices = np.unique(values, return_inverse=True)
            texts = np.array([str(int(number)) for number in distinct.tolist()], object)
            return convert_cells(self, texts[indices], False)
        if self.is_text or are_codes or kind in "OSUT":
            return convert_cells(self, values, are_codes)
        return convert_numbers(self, values)
