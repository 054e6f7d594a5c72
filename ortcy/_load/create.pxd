from ortcy._runtime.bundle cimport Offers
from ortcy._runtime.domains cimport Domains
from ortcy.capi cimport OrtSession


# `domains` receives the session's operators, and `offers` the kernels that take direct calls.
cdef OrtSession* create_session(
    object source, object options, Domains domains, Offers* offers
) except NULL
