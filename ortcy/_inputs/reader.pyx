"""Finds a model's columns in a frame, and shows them to its kernel where they lie."""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_SIZE

from ortcy._inputs.layout cimport PANDAS, POLARS
from ortcy._values.tables cimport open_arrow, open_pandas, open_polars

from ortcy._values.frames import as_frame

cnp.import_array()

cdef enum:
    MOST_MATCHES = 256


@cython.final
cdef class Match:
    pass


cdef Match new_match(Layout layout, list indices):
    cdef Match match = Match.__new__(Match)
    match.layout, match.indices, match.exported = layout, indices, indices
    match.is_in_order = indices == list(range(len(layout.names)))
    if indices is None or layout.are_plain is None:
        return match
    # Dropping a few plain columns takes longer than exporting them.
    if not all(layout.are_plain) or len(layout.names) > 2 * len(indices):
        distinct = dict.fromkeys(indices)
        match.selection = [index for index in distinct if index >= 0 and layout.are_plain[index]]
        positions = {index: position for position, index in enumerate(match.selection)}
        match.exported, match.is_in_order = [positions.get(index, -1) for index in indices], False
    return match


cdef class Reader:
    def __cinit__(self):
        self.matches, self.dictionaries = {}, {}

    cdef list find_columns(self, Layout layout):
        raise NotImplementedError

    cdef object convert_column(self, Py_ssize_t position, object frame, Py_ssize_t index):
        raise NotImplementedError

    cdef Match match(self, Layout layout):
        cdef Match match = self.last_match
        if match is not None and match.layout is layout:
            return match
        match = <Match>self.matches.get(layout)
        if match is None:
            match = new_match(layout, self.find_columns(layout))
            if len(self.matches) >= MOST_MATCHES:
                self.matches.clear()
            self.matches[layout] = match
        self.last_match = match
        return match

    cdef Table open(self, object frame, Match match):
        if match.layout.container == PANDAS:
            return open_pandas(frame, self.dictionaries)
        if match.selection is not None:
            if not match.selection:
                return None
            frame = as_frame(frame).select(match.selection).table
        return open_polars(frame) if match.layout.container == POLARS else open_arrow(frame)

    cdef list only_row(self, Table table, Match match):
        if table is None or table.rows != 1:
            return None
        return table.first_row(match.exported)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef bint fill_row(self, Sources sources, list cells) except -1:
        cdef Py_ssize_t input
        for input in range(PyList_GET_SIZE(cells)):
            if not fill_input(self, sources, input, cells[input]):
                return False
        return True

    cdef bint fill(self, Sources sources, object data, Layout layout) except -1:
        cdef Match match = self.match(layout)
        cdef Table table = self.open(data, match)
        cdef Py_ssize_t input
        sources.kept.append(table)
        if self.is_matrix and table is not None:
            if table.read_whole(sources, 0, None if match.is_in_order else match.exported):
                return True
        # Fast path: for one row, values are quicker to copy than columns are to describe.
        if (cells := self.only_row(table, match)) is not None and self.fill_row(sources, cells):
            return True
        if self.is_matrix:
            return False
        for input in range(len(match.indices)):
            sources.null_text = self.texts[input].null_text
            if table is None or not table.read_column(sources, input, match.exported[input]):
                array = self.convert_column(input, as_frame(data), match.indices[input])
                if not fill_input(self, sources, input, array):
                    return False
        return True
