from ortcy.capi cimport OrtSession, OrtTypeInfo


cdef enum Role:
    INPUTS
    INITIALIZERS
    OUTPUTS

# Describes `info`, and releases it.
cdef object take_type(OrtTypeInfo* info)
# Pairs of name and type.
cdef list read_side(OrtSession* session, Role role)
cdef object read_metadata(OrtSession* session)
