"""Which of a converted pipeline's steps scikit-learn would compute in float32, for some data."""

cimport cython
cimport numpy as cnp

import numpy as np

from ortcy._values.frames import as_frame, column_dtypes, is_float32

cnp.import_array()

cdef object FLOAT32 = np.dtype(np.float32)


cdef inline object dtype_of(object value):
    if cnp.PyArray_CheckExact(value):
        return (<cnp.ndarray>value).descr
    return None if value is None or type(value) is float else getattr(value, "dtype", None)


cdef inline object dtype_in(object data, object name):
    return dtype_of((<dict>data).get(name) if type(data) is dict else data.get(name))


cdef bint are_same_dtypes(list dtypes, list others) except -1:
    # With their classes, for numpy and polars take a dtype to equal much else.
    for place in range(len(dtypes)):
        dtype, other = dtypes[place], others[place]
        if dtype is not other and not (type(dtype) is type(other) and dtype == other):
            return False
    return True


@cython.final
cdef class Precisions:
    cdef readonly tuple stored
    cdef list names, groups, witnesses
    cdef object count
    cdef tuple all_off, all_on
    # The dtypes of the last dict, and the layout of the last frame, each with its setting.
    cdef tuple last_dict, last_frame

    def __cinit__(self, description):
        self.names, self.count = description.feature_names, description.feature_count
        self.groups = [switch.places or range(self.count) for switch in description.switches]
        self.stored = tuple([switch.is_on for switch in description.switches])
        self.all_off, self.all_on = (False,) * len(self.stored), (True,) * len(self.stored)
        self.witnesses = [self.names[group[0]] for group in self.groups if self.names]

    cdef tuple of_dtypes(self, list dtypes):
        return tuple([is_float32([dtypes[place] for place in group]) for group in self.groups])

    cdef tuple of_dict(self, object data):
        for name in self.witnesses:  # a record, which must be quick, shows by these
            if dtype_in(data, name) is not None:
                break
        else:
            return self.stored
        cdef list dtypes = [dtype_in(data, name) for name in self.names]
        cdef tuple last = self.last_dict
        if last is None or not are_same_dtypes(dtypes, last[0]):
            last = self.last_dict = dtypes, self.of_dtypes(list(map(str, dtypes)))
        return last[1]

    def setting_for(self, data):
        """Python's own numbers, as in JSON, have no dtype, and so get the stored setting."""
        if not self.stored:
            return self.stored
        if isinstance(data, dict):
            return self.of_dict(data)
        if cnp.PyArray_CheckExact(data) or (frame := as_frame(data)) is None:
            if (dtype := dtype_of(data)) is None:
                return self.stored
            return self.all_on if dtype is FLOAT32 or dtype == FLOAT32 else self.all_off
        layout, last = (frame.names(), frame.layout()), self.last_frame
        if last is None or layout != last[0]:
            dtypes = column_dtypes(data, self.names, self.count)
            last = self.last_frame = layout, self.of_dtypes(dtypes)
        return last[1]
