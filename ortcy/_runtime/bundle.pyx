"""Loads the library of ortcy's own kernels."""

from ortcy._runtime.api cimport open_library
from ortcy._system.calls cimport find_symbol

from ortcy._files import get_ort_ext_libs
from ortcy.errors import OrtError

ctypedef const Library* (*GetLibrary)() noexcept nogil

cdef str REINSTALL = "reinstall ortcy"


cdef void* bundled(const char* symbol) except NULL:
    path = get_ort_ext_libs()[0]
    cdef void* address = find_symbol(open_library(path, OrtError, REINSTALL), symbol)
    if address == NULL:
        raise OrtError(f"{path} lacks {symbol.decode()}; {REINSTALL}")
    return address


cdef int load_bundle() except -1:
    global library
    if library == NULL:
        library = (<GetLibrary>bundled("ortcy_library"))()
    return 0
