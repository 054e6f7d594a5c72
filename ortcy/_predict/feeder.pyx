"""Shows a converted model's kernel the user's columns where they lie, for a direct call.

It reads what needs no judgement. Whatever else it meets, right or wrong, is left to `feeds`.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport Py_INCREF, PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ortcy._run.direct cimport Feeder, run_fed
from ortcy._run.feeds cimport frame_of
from ortcy._run.runner cimport Runner
from ortcy._values.arrays cimport STRING, item_size, new_array
from ortcy._values.columns cimport Sources
from ortcy._values.scalars cimport is_missing, read_number
from ortcy._values.shapes cimport ARRAY
from ortcy._values.tables cimport Table, open_table
from ortcy.session cimport OrtSession

from ortcy._ir.description import MISSING_TEXT
from ortcy._predict.feeds import frame_column
from ortcy._run.direct import RowRefused
from ortcy._values.frames import library_of
from ortcy.errors import InputError

cnp.import_array()

cdef bytes NULL_TEXT = MISSING_TEXT.encode()
cdef object NOT_A_NUMBER = NAN

# How the text of one input is read.
cdef struct Rule:
    const char* null_text
    bint spells_integers


cdef inline object cell_for(object value, int element, const Rule* rule):
    if element != STRING:
        return NOT_A_NUMBER if type(value) is not float and is_missing(value) else value
    return str(value) if rule.spells_integers and type(value) is int else value


@cython.final
cdef class ColumnFeeder(Feeder):
    cdef Runner runner
    cdef object features
    cdef vector[Rule] rules
    cdef bint is_matrix
    cdef bint absent_is_missing
    cdef bint rounds_integers
    cdef list keys  # of the used columns, as the last record spelt them
    cdef tuple last_layout  # the names of the last frame, and the used columns' places in them

    def __cinit__(self, OrtSession session not None, features):
        self.runner, self.features = <Runner>session._state, features
        self.is_matrix, self.keys = not features.own_inputs, features.used_names
        self.absent_is_missing = features.description.absent_is_missing
        self.rounds_integers = features.description.rounds_integer_arrays
        self.rules.resize(len(features.dtypes))
        for input, column in enumerate(features.own_inputs):
            self.rules[input].spells_integers = column.spells_integers
            if not features.column(column.place).refuses_missing:
                self.rules[input].null_text = NULL_TEXT

    def run(self, value, list wanted):
        """The outputs at the positions in `wanted`, or None if `feeds` has to read `value`."""
        self.runner.enter()
        try:
            return run_fed(self.runner.model, self, value, wanted)
        except (InputError, RowRefused, TypeError, ValueError):
            return None
        finally:
            self.runner.leave()

    def run_on_feeds(self, feeds, list wanted):
        """Calls the kernel on the model's inputs, or returns None. It may raise RowRefused."""
        self.runner.enter()
        try:
            return run_fed(self.runner.model, None, feeds, wanted)
        finally:
            self.runner.leave()

    cdef bint fill(self, Sources sources, object value) except -1:
        if type(value) is dict:
            if self.is_matrix:
                return self.read_records(sources, [value])
            return self.read_record(sources, <dict>value)
        if type(value) is list:
            return self.read_records(sources, (<list>value)[:])
        if (frame := frame_of(value)) is not None:
            return self.read_frame(sources, frame)
        if not self.is_matrix:
            return False
        if cnp.PyArray_CheckExact(value):
            if self.rounds_integers and cnp.PyArray_ISINTEGER(<cnp.ndarray>value):
                return False
        elif library_of(type(value)) != "scipy" or self.features.description.refuses_sparse:
            return False
        sources.absent_is_missing = self.absent_is_missing
        return sources.read(0, value, ARRAY)

    cdef list keys_of(self, dict record):
        """Learns how this record spells the columns. Raises InputError if it lacks one."""
        given = list(record)
        self.keys = keys = [given[place] for place in self.features.places_in(given, "the dict")]
        return keys

    cdef bint read_record(self, Sources sources, dict record) except -1:
        cdef list keys = self.keys
        cdef Py_ssize_t input
        cdef PyObject* found
        for input in range(PyList_GET_SIZE(keys)):
            found = PyDict_GetItem(record, <object>PyList_GET_ITEM(keys, input))
            if found == NULL:
                self.keys_of(record)  # for the next call
                return False
            value = cell_for(<object>found, sources.kernel.inputs[input].type, &self.rules[input])
            if cnp.PyArray_Check(value):
                sources.kept.append(value)
            sources.null_text = self.rules[input].null_text
            if not sources.read(input, value, ARRAY):
                return False
        return PyList_GET_SIZE(keys) > 0

    cdef bint read_records(self, Sources sources, list records) except -1:
        cdef list keys = self.keys
        cdef Py_ssize_t width = PyList_GET_SIZE(keys), input, column
        cdef int64_t[2] shape = [PyList_GET_SIZE(records), width if self.is_matrix else 1]
        cdef vector[char*] targets
        cdef PyObject* found
        cdef int element
        if not (width and shape[0]) or type(records[0]) is not dict:
            return False
        cdef list arrays = []
        for input in range(<Py_ssize_t>self.rules.size()):
            arrays.append(new_array(sources.kernel.inputs[input].type, 2, shape))
            targets.push_back(<char*>cnp.PyArray_DATA(<cnp.ndarray>arrays[input]))
        for record in records:
            if type(record) is not dict:
                return False
            for column in range(width):
                found = PyDict_GetItem(record, <object>PyList_GET_ITEM(keys, column))
                if found == NULL:
                    self.keys_of(<dict>record)
                    return False
                input = 0 if self.is_matrix else column
                element = sources.kernel.inputs[input].type
                value = cell_for(<object>found, element, &self.rules[input])
                if element == STRING:
                    Py_INCREF(value)
                    (<PyObject**>targets[input])[0] = <PyObject*>value  # over a null
                elif not read_number(value, element, targets[input]):
                    return False
                targets[input] += item_size(element) or sizeof(PyObject*)
        sources.kept.append(arrays)
        for input in range(<Py_ssize_t>self.rules.size()):
            sources.null_text = self.rules[input].null_text
            if not sources.read(input, arrays[input], ARRAY):
                return False
        return True

    cdef list places_in(self, object frame):
        """None for all columns in their order."""
        cdef list names = frame.names()
        cdef tuple layout = self.last_layout
        if layout is not None and (layout[0] is names or layout[0] == names):
            return layout[1]
        places = self.features.places_in(names, "the frame")
        if self.is_matrix and places == list(range(len(names))):
            places = None
        if len(set(map(type, names))) == 1 and type(names[0]) in (str, int):  # 1 equals 1.0
            self.last_layout = names, places
        return places

    cdef bint read_frame(self, Sources sources, object frame) except -1:
        cdef list places = self.places_in(frame)
        cdef Py_ssize_t input
        if places is not None and frame.library != "pandas":
            if frame.table.shape[1] > 2 * len(places):  # each column costs an export
                frame, places = frame.select(places), list(range(len(places)))
        cdef Table table = open_table(frame)
        if table is None:
            return False
        sources.kept.append(table)
        if self.is_matrix:
            return table.read_whole(sources, 0, places)
        for input in range(len(places)):
            sources.null_text = self.rules[input].null_text
            if not table.read_column(sources, input, places[input]):
                array = frame_column(self.features, input, frame, places[input])
                sources.kept.append(array)
                if not sources.read(input, array, ARRAY):
                    return False
        return True
