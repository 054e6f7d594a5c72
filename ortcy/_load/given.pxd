cimport cython

from ortcy._runtime.later cimport LaterApi
from ortcy.capi cimport OrtApi, OrtSessionOptions


@cython.final
cdef class GivenOptions:
    cdef const OrtApi* api  # that of the onnxruntime package
    cdef LaterApi later
    cdef OrtSessionOptions* handle
    cdef readonly object original
    cdef readonly bint has_providers
    cdef readonly bint applies

    # The caller releases it.
    cdef OrtSessionOptions* clone(self) except NULL
