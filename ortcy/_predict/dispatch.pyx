"""Takes a Predictor's call to the plan that suits its data.

It is compiled, for on one row these steps would take as long in Python as a small model does.
"""

cimport cython

from ortcy._inputs.layout cimport MIXED, STREAM, VALUES, Layout, layout_of
from ortcy._predict.served cimport Served

from functools import partial

from ortcy._predict.pieces import answer_in_groups, answer_in_pieces
from ortcy._predict.streams import pieces_of
from ortcy.errors import InputError


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)

cdef enum:
    MOST_LAYOUTS = 256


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
    """Keeps a model's plan for each layout. A plan is a Served, or has a method `answer` like it.

    The model has `plan_for(layout, data)`, which returns a plan and whether it may be kept;
    `after_refusal(error, data, wanted)`, which answers or raises; and a `description` and `served`.
    """

    cdef dict by_layout
    cdef object model

    def __cinit__(self, model):
        self.model, self.by_layout = model, {}

    def run(self, data, list wanted):
        """Returns the outputs at the positions in `wanted`."""
        cdef Layout layout = layout_of(data)
        plan = self.by_layout.get(layout)
        if plan is None:
            if layout.container == STREAM:
                return answer_in_pieces(partial(self.run, wanted=wanted), self.pieces(data))
            if self.differs_by_row(layout):
                return self.run_by_row(data, wanted)
            plan = self.plan(layout, data)
        try:
            if type(plan) is Served:
                return (<Served>plan).answer(data, layout, wanted)
            return plan.answer(data, layout, wanted)
        except InputError as error:
            return self.model.after_refusal(error, data, wanted)

    def answer(self, plan, list wanted, data):
        try:
            return plan.answer(data, layout_of(data), wanted)
        except InputError as error:
            return self.model.after_refusal(error, data, wanted)

    cdef list run_by_row(self, items, list wanted):
        layouts = [layout_of([item]) for item in items]
        if len({layout.kind for layout in layouts}) > 1:  # the reader names the odd one
            return self.answer(self.model.served, wanted, items)
        plans = [self.plan(layout, [item]) for layout, item in zip(layouts, items)]
        return answer_in_groups(lambda plan: partial(self.answer, plan, wanted), items, plans)

    def pieces(self, stream):
        """Yields a stream's frames, with only the model's columns if that saves reading others."""
        served = self.model.served
        if served is None or not self.model.description.feature_names:
            return pieces_of(stream, None)
        return pieces_of(stream, partial(served.features.indices_in, holder="the frame"))

    def plan_for(self, data):
        return self.plan(layout_of(data), data)

    cdef bint differs_by_row(self, Layout layout) except -1:
        """Whether each row of a list must get the plan that it would get alone."""
        count = self.model.description.feature_count
        if layout.container == VALUES:
            return count == 1 < len(layout.dtypes)
        return count > 0 and layout.container == MIXED

    cdef object plan(self, Layout layout, object data):
        if (plan := self.by_layout.get(layout)) is None:
            plan, may_be_kept = self.model.plan_for(layout, data)
            if len(self.by_layout) >= MOST_LAYOUTS:
                self.by_layout.clear()
            if may_be_kept:
                self.by_layout[layout] = plan
        return plan
