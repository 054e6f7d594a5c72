"""Carries an operator's exception through onnxruntime to the caller of the run."""

from cpython.exc cimport PyErr_Occurred

from ortcy._runtime.api cimport ort, status_from
from ortcy.capi cimport OrtApi


cdef extern from "threads.hpp" nogil:
    OrtStatus* guard "ortcy::call_guarded"(const OrtApi* api, Body body, void* argument)


cdef OrtStatus* call_guarded(Body body, void* argument) noexcept nogil:
    return guard(ort, body, argument)


cdef int raise_pending() except -1:
    """Has Cython raise the exception that is set already."""
    return -1


cdef OrtStatus* take_exception(const Node* node) noexcept:
    try:
        if PyErr_Occurred() == NULL:
            raise RuntimeError("a kernel returned -1, which means failure, but raised nothing")
        raise_pending()
    except BaseException as error:
        note = f"raised in {<str>node.label}"
        notes = getattr(error, "__notes__", [])
        if note not in notes:
            error.__dict__["__notes__"] = [*notes, note]  # Python 3.10 has no add_note
        return status_from(error)


cdef OrtStatus* status_of_failure(const Node* node) noexcept nogil:
    with gil:
        return take_exception(node)
