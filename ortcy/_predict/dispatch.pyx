"""Takes a Predictor's call to the session that suits its data.

It is compiled, for on one row these steps would take as long in Python as a small model does.
"""

cimport cython
cimport numpy as cnp

import warnings
from functools import partial

from ortcy._predict.exports import Export
from ortcy._predict.precision import Precisions
from ortcy._predict.served import Served
from ortcy._predict.streams import answer_in_pieces, is_stream
from ortcy._system.locks import new_lock
from ortcy.session import _sibling


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)

cnp.import_array()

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
    cdef object description, original, lock

    def __cinit__(self, session, description, original):
        self.description, self.original, self.lock = description, original, new_lock()
        self.precisions, self.by_setting = Precisions(description), {}
        if description.feature_count:
            self.served = self.by_setting[self.precisions.stored] = Served(session, description)
        else:
            self.export = Export(session)

    def run(self, data, list wanted):
        """The outputs at the positions in `wanted`."""
        if not (type(data) is dict or cnp.PyArray_CheckExact(data)) and is_stream(type(data)):
            find = None
            if self.served is not None and self.description.feature_names:
                find = partial(self.served.features.places_in, holder="the frame")
            return answer_in_pieces(partial(self.run, wanted=wanted), data, find)
        if self.export is not None:
            return self.export.run(data, wanted)
        setting = self.precisions.setting_for(data)
        served = self.by_setting.get(setting) or self.serve(setting)
        return served.feeder.run(data, wanted) or served.run_on_feeds(data, wanted)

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
