from ortcy._values.arrays cimport Owner


cdef class OrtValue:
    cdef Owner owner
    cdef object array  # what the value was built over, or None

cdef OrtValue adopt(Owner owner)
