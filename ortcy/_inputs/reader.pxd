cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libcpp.vector cimport vector

from ortcy._inputs.layout cimport Layout
from ortcy._values.arrays cimport STRING
from ortcy._values.columns cimport Sources
from ortcy._values.scalars cimport is_missing
from ortcy._values.shapes cimport ARRAY
from ortcy._values.tables cimport Table


# How an input reads what is not quite text.
cdef struct TextRule:
    const char* null_text  # what a missing value is read as, or NULL
    bint spells_integers


# Where a model's columns are in data of one layout.
@cython.final
cdef class Match:
    cdef Layout layout
    cdef list indices  # of each used column; None if the whole frame is the model's only input
    cdef bint is_in_order  # the used columns are all columns, in their order
    cdef list selection  # the columns to export from a polars or Arrow frame; None for all
    cdef list exported  # `indices` within the selection, with -1 for a column that is not in it


cdef class Reader:
    cdef bint is_matrix  # all columns go into one input
    cdef vector[TextRule] texts  # for each input
    cdef dict matches
    cdef Match last_match
    cdef dict dictionaries  # by a frame's column: its last categories, and their export

    # Raises InputError if the layout lacks a column.
    cdef Match match(self, Layout layout)
    # None if the frame does not show its memory.
    cdef Table open(self, object frame, Match match)
    # The values of the used columns in a table of one row, or None if it has no quick way.
    cdef list only_row(self, Table table, Match match)
    # These describe the inputs of a direct call. False leaves the data to the executor.
    cdef bint fill(self, Sources sources, object data, Layout layout) except -1
    cdef bint fill_row(self, Sources sources, list cells) except -1

    # A subclass says where its columns are, and converts those that cannot be read in place.
    cdef list find_columns(self, Layout layout)
    cdef object convert_column(self, Py_ssize_t position, object frame, Py_ssize_t index)


cdef inline bint fill_input(Reader reader, Sources sources, size_t input, object value) except -1:
    """Describes one input of a direct call, given a single value or an array."""
    if type(value) is float and sources.kernel.inputs[input].type != STRING:
        return sources.read(input, value, ARRAY)
    sources.null_text = reader.texts[input].null_text
    if cnp.PyArray_CheckExact(value):
        sources.kept.append(value)
    elif type(value) is int and reader.texts[input].spells_integers:
        value = str(value)
    elif sources.kernel.inputs[input].type != STRING and is_missing(value):
        value = NAN
    return sources.read(input, value, ARRAY)
