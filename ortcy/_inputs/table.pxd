cimport cython

from ortcy._inputs.layout cimport Layout
from ortcy._inputs.reader cimport Reader


@cython.final
cdef class TableReader(Reader):
    cdef readonly object features
    cdef list rules  # for each input, or each column of a matrix
    cdef list used  # for each input, the index of its column among the model's; None for a matrix
    cdef list prepared  # the inputs that are computed from their columns
    cdef Py_ssize_t count  # of all columns
    cdef bint has_text
    cdef bint takes_codes  # in some column
    cdef bint refuses_missing  # in some column
    cdef bint refuses_unseen  # in some column
    cdef bint rounds_integers
    cdef bint casts_cells  # some input has a type that cells are not written in

    # A matrix for each input. It raises InputError for all that the model has no answer for.
    cdef list arrays(self, object data, Layout layout)
