"""Checks, before each call, that the user's variables are still those that a trace has read.

It is compiled, for in Python the check would be a good part of one record's time.
"""

cimport cython

from ortcy._inputs.layout cimport Layout
from ortcy._predict.served cimport Served

from ortcy._importers.tracing.guards import MemberGuard, are_equal
from ortcy.errors import InputError


cdef bint holds(tuple guard) except -1:
    _, read, original, snapshot, holds_arrays = guard
    try:
        value = read()
        if value is snapshot or (value is original and not holds_arrays and value == snapshot):
            return True
        return are_equal(value, snapshot)
    except Exception:  # it has been deleted, or can no longer be compared
        return False


@cython.final
cdef class Guarded:
    """The plan of a program that has taken in the values of some of the user's variables."""

    cdef readonly object served, plan
    cdef list guards

    def __cinit__(self, served, plan, list guards not None):
        self.served, self.plan, self.guards = served, plan, guards

    cpdef str first_changed(self):
        """Returns the name of a variable that has another value now, or nothing."""
        for guard in self.guards:
            if not holds(<tuple>guard):
                return guard.name
        return ""

    def unguarded(self):
        """Returns the plan for calls without the GIL, which keep to a class's present methods."""
        reads_variables = not all([isinstance(guard, MemberGuard) for guard in self.guards])
        return self if reads_variables or self.first_changed() else self.plan

    def answer(self, data, Layout layout, list wanted):
        if name := self.first_changed():
            raise InputError(
                f"the model's code reads `{name}`, which has changed since it was loaded"
            )
        if type(self.plan) is Served:
            return (<Served>self.plan).answer(data, layout, wanted)
        return self.plan.answer(data, layout, wanted)
