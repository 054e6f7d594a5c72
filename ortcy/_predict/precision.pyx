"""Which of a converted pipeline's steps scikit-learn would compute in float32, for some data."""

cimport cython

from ortcy._inputs.layout import layout_of
from ortcy._values.frames import is_float32


cdef bint is_on(list dtypes, bint stored) except -1:
    """Python's own numbers, as in JSON, have no dtype, and so count as those of the training."""
    cdef list known = [dtype for dtype in dtypes if dtype is not None]
    if not known:
        return stored
    return is_float32(known) and (stored or len(known) == len(dtypes))


@cython.final
cdef class Precisions:
    cdef readonly tuple stored
    cdef object names, count, groups

    def __cinit__(self, description):
        self.names, self.count = description.feature_names, description.feature_count
        self.groups = [switch.places or range(self.count) for switch in description.switches]
        self.stored = tuple([switch.is_on for switch in description.switches])

    def setting_of(self, layout):
        """Returns whether each switch is on for data of this layout."""
        dtypes = layout.dtypes_of(self.names, self.count) if self.stored else []
        return tuple([
            is_on([dtypes[index] for index in group], stored)
            for group, stored in zip(self.groups, self.stored)
        ])

    def setting_for(self, data):
        return self.setting_of(layout_of(data))
