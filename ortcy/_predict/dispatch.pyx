"""Takes a Predictor's call to the session that suits its data.

It is compiled, for on one row these steps would take as long in Python as a small model does.
"""

cimport cython

from ortcy._inputs.layout cimport MIXED, STREAM, VALUES, Layout, layout_of
from ortcy._predict.served cimport Served

import warnings
from functools import partial

from ortcy._predict.exports import Export
from ortcy._predict.pieces import answer_in_groups, answer_in_pieces
from ortcy._predict.precision import Precisions
from ortcy._predict.streams import pieces_of
from ortcy._system.locks import new_lock
from ortcy.session import _sibling


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)

cdef enum:
    MOST_LAYOUTS = 256

cdef str OTHER_PRECISION = (
    "this model was accelerated for columns of another precision, float32 or float64, so a value "
    "within rounding of a tree's threshold may go the other way than in scikit-learn; cast the "
    "columns, or convert with a sample of such data"
)


@cython.final
cdef class IfAnswered:
    """A method that only some models have, so that `hasattr` tells which, as in scikit-learn."""

    cdef object method, name

    def __cinit__(self, method):
        self.method, self.name = method, method.__name__

    def __get__(self, predictor, owner):
        if predictor is None:
            return self.method
        if self.name not in predictor._positions:
            has = " and ".join(predictor._positions)
            raise AttributeError(f"this model has no {self.name}; it has {has}")
        return PyMethod_New(self.method, predictor)


@cython.final
cdef class Dispatcher:
    """A converted model has `served`, and any other has `export`."""

    cdef readonly object export, served, precisions
    cdef readonly dict by_setting
    cdef dict by_layout
    cdef object description, original, lock

    def __cinit__(self, session, description, original):
        self.description, self.original, self.lock = description, original, new_lock()
        self.precisions, self.by_setting, self.by_layout = Precisions(description), {}, {}
        if description.feature_count:
            self.served = self.by_setting[self.precisions.stored] = Served(session, description)
        else:
            self.export = Export(session)

    def run(self, data, list wanted):
        """The outputs at the positions in `wanted`."""
        cdef Layout layout = layout_of(data)
        if (served := self.by_layout.get(layout)) is not None:
            return (<Served>served).answer(data, layout, wanted)
        if layout.container == STREAM:
            pieces = pieces_of(data, self.finder())
            return answer_in_pieces(partial(self.run, wanted=wanted), pieces)
        if self.export is not None:
            return self.export.run(data, wanted, layout)
        if layout.container == MIXED or (
            layout.container == VALUES and self.description.feature_count == 1 < len(layout.dtypes)
        ):
            return self.run_by_row(data, wanted)
        return self.served_for(layout).answer(data, layout, wanted)

    cdef object finder(self):
        """Returns what finds the model's columns among a stream's, or None if all are read."""
        served = self.served if self.export is None else self.export.served
        if served is None or not served.features.used_names:
            return None
        return partial(served.features.indices_in, holder="the frame")

    cdef list run_by_row(self, items, list wanted):
        """Gives each row of a list the session that it would get alone."""
        layouts = [layout_of([item]) for item in items]
        if len({layout.kind for layout in layouts}) > 1:  # the reader names the odd one
            return self.served.answer(items, layout_of(items), wanted)
        return answer_in_groups(
            lambda served: lambda rows: served.answer(rows, layout_of(rows), wanted),
            items,
            [self.served_for(layout) for layout in layouts],
        )

    cdef Served served_for(self, Layout layout):
        if (served := self.by_layout.get(layout)) is None:
            served = self.serve(self.precisions.setting_of(layout))
            if len(self.by_layout) >= MOST_LAYOUTS:
                self.by_layout.clear()
            self.by_layout[layout] = served
        return served

    cdef object serve(self, setting):
        """Loads the model for data of another precision than it was converted for."""
        with self.lock:
            if setting in self.by_setting:
                return self.by_setting[setting]
            served, description = self.served, self.description
            if model := self.original.to_load(description.switches, setting):
                served = Served(_sibling(served.session, model), description)
            elif description.has_trees:
                warnings.warn(OTHER_PRECISION, stacklevel=2)
            self.by_setting[setting] = served
            return served
